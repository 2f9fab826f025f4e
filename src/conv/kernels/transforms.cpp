// Winograd's transforms in two dimensions: the rule down each column, then along each row.
#include "conv/kernels.hpp"
#include "conv/kernels/channels.hpp"
#include "conv/kernels/winograd_rule.hpp"

namespace tilewright::TW_ISA {
namespace {

using V = Vec<float>;

/// Moves a pointer on, and keeps the compiler from spilling a table of all its values.
template <class Byte>
TW_INLINE void walk(Byte*& pointer, Index bytes) {
  pointer += bytes;
  asm("" : "+r"(pointer));
}

/// One tile of a strip.
struct Tile {
  std::byte* first_position;
  Index position_stride, height, width;
};

template <int M>
TW_INLINE Tile tile_of(const TileStrip& strip, Index index) {
  const bool is_last = index + 1 == strip.count;
  return {is_last ? strip.last : strip.matrices.first.from(index).data,
          strip.matrices.position_stride, strip.height, is_last ? strip.last_width : M};
}

template <int Side>
TW_INLINE void store_positions(const V (&values)[Side], std::byte* target, Index position_stride) {
  TW_UNROLL for (const V value : values) {
    store(target, value);
    walk(target, position_stride);
  }
}

/// Transforms one vector of channels. `read(row, col)` gives the tile's pixels.
template <int M, class Read>
TW_INLINE void transform_input(const Tile& tile, Index offset, const Read& read) {
  V half[M + 2][M + 2];
  with_rule<M>(tile.height, [&]<class Rule>(Rule) TW_INLINE_LAMBDA {
    for (Index col = 0; col < tile.width + 2; ++col) {
      V column[Rule::kSide], transformed[Rule::kSide];
      TW_UNROLL for (int row = 0; row < Rule::kSide; ++row) column[row] = read(row, col);
      Rule::input(column, transformed);
      TW_UNROLL for (int row = 0; row < Rule::kSide; ++row) half[row][col] = transformed[row];
    }
  });
  with_rule<M>(tile.width, [&]<class Rule>(Rule) TW_INLINE_LAMBDA {
    std::byte* target = tile.first_position + offset;
    for (Index row = 0; row < tile.height + 2; ++row, target += (M + 2) * tile.position_stride) {
      V whole[Rule::kSide];
      Rule::input(half[row], whole);
      store_positions(whole, target, tile.position_stride);
    }
  });
}

template <int M>
void transform_inputs(const Window& source, Index channels, const TileStrip& target) {
  const Pixels image = source.image;
  const Range rows{-source.top, source.height - source.top};
  for (Index index = 0; index < target.count; ++index) {
    const Tile tile = tile_of<M>(target, index);
    const Index left = source.left + index * M;
    const Range cols{-left, source.width - left};
    const bool is_whole =
        greater(rows.begin, cols.begin) <= 0 && lesser(rows.end, cols.end) >= M + 2;
    for (Index offset = 0; offset < channels * kChannelBytes; offset += kVectorBytes) {
      const Channels lanes(channels - offset / kChannelBytes);
      const Index corner = source.top * image.row_stride + left * image.col_stride + offset;
      const auto read = [&](int row, Index col) TW_INLINE_LAMBDA {
        const std::byte* pixel =
            image.data + (corner + col * image.col_stride + row * image.row_stride);
        prefetch_far(pixel, M * image.col_stride);
        return lanes.load(pixel);
      };
      if (is_whole && tile.height == M && tile.width == M) {
        transform_input<M>({tile.first_position, tile.position_stride, M, M}, offset, read);
        continue;
      }
      transform_input<M>(tile, offset, [&](int row, Index col) TW_INLINE_LAMBDA {
        const bool inside =
            col >= cols.begin && col < cols.end && row >= rows.begin && row < rows.end;
        return inside ? read(row, col) : V{};
      });
    }
  }
}

template <int M>
void transform_filters(Rows taps, Index count, Index vectors, TileMatrices target) {
  using Rule = WinogradRule<M>;
  constexpr int kSide = Rule::kSide;
  for (Index filter = 0; filter < count; ++filter) {
    for (Index offset = 0; offset < vectors * kVectorBytes; offset += kVectorBytes) {
      V half[kSide][3];
      for (int col = 0; col < 3; ++col) {
        V column[3], transformed[kSide];
        TW_UNROLL for (int row = 0; row < 3; ++row) {
          column[row] = load_as<V>(taps.from(filter * 9 + row * 3 + col, offset).data);
        }
        Rule::filter(column, transformed);
        TW_UNROLL for (int row = 0; row < kSide; ++row) half[row][col] = transformed[row];
      }
      std::byte* first = target.first.from(filter, offset).data;
      for (int row = 0; row < kSide; ++row, first += kSide * target.position_stride) {
        V whole[kSide];
        Rule::filter(half[row], whole);
        store_positions(whole, first, target.position_stride);
      }
    }
  }
}

/// Adds the bias and the residual to one vector of channels, and stores the first `cols` pixels.
template <int Size>
TW_INLINE void finish_row(V (&sums)[Size], const Destination& target, Index row, Index left,
                          Index cols, Index offset, Channels lanes) {
  const V bias = load(target.bias + offset / sizeof(float));
  TW_UNROLL for (V& sum : sums) sum += bias;
  if (target.residual.data != nullptr) {
    const std::byte* residual = target.residual.at(row, left) + offset;
    TW_UNROLL for (int col = 0; col < Size; ++col) {
      if (col < cols) sums[col] += lanes.load(residual);
      prefetch_far(residual, Size * target.residual.col_stride);
      walk(residual, target.residual.col_stride);
    }
  }
  if (target.clamp.is_active) {
    TW_UNROLL for (V& sum : sums) sum = clamped(sum, target.clamp);
  }
  std::byte* out = target.out.at(row, left) + offset;
  TW_UNROLL for (int col = 0; col < Size; ++col) {
    // A rule has at most one output too many.
    if (col + 1 < Size || col < cols) lanes.store(out, sums[col]);
    prefetch_far(out, Size * target.out.col_stride);
    walk(out, target.out.col_stride);
  }
}

/// Transforms one vector of channels of the tile at column `left`. Returns the total of the sums,
/// which is finite only if they all are.
template <int M>
TW_INLINE V transform_output(const Tile& tile, const Destination& target, Index left, Index offset,
                             Channels lanes) {
  V half[M][M + 2], total{};
  with_rule<M>(tile.height, [&]<class Rule>(Rule) TW_INLINE_LAMBDA {
    for (Index col = 0; col < tile.width + 2; ++col) {
      V column[Rule::kSide], transformed[Rule::kSize];
      const std::byte* position = tile.first_position + col * tile.position_stride + offset;
      TW_UNROLL for (V& value : column) {
        value = load_as<V>(position);
        walk(position, (M + 2) * tile.position_stride);
      }
      Rule::output(column, transformed);
      TW_UNROLL for (int row = 0; row < Rule::kSize; ++row) half[row][col] = transformed[row];
    }
  });
  with_rule<M>(tile.width, [&]<class Rule>(Rule) TW_INLINE_LAMBDA {
    for (Index row = 0; row < target.height; ++row) {
      V sums[Rule::kSize];
      Rule::output(half[row], sums);
      V row_total = sums[0];
      TW_UNROLL for (int col = 1; col < Rule::kSize; ++col) row_total += sums[col];
      total += row_total;
      finish_row(sums, target, row, left, target.width - left, offset, lanes);
    }
  });
  return total;
}

template <int M>
bool transform_outputs(const TileStrip& source, Index channels, const Destination& destination) {
  const Destination target = destination;  // Or each store would make the compiler read it again.
  V zero_if_finite{};
  for (Index index = 0; index < source.count; ++index) {
    const Tile tile = tile_of<M>(source, index);
    for (Index offset = 0; offset < channels * kChannelBytes; offset += kVectorBytes) {
      const Channels lanes(channels - offset / kChannelBytes);
      const V total = transform_output<M>(tile, target, index * M, offset, lanes);
      zero_if_finite = fma(total, V{}, zero_if_finite);
    }
  }
  return !any(zero_if_finite != 0);
}

template <int M>
constexpr WinogradKernels kTransformKernels = {transform_inputs<M>, transform_filters<M>,
                                               transform_outputs<M>};

}  // namespace

const WinogradKernels* winograd_kernels(int tile) {
  const WinogradKernels* found = nullptr;
  for_constants<sizeof kWinogradTiles / sizeof(int)>([&](auto index) TW_INLINE_LAMBDA {
    if (tile == kWinogradTiles[index()]) found = &kTransformKernels<kWinogradTiles[index()]>;
  });
  return found;
}

}  // namespace tilewright::TW_ISA
