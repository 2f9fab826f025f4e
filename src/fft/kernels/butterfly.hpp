// Forward transforms of a few points, unrolled, on every lane at once.
#pragma once

#include "fft/kernels.hpp"
#include "simd/complex.hpp"

namespace tilewright::TW_ISA {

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

/// A transform of 1, 2, 4 or an odd number of points. `put(k, value)` takes the results.
template <int N, class T, class Put>
TW_INLINE void small_butterfly(const Complex<T> (&x)[N], Put put) {
  if constexpr (N == 1) {
    put(0, x[0]);
  } else if constexpr (N == 2) {
    put(0, x[0] + x[1]);
    put(1, x[0] - x[1]);
  } else if constexpr (N == 4) {
    const Complex<T> even_sum = x[0] + x[2], even_gap = x[0] - x[2];
    const Complex<T> odd_sum = x[1] + x[3], odd_gap = times_minus_i(x[1] - x[3]);
    put(0, even_sum + odd_sum);
    put(2, even_sum - odd_sum);
    put(1, even_gap + odd_gap);
    put(3, even_gap - odd_gap);
  } else {
    // Points j and N − j share a cosine and, but for its sign, a sine.
    constexpr int kHalf = N / 2;
    Complex<T> sums[kHalf], gaps[kHalf], total = x[0];
    TW_UNROLL for (int j = 0; j < kHalf; ++j) {
      sums[j] = x[j + 1] + x[N - 1 - j];
      gaps[j] = x[j + 1] - x[N - 1 - j];
      total = total + sums[j];
    }
    put(0, total);
    TW_UNROLL for (int k = 1; k <= kHalf; ++k) {
      const T first_sine = kCircle<T, N>.sin[k];
      Complex<T> even = multiply_add(sums[0], splat(kCircle<T, N>.cos[k]), x[0]);
      if constexpr (N == 3) {
        put(1, multiply_add(times_minus_i(gaps[0]), splat(first_sine), even));
        put(2, multiply_add(times_minus_i(gaps[0]), -splat(first_sine), even));
      } else {
        Complex<T> odd = gaps[0] * splat(first_sine);
        TW_UNROLL for (int j = 1; j < kHalf; ++j) {
          even = multiply_add(sums[j], splat(kCircle<T, N>.cos[(j + 1) * k % N]), even);
          odd = multiply_add(gaps[j], splat(kCircle<T, N>.sin[(j + 1) * k % N]), odd);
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

/// Transforms `get(0)` to `get(Radix − 1)`. Points are fetched late and handed on early, to spare
/// registers, but all are fetched before the first is handed on.
template <int Radix, class T, class Get, class Put>
TW_INLINE void butterfly(Get get, Put put) {
  constexpr int kFirst = first_level(Radix), kSecond = Radix / kFirst;
  if constexpr (kSecond == 1) {
    Complex<T> points[Radix];
    TW_UNROLL for (int j = 0; j < Radix; ++j) points[j] = get(j);
    small_butterfly(points, put);
  } else {
    // Coprime levels need no twiddles between them (Good and Thomas).
    constexpr bool kCoprime = kFirst % kSecond != 0;
    Complex<T> middle[kFirst][kSecond];
    TW_UNROLL for (int b = 0; b < kSecond; ++b) {
      Complex<T> points[kFirst];
      TW_UNROLL for (int a = 0; a < kFirst; ++a) {
        points[a] = get(kCoprime ? (a * kSecond + b * kFirst) % Radix : a * kSecond + b);
      }
      small_butterfly(points, [&](int k, Complex<T> value) TW_INLINE_LAMBDA {
        if constexpr (kCoprime) {
          middle[k][b] = value;
        } else {
          middle[k][b] = rotate<Radix>(value, k * b);
        }
      });
    }
    TW_UNROLL for (int a = 0; a < kFirst; ++a) {
      small_butterfly(middle[a], [&](int k, Complex<T> value) TW_INLINE_LAMBDA {
        if constexpr (kCoprime) {
          put(with_remainders<kFirst, kSecond>(a, k), value);
        } else {
          put(a + k * kFirst, value);
        }
      });
    }
  }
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
