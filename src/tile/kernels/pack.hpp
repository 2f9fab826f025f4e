// Packing: a caller's matrix, with any strides, becomes the words that the tile multiply reads.
#pragma once

#include "tile/kernels/gather.hpp"
#include "tile/kernels/register_tile.hpp"

namespace tilewright::TW_ISA {

/// `source` has `count` rows of `depth` elements along K. With `ToPanels` the target's lines are
/// steps and its lanes those rows; otherwise the other way round.
template <class Atom, bool ToPanels>
TW_INLINE void pack(const Matrix source, Index count, Index depth, const Panels target) {
  using Words = typename Atom::Words;
  constexpr Index kSide = kLanesOf<Words>, kGroup = Atom::kGroup;
  constexpr Index kInputBytes = sizeof(typename Atom::Input), kShortLinesAhead = 32;
  const auto* elements = static_cast<const typename Atom::Input*>(source.data);
  const Index stride = source.row_stride, k_stride = source.col_stride;
  const Extent steps = extent_of(depth, kGroup);

  const auto write = [=](Index line, Index v, Words words, auto /*place*/) TW_INLINE_LAMBDA {
    std::byte* start = target.data + line * target.step_stride;
    if constexpr (ToPanels) {
      const auto vector = static_cast<std::size_t>(v);
      store(start + vector / kTileVectors * target.panel_stride +
                vector % kTileVectors * kVectorBytes,
            Atom::for_b(words));
    } else {
      store(start + v * kVectorBytes, words);
    }
  };

  // Vectors are read in the direction in which the elements lie closer together.
  const bool closer_across = k_stride != 1 && stride > 0 && (stride == 1 || stride < k_stride);
  if (closer_across || (stride == 1 && ToPanels && depth == 1)) {
    const Index ahead =
        (count > 4 * kSide ? 8 * kGroup : kShortLinesAhead) * k_stride * kInputBytes;
    const auto read = [=](Index step, Index v, auto inside) TW_INLINE_LAMBDA {
      const auto* start = elements + step * kGroup * k_stride + v * kSide * (inside ? 1 : stride);
      if (ToPanels) prefetch(start, ahead);
      return inside
                 ? Atom::across(start, k_stride)
                 : Atom::across(start, k_stride, depth - step * kGroup, count - v * kSide, stride);
    };
    Extent vectors = extent_of(count, kSide);
    if (stride != 1) vectors.whole = 0;
    if constexpr (ToPanels) {
      copy_vectors(steps, vectors, read, write);
    } else {
      transpose_vectors<Words>(steps, vectors, count, read, write);
    }
    return;
  }
  const auto read = [=](Index row, Index v, auto inside) TW_INLINE_LAMBDA {
    if (inside) return Atom::along(elements + row * stride + v * Atom::kDepth);
    const auto* start = elements + row * stride + v * Atom::kDepth * k_stride;
    // The CPU does not prefetch for masked loads by itself.
    prefetch(start, kShortLinesAhead * stride * kInputBytes);
    return Atom::along(start, k_stride, depth - v * Atom::kDepth);
  };
  Extent vectors = extent_of(depth, Atom::kDepth);
  if (k_stride != 1) vectors.whole = 0;
  if constexpr (ToPanels) {
    transpose_vectors<Words>({count, count}, vectors, steps.all, read, write);
  } else {
    copy_vectors({count, count}, vectors, read, write);
  }
}

template <class Atom>
void pack_rows(const Matrix& source, Index rows, Index depth, Rows target) {
  pack<Atom, false>(source, rows, depth, {target.data, target.stride, kPanelBytes});
}

template <class Atom>
void pack_panels(const Matrix& source, Index depth, Index cols, Panels target) {
  pack<Atom, true>(source.transposed(), cols, depth, target);
}

template <class Atom>
void pack_weights(const std::byte* words, Index vectors, void* target) {
  for (Index v = 0; v < vectors; ++v) {
    store(static_cast<typename Atom::Input*>(target) + v * Atom::kDepth,
          Atom::to_elements(load_as<typename Atom::Words>(words + v * kVectorBytes)));
  }
}

}  // namespace tilewright::TW_ISA
