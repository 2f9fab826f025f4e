// Everything that happens to a panel but butterflies.
#include "fft/kernels/hermitian.hpp"
#include "fft/kernels/transfer.hpp"
#include "fft/kernels/trigonometric.hpp"
#include "fft/kernels/untangle.hpp"

namespace tilewright::TW_ISA {
namespace {

using fourier::Turn;

/// Calls `visit(first point, square)` for each square of a turn.
template <class T, bool Prefetch, class Visit>
TW_INLINE void each_square(const Turn& job, Visit visit) {
  std::byte* rows = job.rows;
  for (Index next = 0; next < job.length; next += kLanes<T>, rows += job.rows_panel) {
    if constexpr (Prefetch) {
      for (Index offset = 0; offset < kLanes<T> * kPointBytes; offset += kCacheLineBytes) {
        prefetch(rows, 2 * job.rows_panel + offset);
      }
    }
    visit(lesser(next, job.length - kLanes<T>), rows);
  }
}

template <class T, bool Factored>
void turn_with(const Turn job) {
  each_square<T, Factored>(job, [&](Index first, std::byte* rows) TW_INLINE_LAMBDA {
    store_square<T>(rows, [&](int k) TW_INLINE_LAMBDA {
      return load_split<T>(job.columns + (first + k) * kPointBytes) *
             twiddle_at<T, Factored>(job.twiddles.points, first + k);
    });
  });
}

template <class T>
void turn(const Turn& job) {
  job.twiddles.factored ? turn_with<T, true>(job) : turn_with<T, false>(job);
}

template <class T, bool Factored>
void turn_back_with(const Turn job) {
  each_square<T, Factored>(job, [&](Index first, const std::byte* rows) TW_INLINE_LAMBDA {
    load_square<T>(rows, [&](int k, Complex<T> point) TW_INLINE_LAMBDA {
      store_split(job.columns + (first + k) * kPointBytes,
                  point * conjugate(twiddle_at<T, Factored>(job.twiddles.points, first + k)));
    });
  });
}

template <class T>
void turn_back(const Turn& job) {
  job.twiddles.factored ? turn_back_with<T, true>(job) : turn_back_with<T, false>(job);
}

// Empirical: the bytes that arrive from memory while one request is on its way.
constexpr Index kFactorsAhead = 2048;

template <class T, bool Shared>
void multiply(std::byte* panel, const std::byte* factors, Index length) {
  for (Index j = 0; j < length; ++j, panel += kPointBytes) {
    const Complex<T> factor = Shared ? splat_pair(reinterpret_cast<const T*>(factors) + 2 * j)
                                     : load_split<T>(factors + j * kPointBytes);
    if constexpr (!Shared) prefetch(factors, j * kPointBytes + kFactorsAhead);
    store_split(panel, load_split_once<T>(panel) * factor);
  }
}

template <class T>
void multiply_pairs(const std::byte* a, const std::byte* b, std::byte* out, Index length) {
  const Index bytes = length * 2 * sizeof(T);
  Index offset = 0;
  for (; offset + kPointBytes <= bytes; offset += kPointBytes) {
    store_pairs(out + offset, load_pairs<T>(a + offset) * load_pairs<T>(b + offset));
  }
  for (; offset < bytes; offset += 2 * sizeof(T)) {
    const Complex<T> product = splat_pair(reinterpret_cast<const T*>(a + offset)) *
                               splat_pair(reinterpret_cast<const T*>(b + offset));
    store(out + offset, Vec<T, 2>{product.re[0], product.im[0]});
  }
}

template <class T>
void shift_twiddles(const std::byte* first, const std::byte* factors, Index count, std::byte* out) {
  for (Index i = 0; i < count; ++i) {
    const Complex<T> factor = splat_pair(reinterpret_cast<const T*>(factors) + 2 * i);
    const Complex<T> change = load_split<T>(first + i * kPointBytes);
    // The fine factors come and go less 1.
    const Complex<T> rest = i < fourier::kTwiddleRun ? factor + change : factor;
    store_split(out + i * kPointBytes, multiply_add(change, factor, rest));
  }
}

template <bool Back>
void permute(const std::byte* in, std::byte* out, const Index* order, Index length) {
  for (Index i = 0; i < length; ++i) {
    store_split(out + (Back ? order[i] : i) * kPointBytes,
                load_split<float>(in + (Back ? i : order[i]) * kPointBytes));
  }
}

template <class T>
void add_points(const std::byte* a, double a_weight, const std::byte* b, double b_weight,
                std::byte* out) {
  store_split(out, load_split<T>(a) * splat<T>(a_weight) + load_split<T>(b) * splat<T>(b_weight));
}

template <class T>
consteval fourier::PanelKernels panel_kernels() {
  fourier::PanelKernels kernels{
      .lanes = kLanes<T>,
      .line_in_lane = {},
      .gather = Transfers<T>::gather,
      .scatter = Transfers<T>::scatter,
      .turn = turn<T>,
      .turn_back = turn_back<T>,
      .multiply = multiply<T, false>,
      .multiply_shared = multiply<T, true>,
      .multiply_pairs = multiply_pairs<T>,
      .shift_twiddles = shift_twiddles<T>,
      .permute = permute<false>,
      .permute_back = permute<true>,
      .add_points = add_points<T>,
      .untangle_panel = untangle_panel<T>,
      .untangle_lines = untangle_lines<T>,
      .separate = separate<T>,
      .join = join<T>,
      .fold = fold<T>,
      .unfold = unfold<T>,
      .rewrite_panel = {TrigonometricSteps<T, Vec<T>>::before,
                        TrigonometricSteps<T, Vec<T>>::after},
      .rewrite_line = {TrigonometricSteps<T, T>::before, TrigonometricSteps<T, T>::after}};
  for (int lane = 0; lane < kLanes<T>; ++lane) kernels.line_in_lane[lane] = pair_in_lane<T>(lane);
  return kernels;
}

template <class T>
constexpr fourier::PanelKernels kPanelKernels = panel_kernels<T>();

}  // namespace

const fourier::PanelKernels& fft_panel_kernels(bool single) {
  return single ? kPanelKernels<float> : kPanelKernels<double>;
}

}  // namespace tilewright::TW_ISA
