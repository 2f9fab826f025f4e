#include <algorithm>

#include "bigint/schoolbook.hpp"

namespace tilewright::bigint {
namespace {

/// out = |low − high| in low.size limbs, for low.size ≥ high.size. Returns whether high is larger.
bool distance(Limb* out, Number low, Number high) {
  Index top = low.size;
  while (top > high.size && low.limbs[top - 1] == 0) out[--top] = 0;
  if (top == high.size) {
    while (top > 0 && low.limbs[top - 1] == high.limbs[top - 1]) out[--top] = 0;
    const bool negative = top > 0 && low.limbs[top - 1] < high.limbs[top - 1];
    if (negative) std::swap(low, high);
    subtract(out, low.limbs, high.limbs, top);
    return negative;
  }
  bool borrow = subtract(out, low.limbs, high.limbs, high.size);
  for (Index i = high.size; i < top; ++i) {
    borrow = __builtin_sub_overflow(low.limbs[i], borrow ? 1 : 0, &out[i]);
  }
  return false;
}

/// With z0 = a0·b0 and z2 = a1·b1, the middle term is z0 + z2 − (a0 − a1)(b0 − b1).
void multiply_halves(Limb* product, Number a, Number b, Limb* scratch) {
  const Index half = ceil_div(a.size, 2), size = a.size + b.size;
  const Number a0 = a.part(0, half), a1 = a.part(half, half);
  const Number b0 = b.part(0, half), b1 = b.part(half, half);
  Limb* const middle = scratch;
  scratch += 2 * half;

  const bool square = a == b, a_negative = distance(product, a0, a1);
  const bool negative = !square && a_negative != distance(product + half, b0, b1);
  karatsuba(middle, {product, half}, {square ? product : product + half, half}, scratch);
  karatsuba(product, a0, b0, scratch);
  karatsuba(product + 2 * half, a1, b1, scratch);

  // The upper half of z0 plus the lower half of z2 occurs in both middle quarters.
  Limb *const q1 = product + half, *const q2 = q1 + half, *const q3 = q2 + half;
  const Index q3_size = size - 3 * half;
  const Limb shared = add(q2, q1, q2, half) ? 1 : 0;
  const Limb into_q2 = shared + (add(q1, q2, product, half) ? 1 : 0);
  Limb into_q3 = shared + add_carry(q2 + q3_size, half - q3_size, add(q2, q2, q3, q3_size) ? 1 : 0);
  into_q3 += add_carry(q2, half, into_q2);
  if (negative) {
    into_q3 += add(q1, q1, middle, 2 * half) ? 1 : 0;
  } else if (subtract(q1, q1, middle, 2 * half) && into_q3-- == 0) {
    for (Index i = 0; i < q3_size && q3[i]-- == 0; ++i) continue;
    return;
  }
  add_carry(q3, q3_size, into_q3);
}

}  // namespace

void karatsuba(Limb* product, Number a, Number b, Limb* scratch) {
  if (a == b && a.size < kKaratsubaSquareLimbs) return schoolbook_square(product, a);
  if (b.size < kKaratsubaLimbs) return schoolbook_multiply(product, a, b);
  if (b.size > ceil_div(a.size, 2)) return multiply_halves(product, a, b, scratch);
  multiply_in_pieces(product, a, b.size, b.size, scratch,
                     [&](Limb* out, Number piece) { karatsuba(out, b, piece, scratch + b.size); });
}

}  // namespace tilewright::bigint
