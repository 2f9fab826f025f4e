// The vector kernels of the number-theoretic transform.
//
// A number is a polynomial whose coefficients are runs of its bits. Modulo each prime, the
// transform splits it along a binary tree: node j holds it modulo x^2m − root[j]², and its children
// 2j and 2j + 1 hold it modulo x^m − root[j] and x^m + root[j]. Nothing is ever reordered, and a
// branch that is not wanted is not computed, so a length need not be a power of two.
#pragma once

#include <cstdint>

#include "base/arithmetic.hpp"
#include "simd/dispatch.hpp"

namespace tilewright::bigint {

using Limb = std::uint64_t;
using DoubleLimb = __uint128_t;

/// A residue in the kernels' own encoding. All bits zero is zero in each.
using Word = std::uint64_t;

inline constexpr Index kLineWords = kCacheLineBytes / sizeof(Word);

inline constexpr int kPrimeCount = 4;

/// The tree ends at polynomials of this many coefficients, which are multiplied directly.
inline constexpr Index kLeafSize = 8;

/// This many coefficients fill whole limbs and whole vectors.
inline constexpr Index kBlockSize = 32;

/// The widths, always even, that the kernels can cut coefficients to.
inline constexpr int kMinCoefficientBits = 78, kMaxCoefficientBits = 96;

/// A coefficient is read as two pieces, of which the lower has this many bits.
inline constexpr int kPieceBits = 48;

struct Prime {
  std::uint64_t value;    ///< Under 2^50.
  std::uint64_t inverse;  ///< Modulo 2^52.
  double reciprocal;
  Word half, piece_weight;  ///< 1/2 and 2^kPieceBits.
};

/// A tree's roots and their inverses, by node.
struct Tree {
  const Prime* prime;
  const Word* roots;
  const Word* inverse_roots;
};

/// A number to be cut into coefficients. All bits past its limbs count as zero.
struct Operand {
  const Limb* limbs;
  Index size;
  int bits;
};

/// `rows` runs of `width` coefficients, whole blocks. Run r starts at coefficient first + r·step.
struct Runs {
  Index first, width, rows = 1, step = 0;
};

/// Garner's algorithm finds a coefficient as Σ digit[i]·p[0]···p[i−1], where
/// digit[i] = residue[i]·factors[i][i] + Σ digit[j]·factors[i][j] over j < i, modulo p[i].
struct Recombination {
  const Prime* primes;
  int bits;
  Word factors[kPrimeCount][kPrimeCount];
  /// p[0]···p[i−1] in base 2^(bits/2). It has at most i + 1 places.
  std::uint64_t places[kPrimeCount][kPrimeCount];
};

struct NttKernels {
  /// Whether a word is the integer x·2^52 mod p. If not, it is a double between −p/2 and p/2.
  bool montgomery;
  /// The fewest coefficients that `multiply_leaves` works on.
  Index granule;
  /// About what one coefficient costs in one level of one transform. Empirical.
  double nanoseconds_per_step;
  /// The size of two operands from which a transform beats Karatsuba's method. Empirical.
  Index least_limbs;

  /// `out[i]` = `roots[i]`·`factor`. It rounds `count` up to whole vectors.
  void (*scale_roots)(const Prime& prime, Word* out, const Word* roots, Index count, Word factor);

  /// Writes the runs back to back, modulo each of `count` primes, `pitch` words apart.
  void (*split)(const Operand& operand, const Runs& runs, const Prime* primes, int count, Word* out,
                Index pitch);

  /// Descends from `node`, which has `size` words, to nodes of `stop` words. Both are powers of
  /// two. The input is `filled` words followed by implied zeros; `wanted` words are computed.
  void (*forward)(const Tree& tree, Index node, Word* data, Index size, Index filled, Index wanted,
                  Index stop);

  /// The reverse, times size/stop, for a polynomial that has at most `known` coefficients.
  void (*inverse)(const Tree& tree, Index node, Word* data, Index size, Index known, Index stop);

  /// Multiplies the leaves in `count` words of `a` by those of `b`, starting at leaf `node`. The
  /// result is doubled, and divided by 2^52 for Montgomery words.
  void (*multiply_leaves)(const Tree& tree, Index node, Word* a, const Word* b, Index count);

  /// Adds up `count` coefficients, whole blocks, whose residues lie `pitch` words apart, and writes
  /// the lowest `size` limbs of the sum. If those are all that the coefficients span, returns what
  /// lies above them.
  DoubleLimb (*recombine)(const Recombination& how, const Word* residues, Index pitch, Index count,
                          Limb* out, Index size);

  /// Copies `rows` rows of `width` words, whole blocks.
  void (*copy_rows)(Word* out, Index out_pitch, const Word* in, Index in_pitch, Index rows,
                    Index width);
};

}  // namespace tilewright::bigint

namespace tilewright {
TW_DECLARE_KERNELS(const bigint::NttKernels& ntt_kernels());
}
