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

/// The bytes of B that one row of a step holds for a panel.
template <class Atom, bool Packed>
inline constexpr int kPanelInputBytes =
    kTileVectors*(Packed ? Atom::kDepth : kLanes<typename Atom::Sum>)*sizeof(typename Atom::Input);

/// A lone strip prefetches as many lines as it reads. Where strips `Share` a panel, each prefetches
/// two lines a step, and `saved`, if not null, receives the panel's words.
template <class Atom, int Height, int PanelCount, bool Packed, bool Share>
[[gnu::noinline]] void stream_tile(const StreamedProduct& product, Index row, Index panel,
                                   Prefetch fetch, std::byte* saved) {
  using Input = typename Atom::Input;
  using Words = typename Atom::Words;
  constexpr int kVectorInputs = Packed ? Atom::kDepth : kLanesOf<Words>;
  const Index panel_stride = product.b.panel_stride, step_stride = product.b.step_stride;
  const Index row_stride = product.b_row_stride;

  RegisterTile<typename Atom::Mac, Height, PanelCount * kTileVectors> tile(product, row);
  RowCursor<Height> a(product.a.from(row));
  const std::byte* b = product.b.data + panel * panel_stride;
  const std::byte* ahead = fetch.start;
  const auto step = [&]() TW_INLINE_LAMBDA {
    if constexpr (Share) {
      prefetch(ahead);
      prefetch(ahead, fetch.gap);
    }
    Words words[PanelCount * kTileVectors];
    TW_UNROLL for (int p = 0; p < PanelCount; ++p) {
      TW_UNROLL for (int k = 0; k < (Share ? 0 : Packed ? 1 : Atom::kGroup); ++k) {
        TW_UNROLL for (int line = 0; line < kPanelInputBytes<Atom, Packed>;
                       line += kCacheLineBytes) {
          prefetch(ahead, p * panel_stride + k * fetch.gap + line);
        }
      }
      TW_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        const auto* source =
            reinterpret_cast<const Input*>(b + p * panel_stride) + v * kVectorInputs;
        words[p * kTileVectors + v] =
            Packed ? Atom::along(source) : Atom::for_b(Atom::across(source, row_stride));
      }
    }
    if (Share && saved != nullptr) {
      TW_UNROLL for (int v = 0; v < kTileVectors; ++v) store(saved + v * kVectorBytes, words[v]);
      saved += kPanelBytes;
    }
    tile.multiply_add(a, 0, words);
    a.advance(sizeof(typename Atom::Sum));
    b += step_stride;
    asm("" : "+r"(b), "+r"(ahead));
    ahead += fetch.pace;
  };
  // A load that went down the rows of B would teach the CPU to fetch rows beyond these few.
  constexpr int kUnroll = Share || Height > 4 ? 1 : kFewStreams / Atom::kGroup;
  Index left = product.steps;
  for (; kUnroll > 1 && left >= kUnroll; left -= kUnroll) {
    TW_UNROLL for (int i = 0; i < kUnroll; ++i) step();
  }
  for (; left > 0; --left) step();
  tile.finish(product, row, panel * kPanelBytes);
}

// With one operand to a word, both forms of B read alike.
template <class Atom, bool Packed>
inline constexpr auto kLoneTiles = for_sizes<kTileRows>([](auto height) {
  return &stream_tile < Atom, height(), 1, Packed || Atom::kGroup == 1, false > ;
});

template <class Atom, bool Packed>
inline constexpr auto kWideTiles = for_sizes<2>([](auto height) {
  return &stream_tile < Atom, height(), kStreamPanels<height()>, Packed || Atom::kGroup == 1,
         false > ;
});

// Strips that share a panel are at least half as tall as a tile.
template <class Atom, bool Packed>
inline constexpr auto kSharingTiles = for_sizes<kTileRows>([](auto height) {
  return &stream_tile < Atom, greater(height(), kTileRows / 2), 1, Packed || Atom::kGroup == 1,
         true > ;
});

