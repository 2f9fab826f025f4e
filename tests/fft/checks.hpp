// Comparing transforms with the reference.
#pragma once

#include <cmath>

#include "reference/fft.hpp"
#include "support/guarded_tensor.hpp"
#include "support/isa_test.hpp"

namespace tilewright::testing {

using reference::Tensor;

inline DType input_type(FftKind kind, bool single) {
  const bool complex = kind == FftKind::complex || kind == FftKind::complex_to_real;
  return single ? (complex ? DType::c64 : DType::f32) : (complex ? DType::c128 : DType::f64);
}

/// A row-major copy, in either precision.
inline Tensor converted(const View& array, DType dtype) {
  Tensor copy(dtype, array.shape);
  const View from = reference::parts_of(array);
  const View to = reference::parts_of(copy);
  Index offset = 0;
  reference::for_each_index(from.shape, [&](const Dims& index) {
    reference::set_at({copy.data, to}, offset++, reference::get(from, index));
  });
  return copy;
}

/// A good FFT's error grows as the root of its depth. A few outputs can be unlucky.
inline double tolerance(const Layout& output, double points) {
  return reference::epsilon_of(output.dtype) * std::sqrt(1 + std::log2(points)) *
         (output.size() < 32 ? 8 : 1);
}

inline ::testing::AssertionResult matches(const FftPlan& plan, const GuardedTensor& output,
                                          const View& expected, double points) {
  const double error = reference::relative_error(output, expected);
  if (error <= tolerance(output, points) && output.gaps_untouched()) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure()
         << concat("error ", error, " for ", output.dtype, " ", output.shape, " with strides ",
                   output.strides, "\n", plan.describe());
}

/// `options` must name its axes and lengths.
inline ::testing::AssertionResult transforms_right(const View& input, const GuardedTensor& output,
                                                   const FftOptions& options) {
  const Tensor expected = reference::fft(input, options);
  const FftPlan plan(input, output, options);
  // The workspace starts as NaN, and ends at an unmapped page.
  const GuardedTensor workspace(Layout(DType::i8, {plan.workspace_bytes()}));
  plan.run(input.data, output.data,
           {static_cast<std::byte*>(workspace.data), static_cast<std::size_t>(workspace.size())});
  return matches(plan, output, expected, Layout(DType::i8, options.lengths).size());
}

/// The same on random row-major arrays.
inline ::testing::AssertionResult transforms_right(DType dtype, const Dims& shape,
                                                   const FftOptions& options) {
  const GuardedTensor input(Layout(dtype, shape));
  reference::fill_random(input, input.size());
  return transforms_right(input, GuardedTensor(fft_output_layout(input, options)), options);
}

}  // namespace tilewright::testing
