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

/// Each strip of A stays in L1 while the panels of B pass by it.
template <class Mac, int Height, int Width>
void multiply_tiles(const TileProduct& product, Range rows, Range panels) {
  using Words = typename Mac::Words;
  constexpr Index kWordBytes = sizeof(typename Mac::Sum);
  constexpr int kUnroll = Height * Width >= kTileRows * kTileVectors * 2 / 3 ? 4 : 1;
  const Index b_stride = product.b.step_stride;

  for (Index row = rows.begin; row < rows.end; row += Height) {
    const Rows strip = product.a.from(row);
    for (Index panel = panels.begin; panel < panels.end; ++panel) {
      if (product.out_is_cold) {
        prefetch_tile<Height, Width>(product.out.from(row, panel * kPanelBytes));
        if (product.addend.data != nullptr && product.addend.data != product.out.data) {
          prefetch_tile<Height, Width>(product.addend.from(row, panel * kPanelBytes));
        }
      }
      RegisterTile<Mac, Height, Width> tile(product, row);
      RowCursor a(strip);
      const std::byte* b = product.b.data + panel * product.b.panel_stride;
      const auto step = [&](Index a_offset) TW_INLINE_LAMBDA {
        Words words[Width];
        TW_UNROLL for (int v = 0; v < Width; ++v) words[v] = load_as<Words>(b + v * kVectorBytes);
        b += b_stride;
        asm("" : "+r"(b));
        tile.multiply_add(a, a_offset, words);
      };

      Index left = product.steps;
      if constexpr (kUnroll > 1) {
        // Rows of A are too short for the hardware to prefetch, so the last tiles of a strip take
        // turns to fetch two of the upcoming ones.
        const Index turn = 2 * (panels.end - 1 - panel);
        const bool fetches = product.upcoming.data != nullptr && turn < Height;
        const Rows ahead = fetches ? product.upcoming.from(row + turn) : Rows{strip.data, 0};
        const Index pace = fetches ? kUnroll * product.upcoming_step_bytes : 0;
        for (Index fetched = 0; left >= kUnroll; left -= kUnroll, fetched += pace) {
          prefetch_far(ahead.data, fetched);
          prefetch_far(ahead.data + ahead.stride, fetched);
          TW_UNROLL for (int i = 0; i < kUnroll; ++i) step(i * kWordBytes);
          a.advance(kUnroll * kWordBytes);
        }
      }
      for (; left > 0; --left) {
        step(0);
        a.advance(kWordBytes);
      }
      tile.finish(product, row, panel * kPanelBytes);
    }
  }
}

template <class Mac, int Height>
inline constexpr auto kTilesByWidth = for_sizes<kTileVectors>([](auto width) {
  return &multiply_tiles<Mac, Height, width()>;
});

/// Indexed by height, then width.
template <class Mac>
inline constexpr auto kTileMultiplies = for_sizes<kTileRows>([](auto height) {
  return kTilesByWidth<Mac, height()>;
});

/// Multiplies the strips from `first` on by panels that are `width` vectors wide.
template <class Mac>
TW_INLINE void multiply_strips(const TileProduct& product, const Strips& strips, Index first,
                               Index width, Range panels) {
  const Index begin = strips.first_row(first),
              split = strips.first_row(greater(first, strips.taller));
  if (begin < split) kTileMultiplies<Mac>[strips.height(0)][width](product, {begin, split}, panels);
  kTileMultiplies<Mac>[strips.low_height][width](product, {split, product.rows}, panels);
}

template <class Mac>
void multiply(const TileProduct& product) {
  if (product.rows == 0) return;
  const Strips strips = cut_into_strips<kTileRows>(product.rows);
  const Index panels = product.vectors / kTileVectors, last_width = product.vectors % kTileVectors;
  if (panels > 0) multiply_strips<Mac>(product, strips, 0, kTileVectors, {0, panels});
  if (last_width > 0) multiply_strips<Mac>(product, strips, 0, last_width, {panels, panels + 1});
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
