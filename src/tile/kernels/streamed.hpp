// The tile multiply for few rows. Packing B first would cost as much as multiplying by it, so
// tiles convert B as it arrives from memory, and prefetch what comes next while they compute.
#pragma once

#include "tile/kernels/multiply.hpp"

namespace tilewright::TW_ISA {

/// Low strips take several panels at once, to have enough sums in flight.
template <int Height>
inline constexpr int kStreamPanels = Height == 1   ? 8 / kTileVectors
                                     : Height == 2 ? 2
                                                   : 1;

/// If `saved` is not null, it receives the panel's words.
template <class Atom, int Height, int PanelCount, bool Packed>
[[gnu::noinline]] void stream_tile(const StreamedProduct& product, Index row, Index panel,
                                   Prefetch fetch, std::byte* saved) {
  using Input = typename Atom::Input;
  using Words = typename Atom::Words;
  constexpr int kVectorInputs = Packed ? Atom::kDepth : kLanesOf<Words>;
  constexpr int kPanelInputBytes = kTileVectors * kVectorInputs * sizeof(Input);
  const Index panel_stride = product.b.panel_stride, step_stride = product.b.step_stride;
  const Index row_stride = product.b_row_stride;

  RegisterTile<typename Atom::Mac, Height, PanelCount * kTileVectors> tile(product, row);
  RowCursor a(product.a.from(row));
  const std::byte* b = product.b.data + panel * panel_stride;
  const std::byte* ahead = b + fetch.start;
  for (Index left = product.steps; left > 0; --left) {
    Words words[PanelCount * kTileVectors];
    TW_UNROLL for (int p = 0; p < PanelCount; ++p) {
      TW_UNROLL for (int k = 0; k < (Packed ? 1 : Atom::kGroup); ++k) {
        TW_UNROLL for (int line = 0; line < kPanelInputBytes; line += kCacheLineBytes) {
          prefetch(ahead, p * panel_stride + k * fetch.row_bytes + line);
        }
      }
      TW_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        const auto* source =
            reinterpret_cast<const Input*>(b + p * panel_stride) + v * kVectorInputs;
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
    ahead += fetch.pace;
  }
  tile.finish(product, row, panel * kPanelBytes);
}

// With one operand to a word, both forms of B read alike.
template <class Atom, bool Packed>
inline constexpr auto kStreamTiles = for_sizes<kTileRows>([](auto height) {
  return &stream_tile < Atom, height(), 1, Packed || Atom::kGroup == 1 > ;
});

template <class Atom, bool Packed>
inline constexpr auto kWideStreamTiles = for_sizes<2>([](auto height) {
  return &stream_tile < Atom, height(), kStreamPanels<height()>, Packed || Atom::kGroup == 1 > ;
});

template <class Atom>
void multiply_streamed(const StreamedProduct& product) {
  const bool packed = product.b_is_packed;
  const auto& tiles = packed ? kStreamTiles<Atom, true> : kStreamTiles<Atom, false>;
  const Index panels = product.vectors / kTileVectors;
  const Index panel_stride = product.b.panel_stride, step_stride = product.b.step_stride;

  // The same lines of the tile that runs `lead_bytes` later, which may be in the next call.
  const Index span = panels * panel_stride, lead = lesser(product.lead_bytes, span);
  const Index row_bytes = product.b_row_stride * Index{sizeof(typename Atom::Input)};
  const auto later_tile = [&](Index panel, Index width = 1) TW_INLINE_LAMBDA {
    if (!packed && row_bytes == span && span <= kShortRowBytes) {
      // Short rows without gaps are one stream, which the memory delivers fastest in order.
      const Index piece = width * panel_stride,
                  done = panel * panel_stride * product.steps * Atom::kGroup;
      return Prefetch{product.next_b_bytes + done - panel * panel_stride, piece * Atom::kGroup,
                      piece};
    }
    const bool in_this_call = panel * panel_stride + lead < span;
    return Prefetch{in_this_call ? lead : product.next_b_bytes + lead - span, step_stride,
                    row_bytes};
  };

  const Strips strips = cut_into_strips<kTileRows>(product.rows);
  if (strips.count == 1) {
    Index panel = 0;
    if (product.rows <= 2) {
      const auto& wide = packed ? kWideStreamTiles<Atom, true> : kWideStreamTiles<Atom, false>;
      const Index width = product.rows == 1 ? kStreamPanels<1> : kStreamPanels<2>;
      for (; panel + width <= panels; panel += width) {
        wide[product.rows](product, 0, panel, later_tile(panel, width), nullptr);
      }
    }
    for (; panel < panels; ++panel)
      tiles[product.rows](product, 0, panel, later_tile(panel), nullptr);
  } else if (packed && std::is_same_v<typename Atom::Input, typename Atom::Operand>) {
    // Every strip reads the panel where it is, and fetches its share of the next.
    const Index pace = ceil_div(step_stride, strips.count);
    for (Index panel = 0; panel < panels; ++panel) {
      const Index next =
          panel + 1 < panels ? panel_stride : product.next_b_bytes - panel * panel_stride;
      for (Index strip = 0; strip < strips.count; ++strip) {
        tiles[strips.height(strip)](product, strips.first_row(strip), panel,
                                    {next + strip * pace * product.steps, pace}, nullptr);
      }
    }
  } else {
    // The first strip saves the panel for the others, which then neither convert it again nor
    // suffer if B's rows all share one cache set.
    TileProduct rest = product;
    rest.b = {product.panel_buffer, kPanelBytes, 0};
    for (Index panel = 0; panel < panels; ++panel) {
      tiles[strips.height(0)](product, 0, panel, later_tile(panel), product.panel_buffer);
      multiply_strips<typename Atom::Mac>(rest, strips, 1, kTileVectors, {panel, panel + 1});
    }
  }
}

}  // namespace tilewright::TW_ISA
