// Forward transforms of a few points, unrolled, on every lane at once.
#pragma once

#include "fft/kernels.hpp"
#include "simd/complex.hpp"

namespace tilewright::TW_ISA {

/// Stops the compiler from computing each multiple of a stride ahead of the loop. They would not
/// fit the registers, and reloading them costs more than an addition.
TW_INLINE Index recomputed(Index stride) {
  asm volatile("" : "+r"(stride));
  return stride;
}

/// The cosines and sines of 2πk/N.
template <class T, int N>
struct Circle {
  T cos[N], sin[N];

  consteval Circle() : cos(), sin() {
    constexpr long double kTurn = 6.283185307179586476925286766559L;
    for (int k = 0; k < N; ++k) {
      const long double angle = kTurn * (2 * k > N ? k - N : k) / N;
      long double term = 1, sums[4] = {};
      for (int power = 0; power < 40; ++power) {
        sums[power % 4] += term;
        term *= angle / (power + 1);
      }
      cos[k] = static_cast<T>(sums[0] - sums[2]);
      sin[k] = static_cast<T>(sums[1] - sums[3]);
    }
  }
};
template <class T, int N>
inline constexpr Circle<T, N> kCircle;

/// x·exp(−2πik/N), for a k that is constant once loops are unrolled.
template <int N, class T>
TW_INLINE Complex<T> rotate(Complex<T> x, int k) {
  if (k == 0) return x;
  if (4 * k == N) return times_minus_i(x);
  if constexpr (N % 8 == 0) {
    if (8 * k == N || 8 * k == 3 * N) {
      const Vec<T> root = splat(kCircle<T, 8>.cos[1]), shared = x.im * root;
      const Complex<T> eighth{fma(x.re, root, shared), fma(-x.re, root, shared)};
      return 8 * k == N ? eighth : times_minus_i(eighth);
    }
  }
  return x * Complex<T>{splat(kCircle<T, N>.cos[k]), splat(-kCircle<T, N>.sin[k])};
}

/// Whether to trade additions for fused multiply-adds. That saves instructions and busies both
/// kinds of unit, but is slower on early AVX2 processors, where each one also blocks an adder.
inline constexpr bool kPrefersFma = kVectorBytes == 64;

template <class T>
struct SumAndGap {
  Complex<T> sum, gap;
};

template <class T>
TW_INLINE SumAndGap<T> sum_and_gap(Complex<T> a, Complex<T> b) {
  return {a + b, a - b};
}

/// A transform of 1, 2, 4 or an odd number of points. `get(j)` gives a point, `combine(j, i)` the
/// sum and difference of two, and `put(k, value)` takes the results.
template <int N, class T, class Get, class Combine, class Put>
TW_INLINE void small_butterfly(Get get, Combine combine, Put put) {
  if constexpr (N == 1) {
    put(0, get(0));
  } else if constexpr (N == 2) {
    const SumAndGap<T> both = combine(0, 1);
    put(0, both.sum);
    put(1, both.gap);
  } else if constexpr (N == 4) {
    const SumAndGap<T> even = combine(0, 2), odd = combine(1, 3);
    const SumAndGap<T> sums = sum_and_gap(even.sum, odd.sum);
    put(0, sums.sum);
    put(2, sums.gap);
    // With the odd parts swapped, no part needs negating.
    const SumAndGap<T> gaps = sum_and_gap(even.gap, {odd.gap.im, odd.gap.re});
    put(1, Complex<T>{gaps.sum.re, gaps.gap.im});
    put(3, Complex<T>{gaps.gap.re, gaps.sum.im});
  } else {
    // Points j and N − j share a cosine and, but for its sign, a sine.
    constexpr int kHalf = N / 2;
    constexpr const Circle<T, N>& kRoots = kCircle<T, N>;
    Complex<T> sums[kHalf], gaps[kHalf];
    TW_UNROLL for (int j = 0; j < kHalf; ++j) {
      const Complex<T> low = get(j + 1), high = get(N - 1 - j);
      sums[j] = low + high;
      gaps[j] = low - high;
    }
    const Complex<T> first = get(0);
    Complex<T> total = first;
    TW_UNROLL for (int j = 0; j < kHalf; ++j) total = total + sums[j];
    put(0, total);
    TW_UNROLL for (int k = 1; k <= kHalf; ++k) {
      Complex<T> even = first;
      TW_UNROLL for (int j = 0; j < kHalf; ++j) {
        even = multiply_add(sums[j], splat(kRoots.cos[(j + 1) * k % N]), even);
      }
      if constexpr (N == 3) {
        put(1, multiply_add(times_minus_i(gaps[0]), splat(kRoots.sin[1]), even));
        put(2, multiply_add(times_minus_i(gaps[0]), -splat(kRoots.sin[1]), even));
      } else {
        Complex<T> odd = gaps[0] * splat(kRoots.sin[k]);
        TW_UNROLL for (int j = 1; j < kHalf; ++j) {
          odd = multiply_add(gaps[j], splat(kRoots.sin[(j + 1) * k % N]), odd);
        }
        put(k, even + times_minus_i(odd));
        put(N - k, even - times_minus_i(odd));
      }
    }
  }
}

/// The length of the first of a butterfly's two levels, or all of it if it has only one.
TW_INLINE constexpr int first_level(int radix) {
  for (const int factor : {4, 5, 3}) {
    if (radix % factor == 0) return factor;
  }
  return radix;
}

/// The index below A·B that leaves `a` modulo A and `b` modulo B.
template <int A, int B>
TW_INLINE constexpr int with_remainders(int a, int b) {
  constexpr int kUnit = [] {
    int unit = 0;
    while (unit % A != 1) unit += B;
    return unit;
  }();
  return (a * kUnit + b * (A * B + 1 - kUnit)) % (A * B);
}

/// A transform of any unrolled radix. Points are fetched late and handed on early, to spare
/// registers, but all are fetched before the first is handed on.
template <int Radix, class T, class Get, class Combine, class Put>
TW_INLINE void butterfly(Get get, Combine combine, Put put) {
  constexpr int kFirst = first_level(Radix), kSecond = Radix / kFirst;
  if constexpr (kSecond == 1) {
    small_butterfly<Radix, T>(get, combine, put);
  } else {
    // Coprime levels need no twiddles between them (Good and Thomas).
    constexpr bool kCoprime = kFirst % kSecond != 0 && kSecond % kFirst != 0;
    Complex<T> middle[kFirst][kSecond];
    TW_UNROLL for (int b = 0; b < kSecond; ++b) {
      const auto leg = [&](int a) TW_INLINE_LAMBDA {
        return kCoprime ? (a * kSecond + b * kFirst) % Radix : a * kSecond + b;
      };
      small_butterfly<kFirst, T>([&](int a) TW_INLINE_LAMBDA { return get(leg(a)); },
                                 [&](int a, int other)
                                     TW_INLINE_LAMBDA { return combine(leg(a), leg(other)); },
                                 [&](int k, Complex<T> value) TW_INLINE_LAMBDA {
                                   if constexpr (kCoprime) {
                                     middle[k][b] = value;
                                   } else {
                                     middle[k][b] = rotate<Radix>(value, k * b);
                                   }
                                 });
    }
    TW_UNROLL for (int a = 0; a < kFirst; ++a) {
      butterfly<kSecond, T>([&](int b) TW_INLINE_LAMBDA { return middle[a][b]; },
                            [&](int b, int other) TW_INLINE_LAMBDA {
                              return sum_and_gap(middle[a][b], middle[a][other]);
                            },
                            [&](int k, Complex<T> value) TW_INLINE_LAMBDA {
                              if constexpr (kCoprime) {
                                put(with_remainders<kFirst, kSecond>(a, k), value);
                              } else {
                                put(a + k * kFirst, value);
                              }
                            });
    }
  }
}

template <int Radix, class T, class Get, class Put>
TW_INLINE void untwiddled_butterfly(Get get, Put put) {
  const auto combine = [&](int j, int other) TW_INLINE_LAMBDA {
    const Complex<T> first = get(j);
    return sum_and_gap(first, get(other));
  };
  butterfly<Radix, T>(get, combine, put);
}

/// The same for any odd radix, with `Pass::roots`. Two outputs at a time give the multipliers
/// eight independent sums.
template <class T, class Get, class Put>
TW_INLINE void odd_butterfly(int radix, const T* roots, Get get, Put put) {
  const int half = radix / 2;
  Complex<T> sums[fourier::kMaxRadix / 2], gaps[fourier::kMaxRadix / 2];
  const Complex<T> first = get(0);
  Complex<T> total = first;
  for (int j = 0; j < half; ++j) {
    const Complex<T> low = get(j + 1), high = get(radix - 1 - j);
    sums[j] = low + high;
    gaps[j] = low - high;
    total = total + sums[j];
  }
  put(0, total);
  for (int k = 1; k <= half; k += 2) {
    Complex<T> even[2] = {first, first}, odd[2] = {};
    for (int j = 0; j < half; ++j, roots += 4) {
      TW_UNROLL for (int i = 0; i < 2; ++i) {
        even[i] = multiply_add(sums[j], splat(roots[2 * i]), even[i]);
        odd[i] = multiply_add(gaps[j], splat(roots[2 * i + 1]), odd[i]);
      }
    }
    TW_UNROLL for (int i = 0; i < 2; ++i) {
      if (k + i > half) break;
      put(k + i, even[i] + times_minus_i(odd[i]));
      put(radix - k - i, even[i] - times_minus_i(odd[i]));
    }
  }
}

}  // namespace tilewright::TW_ISA
