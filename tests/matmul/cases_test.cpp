// Inputs with a known right result, which are easy to get wrong.
#include <cfenv>
#include <cmath>

#include "reference/matmul.hpp"
#include "simd/control.hpp"
#include "support/guarded_tensor.hpp"
#include "support/isa_test.hpp"

namespace tilewright::testing {
namespace {

using reference::Tensor;

Tensor filled(DType dtype, const Dims& shape, double value) {
  Tensor tensor(dtype, shape);
  reference::fill(tensor, value);
  return tensor;
}

/// Multiplies copies of one row by copies of one column, in every method and storage order.
void expect_dot(const Tensor& row, const Tensor& column, double expected,
                const MatmulOptions& options = {}) {
  const Index depth = row.size();
  for (const Dims& shape : {Dims{1, 1}, Dims{1, 70}, Dims{9, 70}, Dims{50, 65}}) {
    const Tensor a =
        Tensor::copy_of(View(row.data, Layout(row.dtype, {shape[0], depth}, {0, 1})), row.dtype);
    const View columns(column.data, Layout(row.dtype, {shape[1], depth}, {0, 1}));
    const Tensor b_columns = Tensor::copy_of(columns, row.dtype);
    const Tensor b_rows = Tensor::copy_of(columns.transposed(), row.dtype);
    for (int form = 0; form < 3; ++form) {
      const Tensor out = filled(matmul_result(a, b_rows).dtype, shape, std::nan(""));
      poison_scratch();
      if (form == 0) matmul(a, b_rows, out, options);
      if (form == 1) matmul(a, b_columns.transposed(), out, options);
      if (form == 2) matmul(a, PackedMatrix(b_rows), out, options);
      EXPECT_EQ(reference::relative_error(out, filled(DType::f64, shape, expected)), 0)
          << concat(shape, " in form ", form, " gave ", reference::get_at(out, 0));
    }
  }
}

TW_ISA_SUITE(MatmulCases);

TEST_P(MatmulCases, HalfTypesSumInSinglePrecision) {
  expect_dot(filled(DType::bf16, {1024}, 1), filled(DType::bf16, {1024}, 1), 1024);
  expect_dot(Tensor(DType::f16, {3}, {60000, 60000, -60000}), filled(DType::f16, {3}, 1), 60000);
}

TEST_P(MatmulCases, BiasIsAddedBeforeRounding) {
  const Tensor bias(DType::bf16, {1}, {-256});
  expect_dot(Tensor(DType::bf16, {2}, {256, 1}), filled(DType::bf16, {2}, 1), 1, {.bias = bias});
}

TEST_P(MatmulCases, Int8NeverSaturates) {
  expect_dot(filled(DType::i8, {2}, 127), filled(DType::i8, {2}, 127), 32258);
  expect_dot(filled(DType::i8, {2}, -128), filled(DType::i8, {2}, -128), 32768);
  expect_dot(filled(DType::i8, {301}, -128), filled(DType::i8, {301}, 127), -128 * 127 * 301);
}

TEST_P(MatmulCases, NanAndInfinityReachOnlyTheirRowAndColumn) {
  for (DType dtype : {DType::f32, DType::bf16, DType::f16}) {
    for (Index rows : {2, 9, 50}) {
      const Tensor a = Tensor::random(dtype, {rows, 21}, 1), b = Tensor::random(dtype, {21, 70}, 2);
      reference::set(a, {1, 0}, std::nan(""));
      reference::set(b, {20, 69}, HUGE_VAL);
      const Tensor out(DType::f32, {rows, 70});
      const MatmulOptions options{.activation = Activation::relu};
      matmul(a, b, out, options);
      EXPECT_LT(reference::relative_error(out, reference::matmul(a, b, out, options)), 1e-6);
    }
  }
}

TEST_P(MatmulCases, HalfResultsRoundToNearestEvenOverTheWholeRange) {
  for (DType dtype : {DType::bf16, DType::f16}) {
    // With no depth, the result is the bias: every seventh half value, the midpoint above it, and
    // the midpoint's two neighbours.
    constexpr Index kCount = 65536 / 7;
    const Tensor halves(dtype, {2 * kCount}), values(DType::f32, {4 * kCount});
    for (Index i = 0; i < kCount; ++i) {
      static_cast<std::uint16_t*>(halves.data)[2 * i] = 7 * i;
      static_cast<std::uint16_t*>(halves.data)[2 * i + 1] = 7 * i + 1;
      const double low = reference::get_at(halves, 2 * i);
      const auto middle = static_cast<float>((low + reference::get_at(halves, 2 * i + 1)) / 2);
      const float cases[] = {static_cast<float>(low), middle, std::nextafter(middle, 0.0f),
                             std::nextafter(middle, 2 * middle)};
      std::copy_n(cases, 4, static_cast<float*>(values.data) + 4 * i);
    }
    const auto expect_converted = [&](const Tensor& source, DType target) {
      const Tensor out(target, source.shape), expected = Tensor::copy_of(source, target);
      matmul(Tensor(dtype, {0}), Tensor(dtype, {0, source.size()}), out, {.bias = source});
      Index wrong = 0;
      for (Index i = 0; i < source.size(); ++i) {
        const double got = reference::get_at(out, i), wanted = reference::get_at(expected, i);
        wrong += got != wanted && !(std::isnan(got) && std::isnan(wanted));
      }
      EXPECT_EQ(wrong, 0) << concat(source.dtype, " to ", target);
    };
    expect_converted(values, dtype);
    expect_converted(halves, DType::f32);
  }
}

TEST_P(MatmulCases, ActivationsAreAccurateEverywhere) {
  for (DType dtype : {DType::f32, DType::f64}) {
    constexpr Index kCount = 2001;
    const Tensor x(dtype, {kCount}), out(dtype, {kCount});
    for (Index i = 0; i < kCount; ++i) reference::set_at(x, i, std::sinh(double(i - 1000) / 90));
    for (auto activation : {Activation::gelu, Activation::gelu_tanh, Activation::silu}) {
      matmul(Tensor(dtype, {0}), Tensor(dtype, {0, kCount}), out,
             {.activation = activation, .bias = x});
      double worst = 0;
      for (Index i = 0; i < kCount; ++i) {
        const double input = reference::get_at(x, i);
        const double error = reference::get_at(out, i) - reference::activate(input, activation);
        if (input != 0 && !(std::abs(error / input) <= worst)) worst = std::abs(error / input);
      }
      EXPECT_LT(worst, 2.5 * reference::epsilon_of(dtype));
    }
  }
}

TEST_P(MatmulCases, EveryThreadUsesTheCallersFloatingPointMode) {
  const Tensor a = Tensor::random(DType::f32, {60, 64}, 1),
               b = filled(DType::f32, {64, 256}, 1e-40);
  const Tensor serial(DType::f32, {60, 256}), threaded(DType::f32, {60, 256});
  for (int rounding : {FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(rounding);
    const FloatMode mode = get_float_mode();
    set_num_threads(1);
    matmul(a, b, serial);
    set_num_threads(3);
    matmul(a, b, threaded);
    EXPECT_EQ(get_float_mode(), mode);
    EXPECT_TRUE(same_bits(serial, threaded));
  }
  EXPECT_LT(reference::relative_error(threaded, reference::matmul(a, b, threaded)), 1e-3);
}

TEST_P(MatmulCases, BlocksOfOneArrayCanBeOperandsAndOutput) {
  const Tensor whole = Tensor::random(DType::f64, {12, 12}, 1);
  const auto block = [&](Index row, Index col, Index rows, Index cols) {
    return MutableView(static_cast<double*>(whole.data) + 12 * row + col, {rows, cols}, {12, 1});
  };
  const MatmulOptions update{.alpha = -1, .beta = 1};
  const MutableView a = block(4, 0, 8, 4), b = block(0, 4, 4, 8), out = block(4, 4, 8, 8);
  const Tensor expected = reference::matmul(a, b, out, update);
  matmul(a, b, out, update);
  EXPECT_LT(reference::relative_error(out, expected), 1e-15);
}

}  // namespace
}  // namespace tilewright::testing
