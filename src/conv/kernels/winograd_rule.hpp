// F(m,3) in one dimension, derived at compile time from its interpolation points.
//
// The m + 2 points are pairs ±p, then 0 if m is even, then infinity. For a finite point p, let
// N(x) be the product of (x − q) over the other finite points q. The input's row holds the
// coefficients of N, the filter's row is (1, p, p²)/N(p), and the output's column is (1, p, p², …).
// The rows of a pair differ only in the sign of their odd part, so each part is computed once.
#pragma once

#include "simd/vec.hpp"

namespace tilewright::TW_ISA {

/// The positive points with the least error in fp32. All are short binary fractions, so that the
/// coefficients of the input and output transforms are exact.
template <int M>
inline constexpr double kWinogradPoints[(M + 1) / 2] = {};
template <>
inline constexpr double kWinogradPoints<2>[] = {1};
template <>
inline constexpr double kWinogradPoints<4>[] = {0.625, 1.5};
template <>
inline constexpr double kWinogradPoints<5>[] = {0.25, 0.875, 1.75};
template <>
inline constexpr double kWinogradPoints<6>[] = {1, 0.5, 2};

template <int Count, class Body>
TW_INLINE void for_constants(const Body& body) {
  [&]<int... I>(std::integer_sequence<int, I...>) TW_INLINE_LAMBDA {
    (body(std::integral_constant<int, I>()), ...);
  }
  (std::make_integer_sequence<int, Count>());
}

template <int M>
class WinogradRule {
  using V = Vec<float>;
  static constexpr int kPairs = (M + 1) / 2, kZeros = M % 2 == 0 ? 1 : 0;

 public:
  static constexpr int kSide = M + 2;

  TW_INLINE static void input(const V (&d)[kSide], V (&out)[kSide]) {
    for_constants<kPairs>([&](auto pair) TW_INLINE_LAMBDA {
      constexpr double kPoint = point(pair());
      const V lower = with_product_of_pairs<pair()>(d + kZeros);
      const V upper = with_product_of_pairs<pair()>(d + kZeros + 1);
      out[2 * pair()] = add_scaled(upper, kPoint, lower);
      out[2 * pair() + 1] = add_scaled(upper, -kPoint, lower);
    });
    if constexpr (kZeros > 0) out[kSide - 2] = with_product_of_pairs<kPairs>(d);
    out[kSide - 1] = with_product_of_pairs<kPairs>(d + kZeros);
  }

  TW_INLINE static void filter(const V (&g)[3], V (&out)[kSide]) {
    for_constants<kPairs>([&](auto pair) TW_INLINE_LAMBDA {
      constexpr double kPoint = point(pair());
      constexpr auto kPlus = static_cast<float>(1 / others_at(kPoint));
      constexpr auto kMinus = static_cast<float>(1 / others_at(-kPoint));
      const V even = add_scaled(g[0], kPoint * kPoint, g[2]);
      out[2 * pair()] = add_scaled(even, kPoint, g[1]) * kPlus;
      out[2 * pair() + 1] = add_scaled(even, -kPoint, g[1]) * kMinus;
    });
    if constexpr (kZeros > 0) {
      constexpr auto kScale = static_cast<float>(1 / others_at(0));
      out[kSide - 2] = g[0] * kScale;
    }
    out[kSide - 1] = g[2];
  }

  TW_INLINE static void output(const V (&sums)[kSide], V (&out)[M]) {
    for_constants<kPairs>([&](auto pair) TW_INLINE_LAMBDA {
      const V plus = sums[2 * pair()], minus = sums[2 * pair() + 1];
      const V parts[2] = {plus + minus, plus - minus};
      constexpr int kPair = pair();
      for_constants<M>([&](auto row) TW_INLINE_LAMBDA {
        constexpr double kPower = power(point(kPair), row());
        V& sum = out[row()];
        const V part = parts[row() % 2];
        if (kPair > 0) {
          sum = add_scaled(sum, kPower, part);
        } else if (row() == M - 1) {
          sum = add_scaled(sums[kSide - 1], kPower, part);
        } else if (row() == 0 && kZeros > 0) {
          sum = sums[kSide - 2] + part;
        } else {
          sum = kPower == 1 ? part : part * static_cast<float>(kPower);
        }
      });
    });
  }

 private:
  static constexpr double point(int pair) { return kWinogradPoints<M>[pair]; }
  static constexpr double power(double x, int n) { return n == 0 ? 1 : x * power(x, n - 1); }

  /// N(p).
  static constexpr double others_at(double p) {
    double product = kZeros > 0 && p != 0 ? p : 1;
    for (const double q : kWinogradPoints<M>) {
      product *= (p == q ? 1 : p - q) * (p == -q ? 1 : p + q);
    }
    return product;
  }

  /// The coefficient of x^(2·degree) in the product of (x² − p²) over all pairs but `skipped`.
  static constexpr double coefficient(int skipped, int degree, int pairs = kPairs) {
    if (pairs == 0 || degree < 0) return degree == 0 ? 1 : 0;
    const double without_last = coefficient(skipped, degree, pairs - 1);
    if (pairs - 1 == skipped) return without_last;
    return coefficient(skipped, degree - 1, pairs - 1) - power(point(pairs - 1), 2) * without_last;
  }

  /// The dot product of `d` with that product's coefficients.
  template <int Skipped>
  TW_INLINE static V with_product_of_pairs(const V* d) {
    constexpr int kDegree = Skipped < kPairs ? kPairs - 1 : kPairs;
    V sum = d[2 * kDegree];
    for_constants<kDegree>([&](auto degree) TW_INLINE_LAMBDA {
      constexpr double kCoefficient = coefficient(Skipped, degree());
      sum = add_scaled(sum, kCoefficient, d[2 * degree()]);
    });
    return sum;
  }

  TW_INLINE static V add_scaled(V sum, double scale, V term) {
    if (scale == 1) return sum + term;
    if (scale == -1) return sum - term;
    return scale > 0 ? fma(term, splat(static_cast<float>(scale)), sum)
                     : fma(-term, splat(static_cast<float>(-scale)), sum);
  }
};

}  // namespace tilewright::TW_ISA
