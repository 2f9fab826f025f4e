// The schoolbook product, column by column. A column's sum stays in three registers, so each limb
// product costs one multiplication and three additions, and no carry chain runs through memory.
#include "bigint/schoolbook.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace tilewright::bigint {
namespace {

#define TW_UNROLL_STRIP _Pragma("GCC unroll 32")

/// out = a·b, plus the `size` limbs that it holds if `kAccumulate`. For size ≥ kHeight.
template <int kHeight, bool kAccumulate>
Limb multiply_strip(Limb* out, const Limb* a, Index size, const Limb* b) {
  TripleWord sum;
  const auto column = [&](Index k, int first, int last) __attribute__((always_inline)) {
    if (kAccumulate && first == 0) sum.add(out[k], 0);
    TW_UNROLL_STRIP for (int j = first; j <= last; ++j) sum.add_product(b[j], a[k - j]);
    out[k] = sum.shift_out();
  };
  TW_UNROLL_STRIP for (int k = 0; k < kHeight - 1; ++k) column(k, 0, k);
  for (Index k = kHeight - 1; k < size; ++k) column(k, 0, kHeight - 1);
  TW_UNROLL_STRIP for (int k = 0; k < kHeight - 1; ++k) column(size + k, k + 1, kHeight - 1);
  return out[size + kHeight - 1] = sum.low;
}

/// A column of one product needs only two words.
template <>
Limb multiply_strip<1, false>(Limb* out, const Limb* a, Index size, const Limb* b) {
  const Limb factor = b[0];
  Limb carry = 0;
#pragma GCC unroll 4
  for (Index k = 0; k < size; ++k) out[k] = multiply_with_carry(a[k], factor, carry);
  return out[size] = carry;
}

template <int kSize>
Limb square_block(Limb* out, const Limb* a) {
  TripleWord sum;
  TW_UNROLL_STRIP for (int k = 0; k < 2 * kSize - 1; ++k) {
    const int first = k < kSize ? 0 : k - kSize + 1;
    if (2 * first < k) {
      TripleWord twice;
      TW_UNROLL_STRIP for (int j = first; 2 * j < k; ++j) twice.add_product(a[j], a[k - j]);
      sum.add(twice.low, twice.middle);
      sum.add(twice.low, twice.middle);
      sum.high += 2 * twice.high;
    }
    if (k % 2 == 0) sum.add_product(a[k / 2], a[k / 2]);
    out[k] = sum.shift_out();
  }
  return out[2 * kSize - 1] = sum.low;
}

constexpr auto kNextStrip = multiply_strip<kMaxStripHeight, true>;

/// The first strip takes the remainder, so that all the others are full.
Index first_height(Index size) { return ((size - 1) & (kMaxStripHeight - 1)) + 1; }

}  // namespace

constinit const std::array<Strip, kMaxStripHeight> kFirstStrips =
    []<int... I>(std::integer_sequence<int, I...>) {
  return std::array{multiply_strip<I + 1, false>...};
}
(std::make_integer_sequence<int, kMaxStripHeight>());
constinit const std::array<SquareBlock, kMaxSquareBlock> kSquareBlocks =
    []<int... I>(std::integer_sequence<int, I...>) {
  return std::array{square_block<I + 1>...};
}
(std::make_integer_sequence<int, kMaxSquareBlock>());

void schoolbook_multiply(Limb* product, Number a, Number b) {
  Index done = first_height(b.size);
  kFirstStrips[done - 1](product, a.limbs, a.size, b.limbs);
  for (; done < b.size; done += kMaxStripHeight) {
    kNextStrip(product + done, a.limbs, a.size, b.limbs + done);
  }
}

/// The squares of the blocks, plus twice each block's product with all that lies above it.
void schoolbook_square(Limb* product, Number a) {
  if (a.size <= kMaxSquareBlock)
    return static_cast<void>(kSquareBlocks[a.size - 1](product, a.limbs));
  Limb cross[2 * kKaratsubaSquareLimbs];
  const Index first = first_height(a.size), cross_size = 2 * a.size - kMaxStripHeight - first;
  kSquareBlocks[first - 1](product, a.limbs);
  kFirstStrips[first - 1](cross, a.limbs + first, a.size - first, a.limbs);
  for (Index i = first; i < a.size; i += kMaxStripHeight) {
    square_block<kMaxStripHeight>(product + 2 * i, a.limbs + i);
    const Index above = i + kMaxStripHeight;
    if (above == a.size) break;
    kNextStrip(cross + i + above - first, a.limbs + above, a.size - above, a.limbs + i);
  }
  cross[cross_size] = add(cross, cross, cross, cross_size) ? 1 : 0;
  add_to(product + first, 2 * a.size - first, {cross, cross_size + 1});
}

}  // namespace tilewright::bigint
