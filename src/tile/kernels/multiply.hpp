// The tile multiply on prepared operands.
#pragma once

#include "simd/shuffle.hpp"
#include "tile/kernels/register_tile.hpp"

namespace tilewright::TW_ISA {

template <int Height, int Width>
TW_INLINE void prefetch_tile(Rows rows) {
  TW_UNROLL for (int r = 0; r < Height; ++r) {
    TW_UNROLL for (int line = 0; line < Width * kVectorBytes; line += kCacheLineBytes) {
      prefetch(rows.data, r * rows.stride + line);
    }
  }
}

/// Each strip of A stays in L1 while the panels of B pass by it. Without `Cold` it leaves out all
/// prefetching, whose bookkeeping shows in short products.
template <class Mac, int Height, int Width, bool Cold>
void multiply_tiles(const TileProduct& product, Range rows, Range panels) {
  using Words = typename Mac::Words;
  constexpr Index kWordBytes = sizeof(typename Mac::Sum);
  constexpr int kUnroll =
      Cold || Height > kTileRows || Height * Width >= kTileRows * kTileVectors * 2 / 3 ? 4 : 1;
  const Index steps = product.steps, b_stride = product.b.step_stride;
  const Index panel_stride = product.b.panel_stride;
  const std::byte* first_panel = product.b.data + panels.begin * panel_stride;
  Rows strip = product.a.from(rows.begin);
  const bool narrows = RoundsToBf16<Mac> && product.out_is_bf16;
  Rows out = product.out.from(rows.begin, panels.begin * kPanelBytes >> narrows);
  const Lookahead lookahead = product.lookahead;
  const Index steps_per_line = kCacheLineBytes >> __builtin_ctzll(lookahead.step_bytes | 64);
  const Index last_offset = ((product.vectors - 1) / kTileVectors - panels.begin) * kPanelBytes;
  const bool adds = product.addend.data != nullptr;
  Rows addend = adds ? product.addend.from(rows.begin, panels.begin * kPanelBytes) : out;

  for (Index row = rows.begin; row < rows.end; row += Height) {
    const std::byte* panel = first_panel;
    for (Index offset = 0; offset < panels.size() * kPanelBytes;
         offset += kPanelBytes, panel += panel_stride) {
      if (Cold && product.out_is_cold) {
        prefetch_tile<Height, Width>(out.from(0, offset >> narrows));
        if (addend.data != out.data) prefetch_tile<Height, Width>(addend.from(0, offset));
      }
      RegisterTile<Mac, Height, Width> tile(product, row);
      RowCursor<Height> a(strip);
      const std::byte* b = panel;
      const Index spare_lanes = offset == last_offset ? product.spare_lanes : 0;
      const auto step = [&](Index a_offset, bool masks_b) TW_INLINE_LAMBDA {
        Words words[Width];
        TW_UNROLL for (int v = 0; v < Width; ++v) {
          words[v] = kMasksLanes && masks_b && v == Width - 1
                         ? load_first<Words>(b + v * kVectorBytes, kLanesOf<Words> - spare_lanes)
                         : load_as<Words>(b + v * kVectorBytes);
        }
        // Four lines a step from L2 are more than the hardware's prefetcher is known to keep up
        // with.
        if constexpr (Cold && Width * kVectorBytes > 2 * kCacheLineBytes)
          prefetch_tile<1, Width>({const_cast<std::byte*>(b) + 6 * kPanelBytes, 0});
        b += b_stride;
        asm("" : "+r"(b));
        tile.multiply_add(a, a_offset, words);
      };

      Index left = steps;
      for (int leg = Cold ? 0 : 1; kUnroll > 1 && !product.b_is_unpadded && leg < 2; ++leg) {
        // A strip's first tile prefetches further along its rows, and its last the later rows.
        const Index end = leg == 0 ? lookahead.lead_steps : 0;
        const bool fetches = Cold && lookahead.rows.data != nullptr &&
                             offset == (leg == 0 ? 0 : (panels.size() - 1) * kPanelBytes);
        RowCursor<Height> ahead(
            leg == 0 ? lookahead.rows.from(row, end * lookahead.step_bytes)
                     : lookahead.rows.from(row + greater(lookahead.rows_later, Height)));
        for (Index fetch_at = fetches ? left : -1; left >= end + kUnroll; left -= kUnroll) {
          if (Cold && left == fetch_at) {
            TW_UNROLL for (int r = 0; r < Height; ++r) prefetch_far(ahead.row(r));
            ahead.advance(kCacheLineBytes);
            fetch_at -= steps_per_line;
          }
          TW_UNROLL for (int i = 0; i < kUnroll; ++i) step(i * kWordBytes, false);
          a.advance(kUnroll * kWordBytes);
          asm("" : "+r"(left));
        }
      }
      for (; left > 0; --left) {
        step(0, true);
        a.advance(kWordBytes);
      }
      tile.finish(adds ? addend.from(0, offset) : Rows{}, out.from(0, offset >> narrows),
                  spare_lanes, narrows);
    }
    strip = strip.from(Height);
    out = out.from(Height);
    addend = addend.from(Height);
  }
}

template <class Mac, int Height>
inline constexpr auto kTilesByWidth = for_sizes<kTileVectors>([](auto width) {
  return &multiply_tiles<Mac, Height, width(), false>;
});

/// Indexed by height, then width.
template <class Mac>
inline constexpr auto kTileMultiplies = for_sizes<kTileRows>([](auto height) {
  return kTilesByWidth<Mac, height()>;
});

template <class Mac>
inline constexpr auto kColdTilesByWidth = for_sizes<kTileVectors>([](auto width) {
  return &multiply_tiles < Mac, width() == 1 ? kNarrowTileRows<Mac> : kTileRows, width(), true > ;
});

/// Multiplies all rows by panels that are `width` vectors wide.
template <class Mac>
TW_INLINE void multiply_strips(const TileProduct& product, Index width, Range panels) {
  const bool cold =
      panels.begin == 0 && (product.out_is_cold || product.lookahead.rows.data != nullptr);
  Index first = 0;
  if (width == 1) {
    constexpr int kHeight = kNarrowTileRows<Mac>;
    first = product.rows / kHeight * kHeight;
    const auto tiles = cold ? kColdTilesByWidth<Mac>[1] : multiply_tiles<Mac, kHeight, 1, false>;
    if (first > 0) tiles(product, {0, first}, panels);
    if (first == product.rows) return;
  }
  const auto run = [&](Index height, Range rows) TW_INLINE_LAMBDA {
    // Only the two tallest tiles make up large products.
    if (cold && height == kTileRows && width > 1) {
      return kColdTilesByWidth<Mac>[width](product, rows, panels);
    }
    if (cold && height == kTileRows - 1 && width == kTileVectors) {
      return multiply_tiles<Mac, kTileRows - 1, kTileVectors, true>(product, rows, panels);
    }
    kTileMultiplies<Mac>[height][width](product, rows, panels);
  };
  const Strips strips = cut_into_strips<kTileRows>(product.rows - first);
  const Index split = first + strips.first_row(strips.taller);
  if (split > first) run(strips.height(0), {first, split});
  run(strips.low_height, {split, product.rows});
}

template <class Mac>
void multiply(const TileProduct& product) {
  if (product.rows == 0) return;
  const Index panels = product.vectors / kTileVectors, last_width = product.vectors % kTileVectors;
  if (panels > 0) multiply_strips<Mac>(product, kTileVectors, {0, panels});
  if (last_width > 0) multiply_strips<Mac>(product, last_width, {panels, panels + 1});
}

/// The sum of a row of A times B's offset, negated: what cancels that offset.
template <class Atom>
void find_row_offsets(Rows a, Index rows, Index steps, void* offsets) {
  using Sum = typename Atom::Sum;
  for (Index row = 0; row < rows; ++row) {
    Vec<Sum> sum{};
    for (Index step = 0; step < steps; step += kLanes<Sum>) {
      const auto words = load_strided<Vec<Sum>>(a.row<Sum>(row) + step, 1, steps - step);
      sum = Atom::multiply_add(sum, words, Atom::for_b(Vec<Sum>{}));
    }
    static_cast<Sum*>(offsets)[row] = -reduce_add(sum);
  }
}

template <class Mac>
double spin_at_peak(Index repeats) {
  constexpr int kChains = kTileRows * kTileVectors;
  typename Mac::Words sums[kChains] = {}, a{}, b{};
  for (Index i = 0; i < repeats; ++i) {
    TW_UNROLL for (int chain = 0; chain < kChains; ++chain) {
      if (Mac::kTemporaries > 0 || chain == 0) forget_value(a);
      sums[chain] = Mac::multiply_add(sums[chain], a, b);
      forget_value(sums[chain]);
    }
    forget_value(b);
  }
  return 2.0 * static_cast<double>(repeats) * kChains * kLanes<typename Mac::Sum> * Mac::kGroup;
}

}  // namespace tilewright::TW_ISA
