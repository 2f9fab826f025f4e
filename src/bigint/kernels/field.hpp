// Arithmetic modulo a prime p under 2^50, on doubles and on 52-bit integers. The rest of the
// transform is written once over these two types.
//
// Residues are reduced only as far as the next step needs. There are three ranges:
//
//              doubles       integers
//   reduced    |x| ≤ p/2     [0, p)      roots and other constants
//   narrow     |x| < p       [0, 2p)     products, and all through the inverse transform
//   wide       |x| < 4p      [0, 4p)     all through the forward transform
#pragma once

#include "bigint/kernels.hpp"
#include "bigint/kernels/twin.hpp"

namespace tilewright::TW_ISA {

using bigint::Prime;
using bigint::Word;

/// Integers held in doubles. A fused multiply-add recovers what a product's rounding lost, so
/// every result is exact. Only the quotients are estimates, which decide how large a result is:
/// for |a| ≤ A·p and a reduced w, two roundings of 2^-53 give |multiply(a, w)| ≤ (1/2 + A/8)·p.
///
/// Sums grow until they are trimmed. A forward radix-4 step trims one input and takes a bound of
/// A·p to (1.57 + 0.27·A)·p, so values stay under 2.2p, and under 3p within a step. An inverse step
/// multiplies a sum of four narrow values and trims the two results that are sums.
template <class X>
class FloatField : public Access<X> {
 public:
  static constexpr bool kMontgomery = false;
  using Factor = X;

  TW_INLINE explicit FloatField(const Prime& prime)
      : p_(constant(static_cast<double>(static_cast<Index>(prime.value)))),
        reciprocal_(constant(prime.reciprocal)),
        rounder_(constant(opaque(kRounder))) {}

  /// From integers under 2^52.
  template <class Words>
  TW_INLINE static X from_words(Words words) {
    return as<X>(words | as<Word>(0x1p52)) - 0x1p52;
  }

  TW_INLINE Factor factor(X reduced) const { return reduced; }
  TW_INLINE X negate(X reduced) const { return -reduced; }
  TW_INLINE X reduce(X wide) const { return fma(-quotient(wide), p_, wide); }
  TW_INLINE X narrow(X wide) const { return reduce(wide); }
  TW_INLINE X trim(X sum) const { return reduce(sum); }
  /// The representative in [0, p).
  TW_INLINE X digit(X narrow) const { return narrow < 0 ? narrow + p_ : narrow; }

  TW_INLINE X multiply(X wide, Factor w) const {
    const X high = wide * w, q = quotient(high), low = fma(wide, w, -high);
    return fma(-q, p_, high) + low;
  }
  /// Small enough for `add_product`: under 0.57p.
  TW_INLINE X multiply_reduced(X reduced, Factor w) const { return multiply(reduced, w); }

  TW_INLINE void butterfly(X& x, X& y, Factor w) const {
    const X product = multiply(y, w);
    y = x - product;
    x = x + product;
  }
  TW_INLINE void inverse_butterfly(X& x, X& y, Factor w) const {
    const X difference = x - y;
    x = x + y;
    y = multiply(difference, w);
  }

  /// An exact sum of up to four products. `high` starts at a large power of two, which rounds what
  /// is added to a fixed place; `low` collects what that cuts off.
  struct Sum {
    X high, low;
  };
  TW_INLINE static void add_product(Sum& sum, X a, X b) {
    const X high = fma(a, b, sum.high);
    sum.low = sum.low + fma(a, b, sum.high - high);
    sum.high = high;
  }

  /// For a total of at most 2p² in magnitude. The result is narrow.
  TW_INLINE static Sum modular_sum() { return {constant(kSumOffset), constant(-0.0)}; }
  TW_INLINE X residue_of(Sum sum) const {
    const X high = sum.high - constant(kSumOffset);
    return fma(-quotient(high + sum.low), p_, high) + sum.low;
  }

  /// Cuts a sum of up to three products of a digit and a place, under 2^bits, at that bit.
  class Cutter {
   public:
    TW_INLINE explicit Cutter(int bits)
        : start_(constant(0x1p52 * (Index{1} << bits))), bits_(bits) {}
    TW_INLINE static X place(Word value) { return constant(static_cast<Index>(value)); }
    TW_INLINE Sum sum() const { return {start_, constant(-0.0)}; }
    /// Rounding can make the low part negative, so it borrows 2 from the high part, which wraps.
    template <class Words>
    TW_INLINE void cut(Sum sum, Words& high, Words& low) const {
      high = as<Words>(sum.high) - (as<Words>(start_) + 2);
      low = as<Words>(sum.low + kRounder) - (as<Word>(kRounder) - (Word{2} << bits_));
    }
    template <class Words>
    TW_INLINE static Words to_words(X digit) {
      return as<Words>(digit + 0x1p52) ^ as<Word>(0x1p52);
    }

