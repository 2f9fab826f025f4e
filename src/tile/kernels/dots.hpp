// The tile multiply for few rows and a B whose columns are contiguous, as in a linear layer.
// Vectors run along K, so B needs no transposition and any number of rows fills the lanes.
#pragma once

#include "simd/shuffle.hpp"
#include "tile/kernels/register_tile.hpp"

namespace tilewright::TW_ISA {

/// The columns in a tile. One row takes more, to have enough sums in flight.
template <int Height>
inline constexpr int kDotWidth = Height == 1 ? 8 : 4;

/// Which bytes of each column a tile prefetches: `start` from its own, rising by `pace` a vector.
struct DotPrefetch {
  Index start, pace;
};

template <class Atom, int Height>
void multiply_dot_tile(const DotProduct& product, Index row, Index col, DotPrefetch fetch) {
  using Input = typename Atom::Input;
  using Sum = typename Atom::Sum;
  using Words = typename Atom::Words;
  constexpr int kWidth = kDotWidth<Height>;
  constexpr Index kInputBytes = Atom::kDepth * sizeof(Input);
  constexpr int kVectorsPerLine = kCacheLineBytes / kInputBytes;

  // Past the last column the tile repeats it, into the padding of the sums.
  const Input* columns[kWidth];
  TW_UNROLL for (int c = 0; c < kWidth; ++c) {
    columns[c] = static_cast<const Input*>(product.b_columns.data) +
                 lesser(col + c, product.cols - 1) * product.b_columns.row_stride;
  }
  RowCursor a(product.a.from(row));
  Words sums[Height][kWidth] = {};
  const auto step = [&](Index k, Index count) TW_INLINE_LAMBDA {
    Words words[Height];
    TW_UNROLL for (int r = 0; r < Height; ++r) {
      words[r] = load_strided<Words>(a.row(r), 1, ceil_div(count, Atom::kGroup));
      keep_in_register(words[r]);
    }
    TW_UNROLL for (int c = 0; c < kWidth; ++c) {
      Words b = Atom::for_b(Atom::along(columns[c] + k, 1, count));
      if (Height > 1) keep_in_register(b);
      TW_UNROLL for (int r = 0; r < Height; ++r) {
        sums[r][c] = Atom::multiply_add(sums[r][c], words[r], b);
      }
    }
    a.advance(kVectorBytes);
  };

  const Index depth = product.depth;
  Index k = 0;
  for (; k + kVectorsPerLine * Atom::kDepth <= depth; k += kVectorsPerLine * Atom::kDepth) {
    if (fetch.pace != 0) {
      TW_UNROLL for (int c = 0; c < kWidth; ++c) prefetch(columns[c], fetch.start);
      fetch.start += fetch.pace;
    }
    TW_UNROLL for (int i = 0; i < kVectorsPerLine; ++i) step(k + i * Atom::kDepth, Atom::kDepth);
  }
  for (; k < depth; k += Atom::kDepth) step(k, lesser(depth - k, Atom::kDepth));

  constexpr int kTogether = 16 / sizeof(Sum);
  using Totals = Vec<Sum, kTogether>;
  const Index padded_cols = round_up(product.cols, kLanes<Sum>);
  TW_UNROLL for (int r = 0; r < Height; ++r) {
    TW_UNROLL for (int c = 0; c < kWidth; c += kTogether) {
      if (c >= kLanes<Sum> && col + c >= padded_cols) break;
      Totals totals = reduce_add_each(&sums[r][c]);
      if constexpr (Atom::kOffsetB) totals += static_cast<const Sum*>(product.row_offsets)[row + r];
      if (product.addend.data != nullptr) {
        totals = wrapping_add(totals, load_as<Totals>(product.addend.row<Sum>(row + r) + col + c));
      }
      store(product.out.row<Sum>(row + r) + col + c, totals);
    }
  }
}

/// A few columns stay in L1 while the strips of A pass by them. The strips share the prefetching of
/// the next columns between them, which keeps the memory busy all the time.
template <class Atom>
void multiply_dots(const DotProduct& product) {
  constexpr int kTallest = (kVectorRegisters - 1 - Atom::kTemporaries) / (kDotWidth<2> + 1);
  static constexpr auto kTiles =
      for_sizes<kTallest>([](auto height) { return &multiply_dot_tile<Atom, height()>; });
  constexpr Index kInputBytes = sizeof(typename Atom::Input);
  const Index width = product.rows == 1 ? kDotWidth<1> : kDotWidth<2>;
  const Index column_bytes = product.b_columns.row_stride * kInputBytes;
  const Index strips = ceil_div(product.rows, kTallest), height = product.rows / strips;
  const Index taller = product.rows - height * strips;
  const Index pace = ceil_div(kCacheLineBytes, strips);
  const Index share = product.depth * kInputBytes / strips;

  for (Index col = 0; col < product.cols; col += width) {
    const Index next = col + width < product.cols ? width * column_bytes
                                                  : product.next_b_bytes - col * column_bytes;
    for (Index strip = 0, row = 0; strip < strips; ++strip) {
      const Index rows = height + (strip < taller);
      // A strip of one row is twice as wide as the others, and always the last.
      if (rows == 1 && product.rows > 1 && col % kDotWidth<1> != 0) continue;
      kTiles[rows](product, row, col, {next + strip * share, product.b_is_cold ? pace : 0});
      row += rows;
    }
  }
}

}  // namespace tilewright::TW_ISA
