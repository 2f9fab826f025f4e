// The tile multiply for few rows and a B whose columns are contiguous, as in a linear layer.
// Vectors run along K, so B needs no transposition and any number of rows fills the lanes.
#pragma once

#include "simd/shuffle.hpp"
#include "tile/kernels/register_tile.hpp"

namespace tilewright::TW_ISA {

/// The columns in a tile. One row takes more, to have enough sums in flight.
template <int Height>
inline constexpr int kDotWidth = Height == 1 ? 8 : 4;

template <class Atom>
inline constexpr int kTallestDots = (kVectorRegisters - 1 - Atom::kTemporaries) /
                                    (kDotWidth<2> + 1);

/// A run of tiles in one strip. The first has the columns `col`, `col + spacing`, and so on. The
/// next starts right after it if `spacing` is 1, and else one column further.
struct DotRun {
  Index row, col, spacing, tiles;
  Index lead, pace;  ///< Prefetching starts `lead` bytes into each column, and advances by `pace`.
};

template <class V>
[[gnu::noinline]] void scatter_dots(V totals, const DotProduct& product, Index row, Index col,
                                    Index spacing) {
  using Sum = LaneOf<V>;
  const Index count = lesser(kLanesOf<V>, spacing == 1 ? product.cols - col : kLanesOf<V>);
  const Sum* addend = product.addend.data != nullptr ? product.addend.row<Sum>(row) : nullptr;
  for (Index lane = 0; lane < count; ++lane, col += spacing) {
    const V total{totals[lane]};
    product.out.row<Sum>(row)[col] =
        (addend != nullptr ? wrapping_add(total, V{addend[col]}) : total)[0];
  }
}

template <class Atom, int Height>
void multiply_dot_tiles(const DotProduct& product, const DotRun& run) {
  using Input = typename Atom::Input;
  using Sum = typename Atom::Sum;
  using Words = typename Atom::Words;
  constexpr int kWidth = kDotWidth<Height>, kTogether = 16 / sizeof(Sum);
  constexpr int kVectorsPerLine = kCacheLineBytes / (Atom::kDepth * sizeof(Input));
  const Index depth = product.depth, cols = product.cols, stride = product.b_columns.row_stride;
  const Index advance = run.spacing == 1 ? kWidth : 1, pace = run.pace;
  const Rows strip = product.a.from(run.row), out = product.out.from(run.row);
  const Rows addend = product.addend.from(run.row);
  const bool adds = product.addend.data != nullptr;
  const auto* first = static_cast<const Input*>(product.b_columns.data);

  for (Index col = run.col; col < run.col + run.tiles * advance; col += advance) {
    // Past the last column the tile repeats it.
    const Input* columns[kWidth] = {first + col * stride};
    TW_UNROLL for (int c = 1; c < kWidth; ++c) {
      columns[c] = columns[c - 1] + (col + c * run.spacing < cols ? run.spacing * stride : 0);
    }
    RowCursor<Height> a(strip);
    Words sums[Height][kWidth] = {};
    const auto step = [&](Index k, Index count) TW_INLINE_LAMBDA {
      Words words[Height];
      TW_UNROLL for (int r = 0; r < Height; ++r) {
        words[r] = load_strided<Words>(a.row(r), 1, ceil_div(count, Atom::kGroup));
        keep_in_register(words[r]);
      }
      TW_UNROLL for (int c = 0; c < kWidth; ++c) {
        const Words b = Atom::for_b(Atom::along(columns[c] + k, 1, count));
        TW_UNROLL for (int r = 0; r < Height; ++r) {
          sums[r][c] = Atom::multiply_add(sums[r][c], words[r], b);
        }
      }
      a.advance(kVectorBytes);
    };

    Index k = 0;
    for (Index ahead = run.lead; k + kVectorsPerLine * Atom::kDepth <= depth;
         k += kVectorsPerLine * Atom::kDepth, ahead += pace) {
      if (pace != 0) {
        TW_UNROLL for (int c = 0; c < kWidth; ++c) prefetch(columns[c], ahead);
      }
      TW_UNROLL for (int i = 0; i < kVectorsPerLine; ++i) step(k + i * Atom::kDepth, Atom::kDepth);
    }
    for (; k < depth; k += Atom::kDepth) step(k, lesser(depth - k, Atom::kDepth));

    Vec<Sum, kTogether> totals[Height][kWidth / kTogether];
    TW_UNROLL for (int r = 0; r < Height; ++r) {
      TW_UNROLL for (int c = 0; c < kWidth; c += kTogether) {
        auto& total = totals[r][c / kTogether] = reduce_add_each(&sums[r][c]);
        if constexpr (Atom::kOffsetB)
          total += static_cast<const Sum*>(product.row_offsets)[run.row + r];
      }
    }
    const bool side_by_side = run.spacing == 1 && col + kWidth <= cols;
    TW_UNROLL for (int r = 0; r < Height; ++r) {
      TW_UNROLL for (int c = 0; c < kWidth; c += kTogether) {
        auto total = totals[r][c / kTogether];
        if (!side_by_side) {
          scatter_dots(total, product, run.row + r, col + c * run.spacing, run.spacing);
          continue;
        }
        if (adds)
          total = wrapping_add(total, load_as<decltype(total)>(addend.row<Sum>(r) + col + c));
        store(out.row<Sum>(r) + col + c, total);
      }
    }
  }
}

template <class Atom>
void multiply_dots(const DotProduct& product) {
  constexpr int kTallest = kTallestDots<Atom>;
  static constexpr auto kRuns =
      for_sizes<kTallest>([](auto height) { return &multiply_dot_tiles<Atom, height()>; });
  constexpr Index kInputBytes = sizeof(typename Atom::Input);
  // Empirical: columns long enough to hide scattering their sums, and a chunk that stays in L1.
  constexpr Index kLongColumnBytes = 1024, kChunkBytes = 8192, kBytesInL1 = 64 << 10;
  const auto width_of = [](Index height) { return height == 1 ? kDotWidth<1> : kDotWidth<2>; };
  const Strips strips = cut_into_strips<kTallest>(product.rows);
  const Index depth_bytes = product.depth * kInputBytes, cols = product.cols;
  const bool cold = product.lead_bytes > 0;

  Index col = 0;
  if (const Index band = cols / width_of(product.rows);
      strips.count == 1 && (cold || (product.rows == 1 && cols * depth_bytes > kBytesInL1)) &&
      band > 1 && depth_bytes * (product.rows == 1 ? 2 : 1) >= kLongColumnBytes) {
    // Each column of the tile walks through a band of its own. Those are long sequential streams,
    // which L2 and the memory deliver fastest. Beside one row's little work, the CPU's own
    // prefetcher follows them best alone.
    const bool converts = !std::is_same_v<typename Atom::Input, typename Atom::Operand>;
    const Index pace = cold && (product.rows > 1 || converts) ? kCacheLineBytes : 0;
    kRuns[product.rows](product, {0, 0, band, band, product.lead_bytes, pace});
    col = band * width_of(product.rows);
  }
  // A chunk of columns stays in L1 while the strips pass by it, and share the fetching of the next.
  const Index column_bytes = product.b_columns.row_stride * kInputBytes;
  const Index widest = width_of(strips.low_height);
  const Index chunk = strips.count == 1 && !cold
                          ? cols
                          : greater((kChunkBytes / greater(depth_bytes, 1)) & -widest, widest);
  const Index pace = cold ? ceil_div(kCacheLineBytes, strips.count) : 0;
  const Index share = depth_bytes / kCacheLineBytes * pace;
  for (; col < cols; col += chunk) {
    const Index next =
        col + chunk < cols ? chunk * column_bytes : product.next_b_bytes - col * column_bytes;
    for (Index strip = 0; strip < strips.count; ++strip) {
      const Index height = strips.height(strip), count = lesser(chunk, cols - col);
      const Index tiles =
          height == 1 ? ceil_div(count, kDotWidth<1>) : ceil_div(count, kDotWidth<2>);
      kRuns[height](product, {strips.first_row(strip), col, 1, tiles, next + strip * share, pace});
    }
  }
}

}  // namespace tilewright::TW_ISA
