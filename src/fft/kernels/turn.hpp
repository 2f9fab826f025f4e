// The twiddles and the transposition between the stages of a four-step transform.
#pragma once

#include "fft/kernels.hpp"
#include "simd/complex.hpp"

namespace tilewright::TW_ISA {

inline constexpr Index kPointBytes = 2 * kVectorBytes;

/// Twiddle k of some `Twiddles`. The fine factor is close to 1, so keeping its distance from 1
/// makes the product nearly as exact as the coarse factor.
template <class T, bool Factored>
TW_INLINE Complex<T> twiddle_at(const std::byte* twiddles, std::size_t k) {
  if constexpr (Factored) {
    constexpr std::size_t kRun = fourier::kTwiddleRun;
    const Complex<T> coarse = load_split_once<T>(twiddles + (kRun + k / kRun) * kPointBytes);
    return multiply_add(load_split_once<T>(twiddles + k % kRun * kPointBytes), coarse, coarse);
  } else {
    return load_split_once<T>(twiddles + k * kPointBytes);
  }
}

/// Transposes the square of points `get(0)`, `get(1)`, ... into consecutive points at `rows`.
template <class T, class Get>
TW_INLINE void store_square(std::byte* rows, Get get) {
  constexpr int kSide = kTransposed<T>;
  TW_UNROLL for (int first = 0; first < kLanes<T>; first += kSide) {
    Vec<T> re[kSide], im[kSide];
    TW_UNROLL for (int lane = 0; lane < kSide; ++lane) {
      const Complex<T> point = get(pair_in_lane<T>(first + lane));
      re[lane] = point.re;
      im[lane] = point.im;
    }
    std::byte* part = rows + first * sizeof(T);
    const auto address_of = [&](int lane) TW_INLINE_LAMBDA {
      return part + pair_in_lane<T>(lane) * kPointBytes;
    };
    store_transposed(re, address_of);
    part += kVectorBytes;
    store_transposed(im, address_of);
  }
}

/// The reverse of `store_square`.
template <class T, class Put>
TW_INLINE void load_square(const std::byte* rows, Put put) {
  constexpr int kSide = kTransposed<T>;
  TW_UNROLL for (int first = 0; first < kLanes<T>; first += kSide) {
    Vec<T> re[kSide], im[kSide];
    const std::byte* part = rows + first * sizeof(T);
    const auto address_of = [&](int lane) TW_INLINE_LAMBDA {
      return part + pair_in_lane<T>(lane) * kPointBytes;
    };
    load_transposed(re, address_of);
    part += kVectorBytes;
    load_transposed(im, address_of);
    TW_UNROLL for (int lane = 0; lane < kSide; ++lane) {
      put(pair_in_lane<T>(first + lane), Complex<T>{re[lane], im[lane]});
    }
  }
}

}  // namespace tilewright::TW_ISA