   private:
    X start_;
    int bits_;
  };

 private:
  /// Adding it rounds anything under 2^51 in magnitude to an integer.
  static constexpr double kRounder = 0x1.8p52;
  static constexpr double kSumOffset = 0x1.8p102;

  TW_INLINE static X constant(double value) { return Access<X>::fill(as<Word>(value)); }
  /// GCC would turn subtracting a known constant into adding its negative, in another register.
  TW_INLINE static double opaque(double value) {
    keep_in_register(value);
    return value;
  }
  TW_INLINE X quotient(X value) const { return fma(value, reciprocal_, rounder_) - rounder_; }

  X p_, reciprocal_, rounder_;
};

/// Montgomery's arithmetic with radix 2^52, and Harvey's butterflies, which trim as they go.
/// Constants carry a factor of 2^52, so multiplying by one leaves none behind.
template <class X>
class IntegerField : public Access<X> {
 public:
  static constexpr bool kMontgomery = true;
  struct Factor {
    X value, over_p;
  };

  TW_INLINE explicit IntegerField(const Prime& prime)
      : p_(Access<X>::fill(prime.value)),
        twice_p_(Access<X>::fill(2 * prime.value)),
        inverse_(Access<X>::fill(prime.inverse)) {}

  TW_INLINE static X from_words(X words) { return words; }

  TW_INLINE Factor factor(X reduced) const { return {reduced, add_low52(X{}, reduced, inverse_)}; }
  TW_INLINE X negate(X reduced) const { return p_ - reduced; }
  TW_INLINE X reduce(X wide) const { return digit(narrow(wide)); }
  TW_INLINE X narrow(X wide) const { return min(wide, wide - twice_p_); }
  TW_INLINE X trim(X sum) const { return sum; }
  TW_INLINE X digit(X narrow) const { return min(narrow, narrow - p_); }

  /// The low halves of wide·w and of the multiple of p are equal, and both high halves are under p.
  TW_INLINE X multiply(X wide, Factor w) const {
    const X multiple = add_low52(X{}, wide, w.over_p);
    X product = add_high52(p_, wide, w.value) - add_high52(X{}, multiple, p_);
    // Or GCC repeats the subtraction in every sum that the product enters.
    if constexpr (kHasIfma) keep_in_register(product);
    return product;
  }
  TW_INLINE X multiply_reduced(X reduced, Factor w) const { return digit(multiply(reduced, w)); }

  TW_INLINE void butterfly(X& x, X& y, Factor w) const {
    const X product = multiply(y, w), base = narrow(x);
    y = base + twice_p_ - product;
    x = base + product;
  }
  TW_INLINE void inverse_butterfly(X& x, X& y, Factor w) const {
    const X difference = x + twice_p_ - y;
    x = narrow(x + y);
    y = multiply(difference, w);
  }

  struct Sum {
    X high, low;
  };
  TW_INLINE static void add_product(Sum& sum, X a, X b) {
    sum = {add_high52(sum.high, a, b), add_low52(sum.low, a, b)};
  }

  /// For a total under 2^52·p, such as four products of reduced values. The result is narrow.
  TW_INLINE Sum modular_sum() const { return {p_, X{}}; }
  TW_INLINE X residue_of(Sum sum) const {
    return sum.high + (sum.low >> 52) - add_high52(X{}, add_low52(X{}, sum.low, inverse_), p_);
  }

  /// Places are shifted up so that the multiplier's own cut, at bit 52, falls where it is wanted.
  class Cutter {
   public:
    TW_INLINE explicit Cutter(int bits) : shift_(52 - bits) {}
    TW_INLINE X place(Word value) const { return Access<X>::fill(value << shift_); }
    TW_INLINE static Sum sum() { return {X{}, X{}}; }
    TW_INLINE void cut(Sum sum, X& high, X& low) const {
      high = sum.high;
      low = sum.low >> Access<X>::fill(shift_);
    }
    template <class Words>
    TW_INLINE static Words to_words(X digit) {
      return digit;
    }

   private:
    int shift_;
  };

 private:
  X p_, twice_p_, inverse_;
};

// Without a fused multiply-add the integer field runs on the scalar multiplier.
inline constexpr bool kFloatResidues = kHasFma && !kHasIfma;
inline constexpr int kResidueLanes = kHasFma ? kLanes<Word> : 1;

using Words = WordVec<kResidueLanes>;
using Residues = Vec<std::conditional_t<kFloatResidues, double, Word>, kResidueLanes>;

template <class X = Residues>
using Field = std::conditional_t<kFloatResidues, FloatField<X>, IntegerField<X>>;

}  // namespace tilewright::TW_ISA
