// Bad calls name their cause and leave the output alone.
#include "reference/matmul.hpp"
#include "support/guarded_tensor.hpp"
#include "support/isa_test.hpp"

namespace tilewright::testing {
namespace {

using reference::Tensor;

class MatmulErrors : public ::testing::Test {
 protected:
  void expect_refused(ErrorCode code, const std::string& text, const View& left, const View& right,
                      const MutableView& result, const MatmulOptions& options = {}) {
    EXPECT_TRUE(fails_with(code, text, [&] { matmul(left, right, result, options); }));
    EXPECT_TRUE(same_bits(out, Tensor::random(DType::f32, {4, 4}, 3)));
  }

  const Tensor a = Tensor::random(DType::f32, {4, 4}, 1), b = Tensor::random(DType::f32, {4, 4}, 2);
  const Tensor out = Tensor::random(DType::f32, {4, 4}, 3);
  static constexpr ErrorCode kValue = ErrorCode::invalid_value, kType = ErrorCode::invalid_type;
};

TEST_F(MatmulErrors, Shapes) {
  expect_refused(kValue, "matmul: the inner sizes of a (4, 4) and b (5, 4) differ", a,
                 Tensor(DType::f32, {5, 4}), out);
  expect_refused(kValue, "do not broadcast", Tensor(DType::f32, {2, 4, 4}),
                 Tensor(DType::f32, {3, 4, 4}), out);
  expect_refused(kValue, "must have (4, 5)", a, Tensor(DType::f32, {4, 5}), out);
  expect_refused(kValue, "at least one axis", Tensor(DType::f32, {}), b, out);
  expect_refused(kValue, "bias (3,) does not broadcast", a, b, out,
                 {.bias = Tensor(DType::f32, {3})});
  expect_refused(kValue, "negative size", View(a.data, Layout(DType::f32, {-4, 4})), b, out);
}

TEST_F(MatmulErrors, Types) {
  const Tensor bytes(DType::i8, {4, 4}), ints(DType::i32, {4, 4});
  expect_refused(kType, "a is float32 but b is int8", a, bytes, out);
  expect_refused(kType, "int32 is none of", ints, ints, out);
  expect_refused(kType, "the output cannot be float32 when the inputs are int8", bytes, bytes, out);
  expect_refused(kType, "bias cannot be int32", a, b, out, {.bias = ints});
  expect_refused(kValue, "must be int32 values", bytes, bytes, ints, {.alpha = 0.5});
  expect_refused(kValue, "no activation but relu", bytes, bytes, ints,
                 {.activation = Activation::gelu});
}

TEST_F(MatmulErrors, Addresses) {
  expect_refused(kValue, "the output overlaps a", out, b, out);
  expect_refused(kValue, "the output overlaps b", a, out.transposed(), out);
  expect_refused(kValue, "the output overlaps bias", a, b, out, {.bias = out});
  expect_refused(kValue, "overlaps itself", a, b, {out.data, Layout(DType::f32, {4, 4}, {2, 1})});
  expect_refused(kValue, "a is a null pointer", View(nullptr, a), b, out);
  expect_refused(kValue, "the output is not aligned", a, b,
                 {static_cast<char*>(out.data) + 1, out});
}

TEST_F(MatmulErrors, SizesThatOverflowOrCannotBeAllocated) {
  const Index huge = Index{1} << 40;
  expect_refused(kValue, "overflow", View(a.data, Layout(DType::f32, {4, 4}, {huge << 22, 1})), b,
                 out);
  const View row(a.data, Layout(DType::f32, {1, huge}, {0, 0}));
  EXPECT_TRUE(fails_with(kValue, "matmul: the sizes of the result overflow",
                         [&] { matmul_result(row.transposed(), row); }));
  EXPECT_TRUE(fails_with(ErrorCode::out_of_memory, "pack: cannot allocate", [&] {
    static_cast<void>(PackedMatrix(View(a.data, Layout(DType::f32, {1 << 12, huge}, {0, 0}))));
  }));
}

TEST_F(MatmulErrors, ShortWorkspace) {
  std::byte few[8];
  EXPECT_TRUE(fails_with(kValue, "the workspace has 8 bytes", [&] {
    MatmulPlan(a, b, out).run(a.data, b.data, out.data, nullptr, few);
  }));
}

}  // namespace
}  // namespace tilewright::testing
