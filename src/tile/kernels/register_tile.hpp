// The register tile: a block of sums that stays in registers while operands stream past it.
#pragma once

#include "simd/atoms.hpp"
#include "tile/kernels.hpp"

namespace tilewright::TW_ISA {

/// With a row of B and one broadcast of A, the sums of a full tile leave a register or so free.
inline constexpr int kTileRows = 6;
inline constexpr int kTileVectors = kVectorRegisters / 8;
inline constexpr int kPanelBytes = kTileVectors * kVectorBytes;

/// A tile of one vector is taller, to have as many sums in flight as the instruction needs.
template <class Mac>
inline constexpr int kNarrowTileRows = Mac::kLatency * 2;

/// What a tile prefetches: from `start`, then `pace` further for each step.
struct Prefetch {
  const std::byte* start;
  Index pace, gap;  ///< `gap` lies between the runs that one step prefetches from.
};

/// Walks rows with a pointer for every three, and x86's scaled addressing.
template <int Height>
class RowCursor {
 public:
  TW_INLINE explicit RowCursor(Rows rows) : stride_(rows.stride) {
    TW_UNROLL for (int i = 0; i < kPointers; ++i) pointers_[i] = rows.data + 3 * i * stride_;
  }

  TW_INLINE const std::byte* row(int index) const {
    return pointers_[index / 3] + index % 3 * stride_;
  }
  TW_INLINE void advance(Index bytes) {
    TW_UNROLL for (int i = 0; i < kPointers; ++i) {
      const std::byte* pointer = pointers_[i] + bytes;
      // Or the compiler keeps a pointer for each row, and runs out of registers.
      asm("" : "+r"(pointer));
      pointers_[i] = pointer;
    }
    asm("" : "+r"(stride_));
  }

 private:
  static constexpr int kPointers = (Height + 2) / 3;
  const std::byte* pointers_[kPointers];
  Index stride_;
};

template <class Mac, int Height, int Width>
struct RegisterTile {
  using Sum = typename Mac::Sum;
  using Words = typename Mac::Words;

  Words sums[Height][Width];

  /// Starts the tile whose first row is `row` of the product.
  TW_INLINE RegisterTile(const TileProduct& product, Index row) {
    TW_UNROLL for (int r = 0; r < Height; ++r) {
      Words start{};
      if constexpr (Mac::kOffsetB) {
        start = splat(static_cast<const Sum*>(product.row_offsets)[row + r]);
      }
      TW_UNROLL for (int v = 0; v < Width; ++v) sums[r][v] = start;
    }
  }

  /// One step: the word at `a_offset` bytes into each row of A, times a row of B.
  template <class Cursor>
  TW_INLINE void multiply_add(const Cursor& a, Index a_offset, const Words (&b)[Width]) {
    TW_UNROLL for (int r = 0; r < Height; ++r) {
      const Words word = splat(load_as<Sum>(a.row(r) + a_offset));
      TW_UNROLL for (int v = 0; v < Width; ++v) {
        sums[r][v] = Mac::multiply_add(sums[r][v], word, b[v]);
      }
    }
  }

  /// Stores the sums, plus `addend` if that has an address.
  TW_INLINE void finish(Rows addend, Rows out, Index spare_lanes = 0, bool as_bf16 = false) {
    const Index lanes = kLanesOf<Words> - spare_lanes;
    if (addend.data != nullptr) {
      TW_UNROLL for (int r = 0; r < Height; ++r, addend.data += addend.stride) {
        TW_UNROLL for (int v = 0; v < Width; ++v) {
          const std::byte* source = addend.data + v * kVectorBytes;
          sums[r][v] =
              wrapping_add(sums[r][v], is_masked(v, spare_lanes) ? load_first<Words>(source, lanes)
                                                                 : load_as<Words>(source));
        }
      }
    }
    const auto store_all = [&](auto converted) TW_INLINE_LAMBDA {
      TW_UNROLL for (int r = 0; r < Height; ++r, out.data += out.stride) {
        TW_UNROLL for (int v = 0; v < Width; ++v) {
          const auto value = converted(sums[r][v]);
          std::byte* target = out.data + v * sizeof value;
          is_masked(v, spare_lanes) ? store_first(target, value, lanes) : store(target, value);
        }
      }
    };
    if constexpr (RoundsToBf16<Mac>) {
      if (as_bf16)
        return store_all([](Words sum) TW_INLINE_LAMBDA { return Mac::round_to_bf16(sum); });
    }
    store_all([](Words sum) TW_INLINE_LAMBDA { return sum; });
  }

  /// Masks whenever there might be spare lanes, which is cheaper than asking.
  TW_INLINE static bool is_masked(int v, Index spare_lanes) {
    return kMasksLanes && v == Width - 1 &&
           !(__builtin_constant_p(spare_lanes) && spare_lanes == 0);
  }

  /// The same, `offset` bytes into the product's rows from `row` on.
  TW_INLINE void finish(const TileProduct& product, Index row, Index offset) {
    finish(product.addend.data != nullptr ? product.addend.from(row, offset) : Rows{},
           product.out.from(row, offset));
  }
};

/// Strips whose heights differ by at most one, the taller first, since a thin last strip would wait
/// on the instruction's latency.
struct Strips {
  Index count, low_height, taller;
  TW_INLINE Index height(Index strip) const { return low_height + (strip < taller); }
  TW_INLINE Index first_row(Index strip) const {
    return strip * low_height + lesser(strip, taller);
  }
};

template <int Tallest>
TW_INLINE Strips cut_into_strips(Index rows) {
  if (rows <= Tallest) return {1, rows, 0};
  const Index count = ceil_div(rows, Tallest);
  const Index height = static_cast<std::uint32_t>(rows) / static_cast<std::uint32_t>(count);
  return {count, height, rows - height * count};
}

/// A kernel for each size from 1 to `Count`.
template <class Entry, int Count>
struct SizeTable {
  Entry entries[Count];
  TW_INLINE constexpr const Entry& operator[](Index size) const { return entries[size - 1]; }
};

/// Fills the table with `make(size)`, where each size is a `std::integral_constant`.
template <int Count, class Make>
constexpr auto for_sizes(Make make) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    using Entry = decltype(make(std::integral_constant<int, 1>()));
    return SizeTable<Entry, Count>{{make(std::integral_constant<int, I + 1>())...}};
  }
  (std::make_integer_sequence<int, Count>());
}

}  // namespace tilewright::TW_ISA
