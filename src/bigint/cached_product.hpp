// The transform product for a shorter operand whose transform fits the cache. It is transformed
// once, and multiplies the longer one piece by piece.
#pragma once

#include <string>

#include "bigint/transform.hpp"

namespace tilewright::bigint {

class CachedProduct {
 public:
  static bool suits(const Machine& machine, const Sizes& sizes, int threads);

  CachedProduct(const Machine& machine, const Sizes& sizes, int threads);

  Index scratch_bytes() const;
  /// `a` may be shorter than planned.
  void run(Limb* product, Number a, Number b, std::byte* scratch) const;
  std::string describe() const;

 private:
  /// The coefficients to compute for a piece of this size.
  Index wanted_for(Index piece_limbs) const;
  void multiply_piece(Limb* product, Number piece, const Number* new_b, Word* scratch) const;

  const NttKernels& kernels_;
  Sizes sizes_;
  int bits_, workers_;
  Index b_length_, size_, pitch_, piece_limbs_;
  const Moduli* moduli_;
};

}  // namespace tilewright::bigint
