// Sums that wrap do not depend on their order, and the array's timing does not depend on the data.
// So the values come from the int8 kernels and the cycles from the model, with no clock to step.
#include <cstring>

#include "base/validate.hpp"
#include "tilewright/matmul.hpp"
#include "tilewright/systolic.hpp"

namespace tilewright::systolic {
namespace {

constexpr std::string_view kSimulatorName = "systolic.matmul";
constexpr size_t kDigitCount = 4;

using Digits = std::vector<std::int8_t>;

template <class T>
std::vector<std::uint32_t> widened(const View& matrix) {
  std::vector<std::uint32_t> values(matrix.size());
  const Index rows = matrix.shape[0], cols = matrix.shape[1];
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < cols; ++j) {
      const Index offset = (i * matrix.strides[0] + j * matrix.strides[1]) * Index(sizeof(T));
      T value;
      std::memcpy(&value, static_cast<const char*>(matrix.data) + offset, sizeof value);
      values[i * cols + j] = std::uint32_t(value);
    }
  }
  return values;
}

// Signed digits of base 256 whose sum is the matrix modulo 2³², up to the last that is not zero.
std::vector<Digits> digits_of(const View& matrix) {
  std::vector<std::uint32_t> rest =
      matrix.dtype == DType::i16 ? widened<std::int16_t>(matrix) : widened<std::int32_t>(matrix);
  std::vector<Digits> planes;
  for (std::uint32_t left = 1; left != 0 && planes.size() < kDigitCount;) {
    std::int8_t* plane = planes.emplace_back(rest.size()).data();
    left = 0;
    for (std::uint32_t& value : rest) {
      const auto digit = std::int8_t(value);
      value = std::uint32_t(std::int32_t(value - std::uint32_t(digit)) >> 8);
      left |= value;
      *plane++ = digit;
    }
  }
  return planes;
}

void multiply_by_digits(const View& a, const View& b, const MutableView& out) {
  const std::vector<Digits> a_digits = digits_of(a), b_digits = digits_of(b);
  std::vector<std::uint32_t> total(out.size()), part(out.size());
  for (size_t i = 0; i < a_digits.size(); ++i) {
    for (size_t j = 0; j < b_digits.size() && i + j < kDigitCount; ++j) {
      tilewright::matmul({a_digits[i].data(), a.shape}, {b_digits[j].data(), b.shape},
                         {part.data(), Layout(DType::i32, out.shape)});
      for (size_t at = 0; at < total.size(); ++at) total[at] += part[at] << 8 * (i + j);
    }
  }
  for (Index i = 0; i < out.shape[0]; ++i) {
    for (Index j = 0; j < out.shape[1]; ++j) {
      static_cast<std::int32_t*>(out.data)[i * out.strides[0] + j * out.strides[1]] =
          std::int32_t(total[i * out.shape[1] + j]);
    }
  }
}

}  // namespace

Layout matmul_result(const Layout& a, const Layout& b) {
  check_layout(kSimulatorName, "a", a);
  check_layout(kSimulatorName, "b", b);
  if (a.dtype != b.dtype ||
      (a.dtype != DType::i8 && a.dtype != DType::i16 && a.dtype != DType::i32)) {
    fail_type(kSimulatorName, "a and b must both be int8, int16 or int32, and are ", a.dtype,
              " and ", b.dtype);
  }
  if (a.rank() != 2 || b.rank() != 2 || a.shape[1] != b.shape[0]) {
    fail_value(kSimulatorName, "a and b must be M×K and K×N, and are ", a.shape, " and ", b.shape);
  }
  return {DType::i32, {a.shape[0], b.shape[1]}};
}

Simulation matmul(const View& a, const View& b, const MutableView& out, Index rows, Index cols) {
  const Layout result = systolic::matmul_result(a, b);
  check_output_layout(kSimulatorName, "out", out, result.shape);
  if (out.dtype != result.dtype) fail_type(kSimulatorName, "out must be int32, not ", out.dtype);
  check_address(kSimulatorName, "out", out, out.data);
  check_input(kSimulatorName, "a", a, a.data, out, out.data);
  check_input(kSimulatorName, "b", b, b.data, out, out.data);
  const Cost cost = estimate({rows, cols}, Product{a.shape[0], b.shape[1], a.shape[1]});
  if (out.empty()) return {};
  try {
    a.dtype == DType::i8 ? tilewright::matmul(a, b, out) : multiply_by_digits(a, b, out);
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, kSimulatorName, "not enough memory");
  }
  // After the last multiply, its sum spends a cycle in the cell and one in the output register.
  return {cost, cost.cycles > 0 ? cost.cycles - 2 : 0};
}

}  // namespace tilewright::systolic
