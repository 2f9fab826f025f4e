// The tile multiply for few rows and a B whose columns are contiguous, as in a linear layer.
// Vectors run along K, so B needs no transposition and any number of rows fills the lanes.
#pragma once

#include "simd/shuffle.hpp"
#include "tile/kernels/register_tile.hpp"

namespace tilewright::TW_ISA {

/// The columns in a tile. One row takes more, to have enough sums in flight.
template <int Height>
inline constexpr int kDotWidth = Height == 1 ? 8 : 4;

template <class V>
[[gnu::noinline]] void store_dots(V totals, Rows addend, Rows out, Index row, Range cols,
                                  Index step) {
  using Sum = LaneOf<V>;
  TW_UNROLL for (int lane = 0; lane < kLanesOf<V>; ++lane) {
    const Index col = cols.begin + lane * step;
    if (col >= cols.end) return;
    const V other{addend.data != nullptr ? addend.row<Sum>(row)[col] : Sum{}};
    out.row<Sum>(row)[col] =
        addend.data != nullptr ? wrapping_add(V{totals[lane]}, other)[0] : totals[lane];
  }
}

/// The tile's columns are `col`, `col + col_step`, and so on.
template <class Atom, int Height>
void multiply_dot_tile(const DotProduct& product, Index row, Index col, Index col_step,
                       Prefetch fetch) {
  using Input = typename Atom::Input;
  using Sum = typename Atom::Sum;
  using Words = typename Atom::Words;
  constexpr int kWidth = kDotWidth<Height>;
  constexpr Index kInputBytes = Atom::kDepth * sizeof(Input);
  constexpr int kVectorsPerLine = kCacheLineBytes / kInputBytes;

  // Past the last column the tile repeats it.
  const Input* columns[kWidth];
  TW_UNROLL for (int c = 0; c < kWidth; ++c) {
    columns[c] = static_cast<const Input*>(product.b_columns.data) +
                 lesser(col + c * col_step, product.cols - 1) * product.b_columns.row_stride;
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
  const bool whole = col_step == 1 && col + kWidth <= product.cols;
  const Rows addend = product.addend, out = product.out;
  TW_UNROLL for (int r = 0; r < Height; ++r) {
    TW_UNROLL for (int c = 0; c < kWidth; c += kTogether) {
      Totals totals = reduce_add_each(&sums[r][c]);
      if constexpr (Atom::kOffsetB) totals += static_cast<const Sum*>(product.row_offsets)[row + r];
      const Index first = col + c * col_step;
      if (!whole) {
        store_dots(totals, addend, out, row + r, {first, product.cols}, col_step);
        continue;
      }
      if (addend.data != nullptr) {
        totals = wrapping_add(totals, load_as<Totals>(addend.row<Sum>(row + r) + first));
      }
      store(out.row<Sum>(row + r) + first, totals);
    }
  }
}

template <class Atom>
void multiply_dots(const DotProduct& product) {
  constexpr int kTallest = (kVectorRegisters - 1 - Atom::kTemporaries) / (kDotWidth<2> + 1);
  static constexpr auto kTiles =
      for_sizes<kTallest>([](auto height) { return &multiply_dot_tile<Atom, height()>; });
  constexpr Index kInputBytes = sizeof(typename Atom::Input);
  const Index width = product.rows == 1 ? kDotWidth<1> : kDotWidth<2>;
  const Strips strips = cut_into_strips<kTallest>(product.rows);

  if (strips.count == 1 && product.lead_bytes > 0) {
    // Each column of the tile walks through a band of its own. Those are long sequential streams,
    // which is what keeps the memory busy.
    const Index band = ceil_div(product.cols, width);
    for (Index col = 0; col < band; ++col) {
      kTiles[product.rows](product, 0, col, band, {product.lead_bytes, kCacheLineBytes});
    }
    return;
  }
  // A few columns stay in L1 while the strips pass by them, and share the fetching of the next.
  const Index column_bytes = product.b_columns.row_stride * kInputBytes;
  const Index pace = product.lead_bytes > 0 ? ceil_div(kCacheLineBytes, strips.count) : 0;
  const Index share = product.depth * kInputBytes / kCacheLineBytes * pace;
  for (Index col = 0; col < product.cols; col += width) {
    const Index next = col + width < product.cols ? width * column_bytes
                                                  : product.next_b_bytes - col * column_bytes;
    for (Index strip = 0; strip < strips.count; ++strip) {
      const Index height = strips.height(strip);
      // A strip of one row is twice as wide as the others.
      if (height == 1 && col % kDotWidth<1> != 0) continue;
      kTiles[height](product, strips.first_row(strip), col, 1, {next + strip * share, pace});
    }
  }
}

}  // namespace tilewright::TW_ISA
