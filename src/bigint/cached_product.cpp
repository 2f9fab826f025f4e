#include "bigint/cached_product.hpp"

#include "base/errors.hpp"
#include "parallel/parallel.hpp"

namespace tilewright::bigint {
namespace {

/// A piece's transform is at least this many times as long as the shorter operand. A longer one
/// wastes less on the overlap but has more levels. Empirical, and the optimum is flat.
constexpr Index kPieceRatio = 6, kLeastPieceRatio = 3;

/// The ragged edge of a truncated transform is slow, so lengths go in steps of a power of two over
/// this.
constexpr Index kLengthSteps = 128;

/// Keeps the primes' arrays from mapping to the same cache sets.
constexpr Index kPadding = 72;

/// The shared cache serves nearly as well, and saves the four-step form's copies. But threads can
/// only take a prime each here, so other counts of them turn to that form early. Empirical.
Index largest_size(const Machine& machine, int threads) {
  return kPrimeCount % threads == 0 ? 8 * machine.cache_words : machine.cache_words / 2;
}

}  // namespace

bool CachedProduct::suits(const Machine& machine, const Sizes& sizes, int threads) {
  const int bits = coefficient_bits(sizes.b, machine.max_bits);
  const Index b = coefficients_in(sizes.b, bits);
  return lesser(coefficients_in(sizes.a, bits) + b - 1, kLeastPieceRatio * b) <=
         largest_size(machine, threads);
}

CachedProduct::CachedProduct(const Machine& machine, const Sizes& sizes, int threads)
    : kernels_(*machine.kernels),
      sizes_(sizes),
      bits_(coefficient_bits(sizes.b, machine.max_bits)),
      b_length_(coefficients_in(sizes.b, bits_)) {
  const Index length = coefficients_in(sizes.a, bits_) + b_length_ - 1;
  const Index worthwhile = lesser(length, greater(kPieceRatio * b_length_, 16 * kernels_.granule));
  size_ =
      std::clamp(power_of_two_from(worthwhile), kernels_.granule, largest_size(machine, threads));
  pitch_ = size_ + kPadding;
  piece_limbs_ = lesser(sizes.a, (size_ - b_length_ + 1) * bits_ / kLimbBits);
  workers_ = static_cast<int>(
      lesser(lesser(threads, kPrimeCount),
             workers_for(transform_nanoseconds(kernels_, lesser(length, size_)) / kPrimeCount)));
  moduli_ = &Moduli::get(kernels_, size_ / kLeafSize);
}

Index CachedProduct::scratch_bytes() const {
  const Index overlap = piece_limbs_ < sizes_.a ? sizes_.b : 0;
  return ((sizes_.square ? 1 : 2) * kPrimeCount * pitch_ + overlap) * kLimbBytes;
}

Index CachedProduct::wanted_for(Index piece_limbs) const {
  const Index length = coefficients_in(piece_limbs, bits_) + b_length_ - 1;
  const Index step = greater(kernels_.granule, power_of_two_from(length) / kLengthSteps);
  return (length + step - 1) & -step;
}

void CachedProduct::run(Limb* product, Number a, Number b, std::byte* scratch) const {
  Word* const words = reinterpret_cast<Word*>(scratch);
  // The first piece is the longest, so the transform of b that it needs serves all the others.
  multiply_in_pieces(product, a, piece_limbs_, b.size,
                     words + (sizes_.square ? 1 : 2) * kPrimeCount * pitch_,
                     [&](Limb* out, Number piece) {
                       const bool first = out == product && !sizes_.square;
                       multiply_piece(out, piece, first ? &b : nullptr, words);
                     });
}

void CachedProduct::multiply_piece(Limb* product, Number piece, const Number* new_b,
                                   Word* scratch) const {
  const Index a_length = coefficients_in(piece.size, bits_), wanted = wanted_for(piece.size);
  const Index size = power_of_two_from(wanted);
  const Index a_filled = round_up(a_length, kBlockSize), b_filled = round_up(b_length_, kBlockSize);
  Word* const b_words = sizes_.square ? scratch : scratch + kPrimeCount * pitch_;

  const auto multiply_modulo = [&](Range primes) {
    const auto split = [&](Number number, Index filled, Word* out) {
      kernels_.split({number.limbs, number.size, bits_}, {0, filled},
                     moduli_->primes() + primes.begin, static_cast<int>(primes.size()),
                     out + primes.begin * pitch_, pitch_);
    };
    split(piece, a_filled, scratch);
    if (new_b != nullptr) split(*new_b, b_filled, b_words);
    for (Index prime = primes.begin; prime < primes.end; ++prime) {
      const Tree tree = moduli_->tree(static_cast<int>(prime));
      Word *const a = scratch + prime * pitch_, *const b = b_words + prime * pitch_;
      if (new_b != nullptr) kernels_.forward(tree, 0, b, size, b_filled, wanted, kLeafSize);
      kernels_.forward(tree, 0, a, size, a_filled, wanted, kLeafSize);
      kernels_.multiply_leaves(tree, 0, a, b, wanted);
      kernels_.inverse(tree, 0, a, size, wanted, kLeafSize);
    }
  };
  parallel_for(workers_, workers_,
               [&](Index part, int) { multiply_modulo(split_range(kPrimeCount, workers_, part)); });

  const Index length = a_length + b_length_ - 1;
  const Index width = round_up(workers_ == 1 ? length : ceil_div(length, workers_), kBlockSize);
  DoubleLimb spills[kPrimeCount];
  recombine_rows(kernels_, moduli_->recombination(bits_, size), {scratch, pitch_, width, width},
                 length, product, piece.size + sizes_.b, spills, workers_);
}

std::string CachedProduct::describe() const {
  const Index pieces = ceil_div(sizes_.a, piece_limbs_);
  return concat("transform of ", wanted_for(piece_limbs_), " coefficients of ", bits_, " bits",
                pieces > 1 ? concat(", in ", pieces, " pieces") : "");
}

}  // namespace tilewright::bigint
