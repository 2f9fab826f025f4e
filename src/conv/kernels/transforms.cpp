// Winograd's transforms in two dimensions: the rule down each column, then along each row.
#include "conv/kernels.hpp"
#include "conv/kernels/winograd_rule.hpp"
#include "simd/math.hpp"

namespace tilewright::TW_ISA {
namespace {

using V = Vec<float>;

/// Moves a pointer on, and keeps the compiler from spilling a table of all its values.
template <class Byte>
TW_INLINE void walk(Byte*& pointer, Index bytes) {
  pointer += bytes;
  asm("" : "+r"(pointer));
}

/// Transforms the rows of `half` with `rule`, into the positions of one tile.
template <int Side, int Cols, class Rule>
TW_INLINE void store_positions(const V (&half)[Side][Cols], const Rule& rule, std::byte* target,
                               Index position_stride) {
  for (const auto& row : half) {
    V whole[Side];
    rule(row, whole);
    TW_UNROLL for (const V value : whole) {
      store(target, value);
      walk(target, position_stride);
    }
  }
}

/// The tile whose corner is `corner` bytes into the image. Only `rows` and `cols` of it are inside.
template <int M, bool Clipped>
TW_INLINE void transform_input(const Pixels image, Index corner, Range rows, Range cols,
                               Index vectors, std::byte* target, Index position_stride) {
  using Rule = WinogradRule<M>;
  constexpr int kSide = Rule::kSide;
  for (Index offset = 0; offset < vectors * kVectorBytes; offset += kVectorBytes) {
    V half[kSide][kSide];
    for (int col = 0; col < kSide; ++col) {
      V column[kSide], transformed[kSide];
      Index place = corner + col * image.col_stride + offset;
      const bool has_col = col >= cols.begin && col < cols.end;
      TW_UNROLL for (int row = 0; row < kSide; ++row, place += image.row_stride) {
        const bool inside = !Clipped || (has_col && row >= rows.begin && row < rows.end);
        column[row] = inside ? load_as<V>(image.data + place) : V{};
      }
      Rule::input(column, transformed);
      TW_UNROLL for (int row = 0; row < kSide; ++row) half[row][col] = transformed[row];
    }
    const auto rule = [](const auto& in, auto& out) TW_INLINE_LAMBDA { Rule::input(in, out); };
    store_positions(half, rule, target + offset, position_stride);
  }
}

template <int M>
void transform_inputs(const Window& source, Index tiles, Index vectors, TileMatrices target) {
  constexpr int kSide = WinogradRule<M>::kSide;
  const Pixels image = source.image;
  const Range rows{-source.top, source.height - source.top};
  for (Index tile = 0; tile < tiles; ++tile) {
    const Index left = source.left + tile * M;
    const Range cols{-left, source.width - left};
    const Index corner = source.top * image.row_stride + left * image.col_stride;
    std::byte* first = target.first.from(tile).data;
    if (greater(rows.begin, cols.begin) <= 0 && lesser(rows.end, cols.end) >= kSide) {
      transform_input<M, false>(image, corner, rows, cols, vectors, first, target.position_stride);
    } else {
      transform_input<M, true>(image, corner, rows, cols, vectors, first, target.position_stride);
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
      const auto rule = [](const auto& in, auto& out) TW_INLINE_LAMBDA { Rule::filter(in, out); };
      store_positions(half, rule, target.first.from(filter, offset).data, target.position_stride);
    }
  }
}

/// One vector of channels of the tile at column `left`, of which `cols` columns are wanted. Returns
/// the total of the sums, which is finite only if they all are.
template <int M>
TW_INLINE V transform_output(const std::byte* source, Index position_stride,
                             const Destination& target, Index left, Index cols, Index offset) {
  using Rule = WinogradRule<M>;
  constexpr int kSide = Rule::kSide;
  V half[M][kSide];
  for (int col = 0; col < kSide; ++col) {
    V column[kSide], transformed[M];
    const std::byte* position = source + col * position_stride;
    TW_UNROLL for (V& value : column) {
      value = load_as<V>(position);
      walk(position, kSide * position_stride);
    }
    Rule::output(column, transformed);
    TW_UNROLL for (int row = 0; row < M; ++row) half[row][col] = transformed[row];
  }

  const V bias = load(target.bias + offset / sizeof(float));
  const V floor = splat(target.relu ? 0 : -kInfinity<float>);
  V total{};
  for (Index row = 0; row < target.height; ++row) {
    V sums[M];
    Rule::output(half[row], sums);
    V row_total = sums[0];
    TW_UNROLL for (int col = 1; col < M; ++col) row_total += sums[col];
    total += row_total;
    TW_UNROLL for (V& sum : sums) sum += bias;
    if (target.residual.data != nullptr) {
      const std::byte* residual = target.residual.at(row, left) + offset;
      TW_UNROLL for (int col = 0; col < M; ++col) {
        if (col < cols) sums[col] += load_as<V>(residual + col * target.residual.col_stride);
      }
    }
    std::byte* out = target.out.at(row, left) + offset;
    TW_UNROLL for (int col = 0; col < M; ++col) {
      if (col < cols) store(out + col * target.out.col_stride, max(floor, sums[col]));
    }
  }
  return total;
}

template <int M>
bool transform_outputs(TileMatrices source, Index vectors, const Destination& destination) {
  const Destination target = destination;  // Or each store would make the compiler read it again.
  V zero_if_finite{};
  for (Index left = 0, tile = 0; left < target.width; left += M, ++tile) {
    for (Index offset = 0; offset < vectors * kVectorBytes; offset += kVectorBytes) {
      const V total =
          transform_output<M>(source.first.from(tile, offset).data, source.position_stride, target,
                              left, target.width - left, offset);
      zero_if_finite = fma(total, V{}, zero_if_finite);
    }
  }
  return !any(zero_if_finite != 0);
}

template <int M>
constexpr WinogradKernels kKernels = {transform_inputs<M>, transform_filters<M>,
                                      transform_outputs<M>};

}  // namespace

const WinogradKernels* winograd_kernels(int tile) {
  const WinogradKernels* found = nullptr;
  for_constants<sizeof kWinogradTiles / sizeof(int)>([&](auto index) TW_INLINE_LAMBDA {
    if (tile == kWinogradTiles[index()]) found = &kKernels<kWinogradTiles[index()]>;
  });
  return found;
}

}  // namespace tilewright::TW_ISA
