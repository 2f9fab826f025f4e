// Products of small numbers: schoolbook, and Karatsuba's method above it.
#pragma once

#include <array>

#include "bigint/limbs.hpp"

namespace tilewright::bigint {

/// The sizes from which Karatsuba's method is faster. Empirical.
inline constexpr Index kKaratsubaLimbs = 20, kKaratsubaSquareLimbs = 48;

/// Unrolled products with a number of up to this many limbs, by that size less one. They return
/// the highest limb. A strip's `size` is at least its height.
inline constexpr int kMaxStripHeight = 8, kMaxSquareBlock = 12;
using Strip = Limb (*)(Limb* product, const Limb* a, Index size, const Limb* b);
using SquareBlock = Limb (*)(Limb* product, const Limb* a);
extern const std::array<Strip, kMaxStripHeight> kFirstStrips;
extern const std::array<SquareBlock, kMaxSquareBlock> kSquareBlocks;

/// For a.size ≥ b.size ≥ 1.
void schoolbook_multiply(Limb* product, Number a, Number b);

/// For sizes under kKaratsubaSquareLimbs.
void schoolbook_square(Limb* product, Number a);

/// The scratch that `karatsuba` needs if the shorter operand has `size` limbs.
constexpr Index karatsuba_scratch_limbs(Index size) { return 4 * size + 64; }

/// For a.size ≥ b.size ≥ 1. It squares if they are the same.
void karatsuba(Limb* product, Number a, Number b, Limb* scratch);

}  // namespace tilewright::bigint
