// Sums and differences of natural numbers, stored lowest limb first.
#pragma once

#include <algorithm>

#include "bigint/kernels.hpp"
#include "simd/carry.hpp"

namespace tilewright::bigint {

inline constexpr Index kLimbBits = 64, kLimbBytes = sizeof(Limb);

struct Number {
  const Limb* limbs;
  Index size;

  Number part(Index first, Index count) const {
    return {limbs + first, lesser(count, size - first)};
  }
  friend bool operator==(const Number&, const Number&) = default;
};

inline bool add(Limb* out, const Limb* a, const Limb* b, Index size) {
  return carry_chain<false>(out, a, b, size);
}

inline bool subtract(Limb* out, const Limb* a, const Limb* b, Index size) {
  return carry_chain<true>(out, a, b, size);
}

/// Adds in place, as far as the carry reaches, and returns what is left of it above `size` limbs.
inline DoubleLimb add_carry(Limb* limbs, Index size, DoubleLimb carry) {
  for (Index i = 0; i < size && carry != 0; ++i) {
    carry = (carry >> kLimbBits) + __builtin_add_overflow(limbs[i], Limb(carry), &limbs[i]);
  }
  return carry;
}

/// Adds `term` to a number of `size` limbs, in which the sum fits.
inline void add_to(Limb* limbs, Index size, Number term) {
  const bool carry = add(limbs, limbs, term.limbs, term.size);
  add_carry(limbs + term.size, size - term.size, carry ? 1 : 0);
}

/// Multiplies `a` by a number of `other_size` limbs, with `multiply(out, piece)` for each piece of
/// `a`. `overlap` holds `other_size` limbs.
template <class Multiply>
void multiply_in_pieces(Limb* product, Number a, Index piece_size, Index other_size, Limb* overlap,
                        const Multiply& multiply) {
  multiply(product, a.part(0, piece_size));
  for (Index first = piece_size; first < a.size; first += piece_size) {
    const Number piece = a.part(first, piece_size);
    std::copy_n(product + first, other_size, overlap);
    multiply(product + first, piece);
    add_to(product + first, piece.size + other_size, {overlap, other_size});
  }
}

}  // namespace tilewright::bigint
