// Convolution straight from its definition, in fp64.
#pragma once

#include "reference/tensor.hpp"
#include "tilewright/conv.hpp"

namespace tilewright::reference {

/// The arguments of `tilewright::conv2d`, which must be valid.
struct Convolution {
  View x, w;
  ConvOptions options{};
  std::optional<View> bias{}, residual{};

  /// One element of the output.
  double at(const Dims& index) const;
  Tensor result() const;
  /// The relative error of the last element of `out` and others at random, `count` in all.
  double sampled_error(const View& out, Index count) const;
};

/// The bound on the relative L2 error that convolution promises.
double conv_tolerance(DType dtype);

}  // namespace tilewright::reference
