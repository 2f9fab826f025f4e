// The steps of a four-step transform that use the symmetry of a real line's spectrum.
#pragma once

#include "fft/kernels/turn.hpp"

namespace tilewright::TW_ISA {

using fourier::Fold;

/// `halves` takes twice the first length/2 + 1 values of the spectrum of the real parts, and then
/// as many for the imaginary parts.
template <class T>
void separate(const std::byte* spectrum, Index length, std::byte* halves) {
  const Index half = length / 2 + 1;
  for (Index k = 0; k < half; ++k) {
    const Complex<T> a = load_split_once<T>(spectrum + k * kPointBytes);
    const Complex<T> b = load_split_once<T>(spectrum + (k == 0 ? 0 : length - k) * kPointBytes);
    store_split<T>(halves + k * kPointBytes, {a.re + b.re, a.im - b.im});
    store_split<T>(halves + (half + k) * kPointBytes, {a.im + b.im, b.re - a.re});
  }
}

/// The reverse, without the factor of two.
template <class T>
void join(const std::byte* halves, Index length, std::byte* spectrum) {
  const Index half = length / 2 + 1;
  store_split<T>(spectrum,
                 {load_split<T>(halves).re, load_split<T>(halves + half * kPointBytes).re});
  for (Index k = 1; k < half; ++k) {
    const Complex<T> a = load_split_once<T>(halves + k * kPointBytes);
    const Complex<T> b = load_split_once<T>(halves + (half + k) * kPointBytes);
    store_split<T>(spectrum + k * kPointBytes, {a.re - b.im, a.im + b.re});
    store_split<T>(spectrum + (length - k) * kPointBytes, {a.re + b.im, b.re - a.im});
  }
}

/// Calls `direct(point, pairs)` for the points in the lower half of the spectrum, and
/// `mirrored(point, pairs)` for the others, whose conjugates lie there backwards.
template <class T, class Direct, class Mirrored>
TW_INLINE void each_folded_point(const Fold job, Direct direct, Mirrored mirrored) {
  constexpr Index kPair = 2 * sizeof(T);
  std::byte* row = job.spectrum;
  for (Index j = 0; 2 * j < job.p; ++j, row += job.q * kPair) {
    if (j > 0)
      mirrored(job.panel + (job.p - j) * kPointBytes, row - (job.column + kLanes<T> - 1) * kPair);
    direct(job.panel + j * kPointBytes, row + job.column * kPair);
  }
}

template <class T>
void fold(const Fold& job) {
  each_folded_point<T>(
      job,
      [](const std::byte* point, std::byte* pairs)
          TW_INLINE_LAMBDA { store_pairs(pairs, load_split_once<T>(point)); },
      [](const std::byte* point, std::byte* pairs) TW_INLINE_LAMBDA {
        Complex<T> value = conjugate(load_split_once<T>(point));
        interleave<kLanesIn128Bits<T>, 1>(value.re, value.im);
        store_pairs_reversed(pairs, value.im);
        store_pairs_reversed(pairs + kVectorBytes, value.re);
      });
}

template <class T>
void unfold(const Fold& job) {
  each_folded_point<T>(
      job,
      [](std::byte* point, const std::byte* pairs)
          TW_INLINE_LAMBDA { store_split(point, load_pairs<T>(pairs)); },
      [](std::byte* point, const std::byte* pairs) TW_INLINE_LAMBDA {
        store_split(point,
                    conjugate(split_pairs<T>(load_pairs_reversed<Vec<T>>(pairs + kVectorBytes),
                                             load_pairs_reversed<Vec<T>>(pairs))));
      });
}

}  // namespace tilewright::TW_ISA
