// Index arithmetic that kernels may share with the rest of the library.
#pragma once

#include "tilewright/dtype.hpp"

// Code that several instruction sets compile must leave no symbol for the linker to merge.
#define TW_INLINE [[gnu::always_inline]] inline

namespace tilewright {

inline constexpr Index kCacheLineBytes = 64;

TW_INLINE constexpr Index ceil_div(Index value, Index step) { return (value + step - 1) / step; }
TW_INLINE constexpr Index round_up(Index value, Index step) { return ceil_div(value, step) * step; }
TW_INLINE constexpr Index round_down(Index value, Index step) { return value / step * step; }
TW_INLINE constexpr Index lesser(Index a, Index b) { return a < b ? a : b; }
TW_INLINE constexpr Index greater(Index a, Index b) { return a > b ? a : b; }

/// The block size, a multiple of `step`, that cuts `total` into the fewest nearly equal blocks of
/// at most about `limit`. It avoids a thin last block.
TW_INLINE constexpr Index even_block(Index total, Index limit, Index step) {
  if (total <= limit) return round_up(greater(total, 1), step);
  return round_up(ceil_div(total, ceil_div(total, limit)), step);
}

/// [begin, end).
struct Range {
  Index begin = 0, end = 0;
  TW_INLINE constexpr Index size() const { return end - begin; }
  TW_INLINE constexpr bool empty() const { return end <= begin; }
};

/// Part `part` of `total` cut into `parts` nearly equal ranges that start at multiples of `step`.
TW_INLINE constexpr Range split_range(Index total, Index parts, Index part, Index step = 1) {
  if (parts == 1) return {0, total};
  const Index steps = ceil_div(total, step), each = steps / parts, extra = steps % parts;
  const Index begin = part * each + lesser(part, extra);
  return {lesser(begin * step, total), lesser((begin + each + (part < extra)) * step, total)};
}

}  // namespace tilewright
