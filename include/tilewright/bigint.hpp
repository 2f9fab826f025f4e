// Exact products of natural numbers of any size. See docs/bigint.md.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "tilewright/runtime.hpp"

namespace tilewright::bigint {

/// A number is an array of limbs, lowest first, as in GMP. Its top limbs may be zero.
using Limb = std::uint64_t;

/// The largest product: 70 terabits.
inline constexpr Index kMaxProductLimbs = Index{1} << 40;

/// Writes all a_size + b_size limbs of a·b and returns the highest, like GMP's `mpn_mul`. Either
/// size may be the larger, or zero. The product must not overlap an operand.
TW_API Limb multiply(Limb* product, const Limb* a, Index a_size, const Limb* b, Index b_size);

/// Writes the 2·size limbs of a², like `mpn_sqr`. `multiply` does the same for equal arguments.
TW_API void square(Limb* product, const Limb* a, Index size);

/// A product prepared for two sizes and for the threads that are available now. It is immutable,
/// cheap to copy, and any number of threads may run it at once.
class TW_API Plan {
 public:
  Plan(Index a_size, Index b_size);
  /// A plan whose `run` takes one operand twice.
  static Plan for_square(Index size);

  void run(Limb* product, const Limb* a, const Limb* b, Workspace workspace = {}) const;
  Index workspace_bytes() const noexcept;
  /// The algorithm and its parameters.
  std::string describe() const;

 private:
  struct Impl;
  Plan(Index a_size, Index b_size, bool square);
  std::shared_ptr<const Impl> impl_;
};

}  // namespace tilewright::bigint
