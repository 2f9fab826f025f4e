// The exponential, and the functions of neural networks that are built on it.
#pragma once

#include "simd/vec.hpp"

namespace tilewright::TW_ISA {

inline constexpr double kLog2E = 1.4426950408889634;

template <class T>
inline constexpr T kInfinity = static_cast<T>(__builtin_huge_val());

/// `coefficients` are in rising order.
template <class T, int N>
TW_INLINE Vec<T> polynomial(Vec<T> x, const T (&coefficients)[N]) {
  Vec<T> sum = splat(coefficients[N - 1]);
  TW_UNROLL for (int i = N - 2; i >= 0; --i) sum = fma(sum, x, splat(coefficients[i]));
  return sum;
}

/// How accurate an fp32 exponential is. fp64 is always exact to an ulp or two.
enum class Accuracy { half, single, strict };

template <class T, int N>
struct Coefficients {
  static constexpr int kCount = N;
  T rising[N];
};

/// The polynomial (2^f − 1)/f for |f| ≤ 1/2. The fp32 forms are minimax fits that give 2^f to a
/// relative 1e-4, 1e-7 and 2e-9; fp64 takes Taylor's series.
template <class T, Accuracy Wanted>
inline constexpr auto kExp2Slope = [] {
  if constexpr (std::is_same_v<T, double>) {
    Coefficients<double, 13> series{};
    double term = 1;
    for (int i = 0; i < 13; ++i) series.rising[i] = term *= 0.6931471805599453 / (i + 1);
    return series;
  } else if constexpr (Wanted == Accuracy::half) {
    return Coefficients<float, 3>{{0.693282962f, 0.242211458f, 0.0550091179f}};
  } else if constexpr (Wanted == Accuracy::single) {
    return Coefficients<float, 5>{
        {0.693146978f, 0.24022242f, 0.0555073376f, 0.009671518f, 0.00132647425f}};
  } else {
    return Coefficients<float, 6>{{0.693147203f, 0.240226479f, 0.0555033246f, 0.00961843735f,
                                   0.0013398879f, 0.000153533746f}};
  }
}();

/// Computes 2^(rate·x) for a fixed rate > 0 and any x whose result does not overflow. It is exactly
/// 1 at 0, exactly 0 below the normal range, and NaN for NaN.
template <class T, Accuracy Wanted = Accuracy::strict>
class Exponential {
 public:
  TW_INLINE explicit Exponential(T rate = static_cast<T>(kLog2E))
      : rate_(splat(rate)), lowest_(splat<T>(-kBias / rate)) {}

  /// Takes the first `N` of `values` through each stage together. One exponential is a long chain
  /// of dependent instructions, more than a CPU's scheduler overlaps by itself.
  template <int N>
  TW_INLINE void in_place(Vec<T>* values, std::integral_constant<int, N> /*count*/) const {
    constexpr auto& kSlope = kExp2Slope<T, Wanted>;
    Parts parts[N];
    TW_UNROLL for (int i = 0; i < N; ++i) {
      parts[i] = split(values[i]);
      values[i] = splat(kSlope.rising[kSlope.kCount - 1]);
    }
    TW_UNROLL for (int term = kSlope.kCount - 2; term >= -1; --term) {
      const Vec<T> coefficient = splat<T>(term >= 0 ? kSlope.rising[term] : 1);
      TW_UNROLL for (int i = 0; i < N; ++i) {
        values[i] = fma(values[i], parts[i].fraction, coefficient);
        if (N > 1) forget_value(values[i]);  // Keeps the compiler from undoing the interleaving.
      }
    }
    TW_UNROLL for (int i = 0; i < N; ++i) values[i] *= parts[i].power;
  }

  TW_INLINE Vec<T> operator()(Vec<T> x) const {
    in_place(&x, std::integral_constant<int, 1>());
    return x;
  }

  /// The same less one, without cancellation near 0.
  TW_INLINE Vec<T> minus_one(Vec<T> x) const {
    const Parts parts = split(x);
    return fma(polynomial(parts.fraction, kExp2Slope<T, Wanted>.rising) * parts.fraction,
               parts.power, parts.power - 1);
  }

 private:
  static constexpr int kFractionBits = sizeof(T) == 4 ? 23 : 52;
  static constexpr T kBias = sizeof(T) == 4 ? 127 : 1023;

  struct Parts {
    Vec<T> power, fraction;
  };

  TW_INLINE Parts split(Vec<T> x) const {
    // Adding this rounds to an integer and leaves the biased exponent in the lowest bits.
    constexpr T kRounder = static_cast<T>(Index{3} << (kFractionBits - 1)) + kBias;
    x = max(lowest_, x);
    const Vec<T> rounded = fma(x, rate_, splat(kRounder));
    const auto exponent = as<Vec<std::make_unsigned_t<IntLike<T>>>>(rounded) << kFractionBits;
    return {as<Vec<T>>(exponent), fma(x, rate_, kRounder - rounded)};
  }

  Vec<T> rate_, lowest_;
};

template <class V>
TW_INLINE V negative_magnitude(V x) {
  using Word = Vec<IntLike<LaneOf<V>>>;
  return as<V>(as<Word>(x) | as<Word>(splat<LaneOf<V>>(-0.0)));
}

template <class V>
TW_INLINE V tanh(V x) {
  using T = LaneOf<V>;
  const V rise = Exponential<T>(static_cast<T>(2 * kLog2E)).minus_one(negative_magnitude(x));
  const V below_zero = rise / (rise + 2);
  return x < 0 ? below_zero : -below_zero;
}

template <class V>
TW_INLINE V sigmoid(V x) {
  const V decay = Exponential<LaneOf<V>>()(negative_magnitude(x));
  return (x < 0 ? decay : 1) / (decay + 1);
}

/// The standard normal distribution function.
TW_INLINE Vec<float> normal_cdf(Vec<float> x) {
  // A minimax fit of log2 of the tail on [0, 6], which is then right to 1e-7.
  const Vec<float> z = -negative_magnitude(x);
  const Vec<float> slope = polynomial<float>(
      z, {-1.15111087f, -0.459152016f, -0.0526744528f, 0.00731666211f, -0.000317159972f,
          -0.000122015675f, 2.9906802e-05f, -2.93593072e-06f, 1.12411391e-07f});
  const Vec<float> tail =
      z > 6 ? 0 : Exponential<float, Accuracy::single>(1)(fma(slope, z, splat(-1.0f)));
  return x < 0 ? tail : 1 - tail;
}

TW_INLINE Vec<double> normal_cdf(Vec<double> x) {
  for (int lane = 0; lane < kLanes<double>; ++lane) {
    x[lane] = __builtin_erfc(x[lane] * -0.7071067811865476) / 2;
  }
  return x;
}

/// NaN stays NaN.
template <class V>
TW_INLINE V relu(V x) {
  return max(V{}, x);
}

template <class V>
TW_INLINE V gelu(V x) {
  return x * normal_cdf(x);
}

/// GELU's tanh approximation, through (1 + tanh u)/2 = sigmoid(2u).
template <class V>
TW_INLINE V gelu_tanh(V x) {
  using T = LaneOf<V>;
  constexpr double kTwiceRoot2OverPi = 1.5957691216057308;
  const V cubic = splat(static_cast<T>(0.044715 * kTwiceRoot2OverPi));
  return x * sigmoid(x * fma(x * x, cubic, splat(static_cast<T>(kTwiceRoot2OverPi))));
}

template <class V>
TW_INLINE V silu(V x) {
  return x * sigmoid(x);
}

}  // namespace tilewright::TW_ISA
