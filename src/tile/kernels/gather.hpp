// The two loops that move a matrix between memory layouts: vector by vector, or through a
// transposition in registers. Callers supply how a vector is read and written.
#pragma once

#include "simd/shuffle.hpp"

namespace tilewright::TW_ISA {

/// The last line or vector of a matrix may be partial, and needs the slower, guarded accesses.
struct Extent {
  Index whole, all;
};

TW_INLINE constexpr Extent extent_of(Index count, Index unit) {
  return {count / unit, ceil_div(count, unit)};
}

using Inside = std::true_type;
using AtEdge = std::false_type;

/// `write(line, v, read(line, v, place), place)` for each vector v of each line.
template <class Read, class Write>
TW_INLINE void copy_vectors(Extent lines, Extent vectors, const Read& read, const Write& write) {
  for (Index line = 0; line < lines.all; ++line) {
    const Index whole = line < lines.whole ? vectors.whole : 0;
    Index v = 0;
    for (; v < whole; ++v) write(line, v, read(line, v, Inside()), Inside());
    for (; v < vectors.all; ++v) write(line, v, read(line, v, AtEdge()), AtEdge());
  }
}

/// The same, transposed: lane i of the source's lines becomes line i of the target, which has
/// `target_lines`. Missing source lines read as zeros.
template <class V, class Read, class Write>
TW_INLINE void transpose_vectors(Extent lines, Extent vectors, Index target_lines, const Read& read,
                                 const Write& write) {
  constexpr int kSide = kLanesOf<V>;
  for (Index line = 0; line < lines.all; line += kSide) {
    const Index whole = line + kSide <= lines.whole ? vectors.whole : 0;
    Index v = 0;
    for (; v < whole; ++v) {
      V square[kSide];
      TW_UNROLL for (int i = 0; i < kSide; ++i) square[i] = read(line + i, v, Inside());
      transpose(square);
      TW_UNROLL for (int i = 0; i < kSide; ++i) {
        write(v * kSide + i, line / kSide, square[i], Inside());
      }
    }
    for (; v < vectors.all; ++v) {
      V square[kSide];
      for (int i = 0; i < kSide; ++i) {
        square[i] = line + i < lines.all ? read(line + i, v, AtEdge()) : V{};
      }
      transpose(square);
      for (int i = 0; i < lesser(kSide, target_lines - v * kSide); ++i) {
        write(v * kSide + i, line / kSide, square[i], AtEdge());
      }
    }
  }
}

}  // namespace tilewright::TW_ISA
