#include "reference/matmul.hpp"

#include <cmath>
#include <numbers>

namespace tilewright::reference {

double activate(double x, Activation activation) {
  switch (activation) {
    case Activation::relu:
      return x < 0 ? 0 : x;
    case Activation::relu6:
      return x < 0 ? 0 : x > 6 ? 6 : x;
    case Activation::gelu:
      return x / 2 * (1 + std::erf(x / std::numbers::sqrt2));
    case Activation::gelu_tanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Activation::silu:
      return x / (1 + std::exp(-x));
    default:
      return x;
  }
}

double matmul_at(const View& a, const View& b, const View& before, const MatmulOptions& options,
                 const Dims& index) {
  const bool has_rows = a.rank() > 1, has_cols = b.rank() > 1;
  const Dims batch = index.first(index.size() - has_rows - has_cols);
  const Index a_start = has_rows ? offset_of(a, extended(batch, {index[batch.size()], 0})) : 0;
  const Index b_start = has_cols ? offset_of(b, extended(batch, {0, index.from_end(1)})) : 0;
  long double products = 0;
  for (Index k = 0; k < a.shape.from_end(1); ++k) {
    products += get_at(a, a_start + k * a.strides.from_end(1)) *
                get_at(b, b_start + k * b.strides.from_end(1 + has_cols));
  }
  double sum = static_cast<double>(products) * options.alpha;
  if (options.bias) sum += get(*options.bias, index);
  if (options.beta != 0) sum += options.beta * get(before, index);
  return activate(sum, options.activation);
}

Tensor matmul(const View& a, const View& b, const View& before, const MatmulOptions& options) {
  const Tensor wide_a = Tensor::copy_of(a, DType::f64), wide_b = Tensor::copy_of(b, DType::f64);
  const View left = wide_a, right = wide_b;
  Tensor result(DType::f64, before.shape);
  auto* next = static_cast<double*>(result.data);
  for_each_index(result.shape, [&](const Dims& index) {
    *next++ = matmul_at(left, right, before, options, index);
  });
  return result;
}

}  // namespace tilewright::reference
