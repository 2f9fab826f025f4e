// The four primes, why they make the product exact, and their constants in the kernels' encoding.
#pragma once

#include <array>
#include <vector>

#include "bigint/kernels.hpp"

namespace tilewright::bigint {

/// Each prime is c·2^kMaxDepth + 1, so it has the roots for a tree of 2^kMaxDepth coefficients.
inline constexpr int kMaxDepth = 40;
inline constexpr std::array<std::uint64_t, kPrimeCount> kPrimes = {
    (1008ULL << kMaxDepth) + 1, (988ULL << kMaxDepth) + 1, (975ULL << kMaxDepth) + 1,
    (933ULL << kMaxDepth) + 1};

/// The most coefficients of `bits` bits that the shorter operand may have.
///
/// A coefficient of the product is a sum of at most that many products under 2^(2·bits). So it is
/// less than the product of the primes, which exceeds 1008·988·975·933·2^160, and its four residues
/// determine it.
constexpr Index max_terms(int bits) {
  Index terms = 1;
  for (const std::uint64_t prime : kPrimes) terms *= static_cast<Index>(prime >> kMaxDepth);
  const int spare_bits = kPrimeCount * kMaxDepth - 2 * bits;
  return spare_bits >= 0 ? terms << spare_bits : terms >> -spare_bits;
}

/// The widest coefficients, up to `limit` bits, that are exact for a shorter operand of this size.
constexpr int coefficient_bits(Index limbs, int limit = kMaxCoefficientBits) {
  int bits = limit;
  while (ceil_div(limbs * 64, bits) > max_terms(bits)) bits -= 2;
  return bits;
}

class Moduli {
 public:
  /// The constants for these kernels, with the roots of at least `nodes` nodes. They are computed
  /// once for each power of two, and kept.
  static const Moduli& get(const NttKernels& kernels, Index nodes);

  const Prime* primes() const { return primes_; }
  Tree tree(int prime) const {
    return {primes_ + prime, roots_[0][prime].data(), roots_[1][prime].data()};
  }

  /// The tree below `node`, with that node as number 1, down to `leaves` leaves.
  Tree subtree(const NttKernels& kernels, int prime, Index node, Index leaves, Word* storage) const;
  static Index subtree_words(Index leaves) { return 2 * (2 * leaves + kBlockSize); }

  /// For a product through a tree of `size` coefficients.
  Recombination recombination(int bits, Index size) const;

 private:
  Moduli(const NttKernels& kernels, Index nodes);
  Word encode(std::uint64_t value, int prime) const;
  void compute_roots(const NttKernels& kernels, int prime, Index nodes);
  void compute_garner_factors(int prime);

  bool montgomery_;
  Prime primes_[kPrimeCount];
  /// By direction and prime. Node j's root is the product of `bit_roots_` over the bits of j.
  std::vector<Word> roots_[2][kPrimeCount];
  std::uint64_t bit_roots_[2][kPrimeCount][kMaxDepth - 1];
  Word garner_[kPrimeCount][kPrimeCount] = {}, scales_[kMaxDepth + 1][kPrimeCount];
};

}  // namespace tilewright::bigint
