#include "reference/conv.hpp"

#include <random>

#include "reference/matmul.hpp"

namespace tilewright::reference {

double Convolution::at(const Dims& index) const {
  const Index filter = index.from_end(3), channels = w.shape[1];
  const Index group = filter / (w.shape[0] / options.groups);
  const auto input_at = [&](int axis, Index tap) {
    const Index reach = (w.shape[2 + axis] - 1) * options.dilation[axis];
    return index.from_end(2 - axis) * options.stride[axis] + tap * options.dilation[axis] -
           (options.same_padding ? reach / 2 : options.padding[axis]);
  };
  const Index image = offset_of(x, extended(index.first(index.size() - 3), {0, 0, 0}));
  double sum = bias ? get(*bias, {filter}) : 0;
  for (Index r = 0; r < w.shape[2]; ++r) {
    for (Index s = 0; s < w.shape[3]; ++s) {
      const Index row = input_at(0, r), col = input_at(1, s);
      const bool inside =
          row >= 0 && row < x.shape.from_end(2) && col >= 0 && col < x.shape.from_end(1);
      const Index pixel =
          inside ? image + row * x.strides.from_end(2) + col * x.strides.from_end(1) : 0;
      const Index tap = filter * w.strides[0] + r * w.strides[2] + s * w.strides[3];
      for (Index c = 0; c < channels; ++c) {
        const Index channel = (group * channels + c) * x.strides.from_end(3);
        sum += (inside ? get_at(x, pixel + channel) : 0) * get_at(w, tap + c * w.strides[1]);
      }
    }
  }
  return activate(residual ? sum + get(*residual, index) : sum, options.activation);
}

Tensor Convolution::result() const {
  Tensor out(DType::f64, conv2d_result(x, w, options).shape);
  Index offset = 0;
  for_each_index(out.shape, [&](const Dims& index) { set_at(out, offset++, at(index)); });
  return out;
}

double Convolution::sampled_error(const View& out, Index count) const {
  const Tensor actual(DType::f64, {count}), expected(DType::f64, {count});
  std::mt19937_64 engine(1);
  for (Index i = 0; i < count; ++i) {
    Dims index;
    for (const Index extent : out.shape) index.push_back(i == 0 ? extent - 1 : engine() % extent);
    set_at(actual, i, get(out, index));
    set_at(expected, i, at(index));
  }
  return relative_error(actual, expected);
}

double conv_tolerance(DType dtype) {
  return dtype == DType::f32 ? 5e-6 : dtype == DType::bf16 ? 4e-3 : 5e-4;
}

}  // namespace tilewright::reference