template <class Atom>
void stream_one_strip(const StreamedProduct& product) {
  const bool packed = product.b_is_packed;
  const Index panels = product.vectors / kTileVectors, panel_stride = product.b.panel_stride;
  const Index span = panels * panel_stride, lead = lesser(product.lead_bytes, span);
  const Index row_bytes = product.b_row_stride * Index{sizeof(typename Atom::Input)};
  const std::byte* next_b = product.b.data + product.next_b_bytes;

  // The same lines of the tile that runs `lead_bytes` later, which may be in the next call.
  const auto later_tile = [&](Index panel, Index width) TW_INLINE_LAMBDA {
    if (!packed && row_bytes == span && span <= kShortRowBytes) {
      // Short rows without gaps are one stream, which the memory delivers fastest in order.
      const Index piece = width * panel_stride;
      return Prefetch{next_b + panel * panel_stride * product.steps * Atom::kGroup,
                      piece * Atom::kGroup, piece};
    }
    const Index offset = panel * panel_stride + lead;
    return Prefetch{offset < span ? product.b.data + offset : next_b + offset - span,
                    product.b.step_stride, row_bytes};
  };

  Index panel = 0;
  // Wider pieces of a row than four lines leave the memory idle in between.
  if (product.rows <= 2 && (packed || panel_stride < 4 * kCacheLineBytes)) {
    const auto& wide = packed ? kWideTiles<Atom, true> : kWideTiles<Atom, false>;
    const Index width = product.rows == 1 ? kStreamPanels<1> : kStreamPanels<2>;
    for (; panel + width <= panels; panel += width) {
      wide[product.rows](product, 0, panel, later_tile(panel, width), nullptr);
    }
  }
  const auto& tiles = packed ? kLoneTiles<Atom, true> : kLoneTiles<Atom, false>;
  for (; panel < panels; ++panel) {
    tiles[product.rows](product, 0, panel, later_tile(panel, 1), nullptr);
  }
}

/// Deals out to `tiles` tiles the prefetching of a block of runs, two runs at a time and in order,
/// which is how the memory delivers them fastest.
class BlockFetcher {
 public:
  TW_INLINE BlockFetcher(Rows runs, Index count, Index run_bytes, Index tiles, Index steps)
      : runs_(runs), steps_(steps) {
    if (count == 1 || runs.stride == run_bytes) {
      run_bytes = runs_.stride = count * run_bytes / 2;
      count = 2;
    }
    tiles_per_pair_ = greater(tiles / ceil_div(count, 2), 1);
    pace_ = ceil_div(run_bytes, tiles_per_pair_ * steps);
  }

  TW_INLINE Prefetch next_share() {
    if (done_ == tiles_per_pair_) {
      runs_ = runs_.from(2);
      done_ = 0;
    }
    return {runs_.data + done_++ * steps_ * pace_, pace_, runs_.stride};
  }

 private:
  Rows runs_;
  Index steps_, tiles_per_pair_, pace_, done_ = 0;
};

/// All strips take turns on a panel, and meanwhile fetch the next panel of packed weights, or the
/// next call's rows.
template <class Input, class Mac>
void stream_strips(const StreamedProduct& product, const Strips& strips) {
  using InputAtom = Atom<Input, Mac>;
  using WordAtom = Atom<typename Mac::Operand, Mac>;
  const bool packed = product.b_is_packed;
  const auto& tiles = packed ? kSharingTiles<InputAtom, true> : kSharingTiles<InputAtom, false>;
  const Index panels = product.vectors / kTileVectors, steps = product.steps;
  const Panels b = product.b;

  // The first strip saves the panel for the others, which then neither convert it again nor suffer
  // if B's rows all share one cache set.
  const bool saves = !packed || !std::is_same_v<InputAtom, WordAtom>;
  StreamedProduct rest = product;
  if (saves) rest.b = {product.panel_buffer, kPanelBytes, 0};

  std::byte* next_b = b.data + product.next_b_bytes;
  BlockFetcher fetcher({next_b, b.step_stride / Mac::kGroup}, steps * Mac::kGroup,
                       panels * b.panel_stride, panels * strips.count, steps);
  for (Index panel = 0; panel < panels; ++panel) {
    if (packed) {
      std::byte* next = panel + 1 < panels ? b.data + (panel + 1) * b.panel_stride : next_b;
      fetcher = BlockFetcher({next, 0}, 1, steps * b.step_stride, strips.count, steps);
    }
    tiles[strips.height(0)](product, 0, panel, fetcher.next_share(),
                            saves ? product.panel_buffer : nullptr);
    for (Index strip = 1; strip < strips.count; ++strip) {
      kSharingTiles<WordAtom, true>[strips.height(strip)](rest, strips.first_row(strip), panel,
                                                          fetcher.next_share(), nullptr);
    }
  }
}

template <class Atom>
void multiply_streamed(const StreamedProduct& product) {
  const Strips strips = cut_into_strips<kTileRows>(product.rows);
  if (strips.count == 1) return stream_one_strip<Atom>(product);
  stream_strips<typename Atom::Input, typename Atom::Mac>(product, strips);
}

}  // namespace tilewright::TW_ISA
