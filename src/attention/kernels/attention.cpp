// One row of kernels for each input type.
#include "attention/kernels/masks.hpp"
#include "attention/kernels/softmax.hpp"

namespace tilewright::TW_ISA {
namespace {

template <class T, Accuracy Wanted>
constexpr ScoreKernels kKernels = {
    .scale = scale_scores<T>,
    .apply_mask = apply_mask<T>,
    .limit_keys = limit_keys<T>,
    .dropout_factors = dropout_factors<T>,
    .softmax_step = softmax_step<T, Wanted>,
    .normalize = normalize<T>,
    .softmax_lines = softmax_lines<T, Wanted>,
    .gradient_step = gradient_step<T, Wanted>,
    .apply_slopes = apply_slopes<T>,
    .add_line_dots = add_line_dots<T>,
    .scan_mask = scan_mask,
    .clear_non_finite = clear_non_finite,
};

}  // namespace

const ScoreKernels* score_kernels(DType input) {
  return input == DType::f64   ? &kKernels<double, Accuracy::strict>
         : input == DType::f32 ? &kKernels<float, Accuracy::single>
                               : &kKernels<float, Accuracy::half>;
}

}  // namespace tilewright::TW_ISA
