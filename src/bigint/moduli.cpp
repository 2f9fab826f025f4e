#include "bigint/moduli.hpp"

#include <atomic>
#include <bit>
#include <cstring>
#include <memory>

namespace tilewright::bigint {
namespace {

constexpr Index kFewestRoots = 512;

std::uint64_t times(std::uint64_t a, std::uint64_t b, std::uint64_t prime) {
  return static_cast<std::uint64_t>(static_cast<DoubleLimb>(a) * b % prime);
}

std::uint64_t power(std::uint64_t base, std::uint64_t exponent, std::uint64_t prime) {
  std::uint64_t result = 1;
  for (; exponent != 0; exponent >>= 1, base = times(base, base, prime)) {
    if ((exponent & 1) != 0) result = times(result, base, prime);
  }
  return result;
}

std::uint64_t inverse_of(std::uint64_t value, std::uint64_t prime) {
  return power(value, prime - 2, prime);
}

/// A root of unity of order 2^kMaxDepth: a power of any number that is no square.
std::uint64_t deepest_root(std::uint64_t prime) {
  std::uint64_t base = 2;
  while (power(base, prime / 2, prime) == 1) ++base;
  return power(base, prime >> kMaxDepth, prime);
}

using Places = std::array<std::array<std::uint64_t, kPrimeCount>, kPrimeCount>;

/// `Recombination::places`, by half the coefficients' width.
constexpr auto kPlaces = [] {
  std::array<Places, kMaxCoefficientBits / 2 + 1> all{};
  for (int half = kMinCoefficientBits / 2; half <= kMaxCoefficientBits / 2; ++half) {
    all[half][0][0] = 1;
    for (int i = 1; i < kPrimeCount; ++i) {
      DoubleLimb carry = 0;
      for (int j = 0; j <= i; ++j, carry >>= half) {
        carry += static_cast<DoubleLimb>(all[half][i - 1][j]) * kPrimes[i - 1];
        all[half][i][j] = static_cast<std::uint64_t>(carry) & ((std::uint64_t{1} << half) - 1);
      }
    }
  }
  return all;
}();

}  // namespace

const Moduli& Moduli::get(const NttKernels& kernels, Index nodes) {
  // Kernels of one encoding share their constants. Taking no lock keeps fork() safe.
  static std::atomic<const Moduli*> kept[2][kMaxDepth];
  const auto count = std::bit_ceil<std::uint64_t>(greater(nodes, kFewestRoots));
  auto& slot = kept[kernels.montgomery ? 1 : 0][std::countr_zero(count)];
  const Moduli* found = slot.load(std::memory_order_acquire);
  if (found != nullptr) return *found;
  std::unique_ptr<const Moduli> made(new Moduli(kernels, static_cast<Index>(count)));
  return slot.compare_exchange_strong(found, made.get()) ? *made.release() : *found;
}

Moduli::Moduli(const NttKernels& kernels, Index nodes) : montgomery_(kernels.montgomery) {
  for (int i = 0; i < kPrimeCount; ++i) {
    const std::uint64_t p = kPrimes[i];
    // (1 + c·2^40)(1 − c·2^40) = 1 modulo 2^80.
    primes_[i] = {.value = p,
                  .inverse = (2 - p) & ((std::uint64_t{1} << 52) - 1),
                  .reciprocal = 1.0 / static_cast<double>(p),
                  .half = encode(p / 2 + 1, i),
                  .piece_weight = encode(std::uint64_t{1} << kPieceBits, i)};
    compute_roots(kernels, i, nodes);
    compute_garner_factors(i);
  }
}

Word Moduli::encode(std::uint64_t value, int prime) const {
  const std::uint64_t p = kPrimes[prime];
  if (montgomery_) return times(value, std::uint64_t{1} << 52, p);
  return std::bit_cast<Word>(
      static_cast<double>(static_cast<Index>(value > p / 2 ? value - p : value)));
}

void Moduli::compute_roots(const NttKernels& kernels, int prime, Index nodes) {
  const std::uint64_t p = kPrimes[prime], deepest = deepest_root(p);
  for (int direction = 0; direction < 2; ++direction) {
    // Bit k contributes a root of order 2^(k + 2).
    std::uint64_t root = direction == 0 ? deepest : inverse_of(deepest, p);
    for (int bit = kMaxDepth - 2; bit >= 0; --bit, root = times(root, root, p)) {
      bit_roots_[direction][prime][bit] = root;
    }
    std::vector<Word>& roots = roots_[direction][prime];
    roots.assign(nodes, encode(1, prime));
    for (int bit = 0; Index{1} << bit < nodes; ++bit) {
      kernels.scale_roots(primes_[prime], roots.data() + (Index{1} << bit), roots.data(),
                          Index{1} << bit, encode(bit_roots_[direction][prime][bit], prime));
    }
  }
}

void Moduli::compute_garner_factors(int prime) {
  const std::uint64_t p = kPrimes[prime];
  std::uint64_t weights[kPrimeCount] = {1};
  for (int j = 0; j < prime; ++j) weights[j + 1] = times(weights[j], kPrimes[j], p);
  const std::uint64_t divisor = inverse_of(weights[prime], p);
  for (int j = 0; j < prime; ++j)
    garner_[prime][j] = encode(p - times(weights[j], divisor, p), prime);
  // The inverse transform leaves a factor of size/4, and Montgomery's product one of 2^-52.
  std::uint64_t scale = times(divisor, std::uint64_t{4} << (montgomery_ ? 52 : 0), p);
  for (auto& scales : scales_) {
    scales[prime] = encode(scale, prime);
    scale = times(scale, p / 2 + 1, p);
  }
}

Tree Moduli::subtree(const NttKernels& kernels, int prime, Index node, Index leaves,
                     Word* storage) const {
  const std::uint64_t p = kPrimes[prime];
  const int depth = std::countr_zero<std::uint64_t>(leaves);
  Word* const tables[2] = {storage, storage + subtree_words(leaves) / 2};
  for (int direction = 0; direction < 2; ++direction) {
    // Node number j of a level has the root of the level's first node times that of node j.
    std::uint64_t firsts[kMaxDepth];
    firsts[depth] = 1;
    for (auto bits = static_cast<std::uint64_t>(node); bits != 0; bits &= bits - 1) {
      const std::uint64_t factor = bit_roots_[direction][prime][std::countr_zero(bits) + depth];
      firsts[depth] = times(firsts[depth], factor, p);
    }
    for (int level = depth; level > 0; --level) {
      firsts[level - 1] = times(firsts[level], firsts[level], p);
    }
    for (int level = 0; level <= depth; ++level) {
      kernels.scale_roots(primes_[prime], tables[direction] + (Index{1} << level),
                          roots_[direction][prime].data(), Index{1} << level,
                          encode(firsts[level], prime));
    }
  }
  return {primes_ + prime, tables[0], tables[1]};
}

Recombination Moduli::recombination(int bits, Index size) const {
  Recombination how;
  how.primes = primes_;
  how.bits = bits;
  std::memcpy(how.factors, garner_, sizeof how.factors);
  std::memcpy(how.places, &kPlaces[bits / 2], sizeof how.places);
  const int depth = std::countr_zero<std::uint64_t>(size);
  for (int i = 0; i < kPrimeCount; ++i) how.factors[i][i] = scales_[depth][i];
  return how;
}

}  // namespace tilewright::bigint
