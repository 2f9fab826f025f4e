// The tile multiply for few rows. Packing B first would cost as much as multiplying by it, so the
// first strip converts B as it arrives from memory, and leaves it in L1 for the other strips.
#pragma once

#include "tile/kernels/multiply.hpp"

namespace tilewright::TW_ISA {

// Empirical: far enough to cover the memory's latency, summed over all the rows being read.
inline constexpr Index kStreamAheadBytes = 4096;

template <class Atom, int Height, int PanelCount, bool Packed>
TW_INLINE void stream_tile(const StreamedProduct& product, Index panel, Index ahead,
                           std::byte* saved) {
  using Input = typename Atom::Input;
  using Words = typename Atom::Words;
  constexpr int kVectorInputs = Packed ? Atom::kDepth : kLanesOf<Words>;
  constexpr int kPanelInputBytes = kTileVectors * kVectorInputs * sizeof(Input);
  const Index panel_stride = product.b.panel_stride, step_stride = product.b.step_stride;
  const Index row_stride = product.b_row_stride;

  RegisterTile<typename Atom::Mac, Height, PanelCount * kTileVectors> tile(product, 0);
  RowCursor a(product.a);
  const std::byte* b = product.b.data + panel * panel_stride;
  for (Index left = product.steps; left > 0; --left) {
    Words words[PanelCount * kTileVectors];
    TW_UNROLL for (int p = 0; p < PanelCount; ++p) {
      const auto* inputs = reinterpret_cast<const Input*>(b + p * panel_stride);
      TW_UNROLL for (int k = 0; k < (Packed ? 1 : Atom::kGroup); ++k) {
        TW_UNROLL for (int line = 0; line < kPanelInputBytes; line += kCacheLineBytes) {
          prefetch(inputs + k * row_stride, ahead + line);
        }
      }
      TW_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        const Input* source = inputs + v * kVectorInputs;
        words[p * kTileVectors + v] =
            Packed ? Atom::along(source) : Atom::for_b(Atom::across(source, row_stride));
      }
    }
    if (Height > kTileRows / 2 && saved != nullptr) {
      TW_UNROLL for (int v = 0; v < kTileVectors; ++v) store(saved + v * kVectorBytes, words[v]);
      saved += kPanelBytes;
    }
    tile.multiply_add(a, 0, words);
    a.advance(sizeof(typename Atom::Sum));
    b += step_stride;
  }
  tile.finish(product, 0, panel * kPanelBytes);
}

/// `Height` is that of the first strip, and the tallest.
template <class Atom, int Height, bool Packed>
void stream_panels(const StreamedProduct& product) {
  // Low strips take several panels at once, to have enough sums in flight.
  constexpr int kWide = Height == 1 ? 8 / kTileVectors : Height == 2 ? 2 : 1;
  const Index panels = product.vectors / kTileVectors, panel_stride = product.b.panel_stride;
  const Index span = panels * panel_stride;
  const bool along_rows = !product.b_is_packed;
  const Index lead =
      lesser(span, round_up(greater(kStreamAheadBytes / (product.steps * Atom::kGroup), 256), 64));
  // Where the same lines are in a tile that runs a little later.
  const auto ahead_of = [&](Index panel) TW_INLINE_LAMBDA {
    if (!along_rows) return product.next_b_bytes;
    return panel * panel_stride + lead < span ? lead : product.next_b_bytes + lead - span;
  };

  Index panel = 0;
  if constexpr (kWide > 1) {
    for (; panel + kWide <= panels; panel += kWide) {
      stream_tile<Atom, Height, kWide, Packed>(product, panel, ahead_of(panel), nullptr);
    }
  }
  const Index others = product.rows - Height;
  TileProduct rest = product;
  rest.b = {product.panel_buffer, kPanelBytes, 0};
  Range strips[2];
  Index heights[2] = {1, 1};
  if (int count = 0; others > 0) {
    for_each_strip_height<kTileRows>(others, [&](Index height, Range rows) TW_INLINE_LAMBDA {
      heights[count] = height;
      strips[count++] = {rows.begin + Height, rows.end + Height};
    });
  }
  for (; panel < panels; ++panel) {
    stream_tile<Atom, Height, 1, Packed>(product, panel, ahead_of(panel),
                                         others > 0 ? product.panel_buffer : nullptr);
    for (int i = 0; i < 2 && !strips[i].empty(); ++i) {
      kTileMultiplies<typename Atom::Mac>[heights[i]][kTileVectors](rest, strips[i],
                                                                    {panel, panel + 1});
    }
  }
}

template <class Atom, bool Packed>
inline constexpr auto kStreams = for_sizes<kTileRows>([](auto height) {
  return &stream_panels<Atom, height(), Packed>;
});

template <class Atom>
void multiply_streamed(const StreamedProduct& product) {
  // With one operand to a word, both forms of B read alike.
  const auto& streams =
      product.b_is_packed ? kStreams<Atom, true> : kStreams<Atom, Atom::kGroup == 1>;
  const auto rows = static_cast<std::uint32_t>(product.rows);
  const std::uint32_t strips = (rows + kTileRows - 1) / kTileRows;
  streams[(rows + strips - 1) / strips](product);
}

}  // namespace tilewright::TW_ISA
