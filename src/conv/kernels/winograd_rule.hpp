// F(m,3) in one dimension, derived at compile time from its interpolation points.
//
// The m + 2 points are infinity, then 0 if m is even, then pairs ±p. For a finite point p, let
// N(x) be the product of (x − q) over the other finite points q. The input's row holds the
// coefficients of N, the filter's row is (1, p, p²)/N(p), and the output's column is (1, p, p², …).
// The rows of a pair differ only in the sign of their odd part, so each part is computed once.
//
// Leaving out the last pair gives F(m−2,3), whose filter rows differ only by a factor. Moving that
// factor to the output's columns lets a short tile at an image's edge use the same transformed
// filters, and skip the products of the points that it leaves out.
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
inline constexpr double kWinogradPoints<5>[] = {0.875, 0.25, 1.75};
template <>
inline constexpr double kWinogradPoints<6>[] = {1, 0.5, 2};
template <>
inline constexpr double kWinogradPoints<8>[] = {0.75, 1.375, 0.3125, 3};

template <int Count, class Body>
TW_INLINE void for_constants(const Body& body) {
  [&]<int... I>(std::integer_sequence<int, I...>) TW_INLINE_LAMBDA {
    (body(std::integral_constant<int, I>()), ...);
  }
  (std::make_integer_sequence<int, Count>());
}

/// F(`Size`,3) on the first points of F(`M`,3), and with its filters.
template <int M, int Size = M>
class WinogradRule {
  using V = Vec<float>;
  static constexpr int kPairs = (Size + 1) / 2, kZeros = M % 2 == 0 ? 1 : 0,
                       kFirstPair = 1 + kZeros;

 public:
  static constexpr int kSize = Size, kSide = Size + 2;

  /// From `kSide` values to as many.
  TW_INLINE static void input(const V* d, V* out) {
    out[0] = with_product_of_pairs<kPairs>(d + kZeros);
    if constexpr (kZeros > 0) out[1] = with_product_of_pairs<kPairs>(d);
    for_constants<kPairs>([&](auto pair) TW_INLINE_LAMBDA {
      constexpr double kPoint = point(pair());
      const V lower = with_product_of_pairs<pair()>(d + kZeros);
      const V upper = with_product_of_pairs<pair()>(d + kZeros + 1);
      out[kFirstPair + 2 * pair()] = add_scaled(upper, kPoint, lower);
      out[kFirstPair + 2 * pair() + 1] = add_scaled(upper, -kPoint, lower);
    });
  }

  /// From three taps to `kSide` values.
  TW_INLINE static void filter(const V* g, V* out) {
    static_assert(Size == M);
    out[0] = g[2];
    if constexpr (kZeros > 0) {
      constexpr double kScale = 1 / others_at(0);
      out[1] = scaled(kScale, g[0]);
    }
    for_constants<kPairs>([&](auto pair) TW_INLINE_LAMBDA {
      constexpr double kPoint = point(pair());
      constexpr double kPlus = 1 / others_at(kPoint), kMinus = 1 / others_at(-kPoint);
      const V even = add_scaled(g[0], kPoint * kPoint, g[2]);
      out[kFirstPair + 2 * pair()] = scaled(kPlus, add_scaled(even, kPoint, g[1]));
      out[kFirstPair + 2 * pair() + 1] = scaled(kMinus, add_scaled(even, -kPoint, g[1]));
    });
  }

  /// From `kSide` sums to `kSize` outputs.
  TW_INLINE static void output(const V* sums, V* out) {
    for_constants<kPairs>([&](auto pair) TW_INLINE_LAMBDA {
      constexpr int kPair = pair();
      const V plus = sums[kFirstPair + 2 * kPair], minus = sums[kFirstPair + 2 * kPair + 1];
      const V parts[2] = {plus + minus, plus - minus};
      for_constants<Size>([&](auto row) TW_INLINE_LAMBDA {
        constexpr double kScale = power(point(kPair), row()) * left_out_at(point(kPair));
        const V part = parts[row() % 2];
        out[row()] = kPair > 0           ? add_scaled(out[row()], kScale, part)
                     : row() == Size - 1 ? add_scaled(sums[0], kScale, part)
                                         : scaled(kScale, part);
      });
    });
    if constexpr (kZeros > 0) {
      constexpr double kScale = left_out_at(0);
      out[0] = add_scaled(out[0], kScale, sums[1]);
    }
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

  /// The factors of N(p) that belong to the pairs left out.
  static constexpr double left_out_at(double p, int pair = kPairs) {
    return pair == (M + 1) / 2 ? 1 : (p * p - power(point(pair), 2)) * left_out_at(p, pair + 1);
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

  TW_INLINE static V scaled(double scale, V term) {
    return scale == 1 ? term : term * static_cast<float>(scale);
  }

  TW_INLINE static V add_scaled(V sum, double scale, V term) {
    if (scale == 1) return sum + term;
    if (scale == -1) return sum - term;
    return scale > 0 ? fma(term, splat(static_cast<float>(scale)), sum)
                     : subtract_product(sum, term, splat(static_cast<float>(-scale)));
  }
};

/// Calls `use(rule)` with the rule of F(`M`,3) for `size` outputs, which is `M` less an even
/// number.
template <int M, int Size = M, class Use>
TW_INLINE void with_rule(Index size, const Use& use) {
  if constexpr (Size > 2) {
    if (size < Size) return with_rule<M, Size - 2>(size, use);
  }
  use(WinogradRule<M, Size>());
}

}  // namespace tilewright::TW_ISA
