// The kernels of convolution. Their vectors always run along the channels.
#pragma once

#include "tile/kernels.hpp"

namespace tilewright {

/// Steps that follow each other in a row of A, from `offset` bytes into it.
struct Run {
  Index offset = 0, steps = 0;
};

/// A tile product whose rows of A lie anywhere and come in pieces, so that an image serves as its
/// own im2col matrix: out = relu(bias + a·b + addend + residual). `a.stride` and B's strides are
/// unused, as B's panels follow each other without gaps.
struct IndirectProduct : TileProduct {
  const Index* row_starts = nullptr;  ///< Bytes from `a.data` to each row.
  const Run* runs = nullptr;          ///< Their steps add up to `steps`.
  Index run_count = 0;
  const float* bias = nullptr;  ///< Optional, like `residual`.
  Rows residual{};
  bool relu = false;
  /// The `a.data` and `b.data` of the next product, which this one fetches into the cache.
  const std::byte *next_a = nullptr, *next_b = nullptr;
};
using IndirectMultiply = void (*)(const IndirectProduct&);

/// Pixels of contiguous fp32 channels. Strides count bytes.
struct Pixels {
  std::byte* data = nullptr;
  Index row_stride = 0, col_stride = 0;

  TW_INLINE std::byte* at(Index row, Index col) const {
    return data + row * row_stride + col * col_stride;
  }
};

/// A view from (`top`, `left`) on an image that is zero outside `height`×`width`.
struct Window {
  Pixels image;
  Index height = 0, width = 0, top = 0, left = 0;
};

/// Where results go: out = relu(sums + bias + residual), for `height`×`width` pixels.
struct Destination {
  Pixels out{}, residual{};  ///< `residual.data` may be null.
  Index height = 0, width = 0;
  const float* bias = nullptr;
  bool relu = false;
};

/// Tiles in Winograd's domain: a matrix for each position in a tile, with a row for each tile.
struct TileMatrices {
  Rows first;
  Index position_stride = 0;

  TW_INLINE Rows at(Index position, Index row) const {
    return first.from(row, position * position_stride);
  }
};

/// Tiles that lie side by side in an image. Each has `height` outputs down and all of its outputs
/// across, but the last has `last_width`, and its row is at `last` instead of after the others.
struct TileStrip {
  TileMatrices matrices;
  std::byte* last = nullptr;
  Index count = 0, height = 0, last_width = 0;
};

/// The transforms of F(m×m, 3×3), each on `vectors` vectors of channels.
struct WinogradKernels {
  void (*transform_inputs)(const Window& source, Index vectors, const TileStrip& target);
  /// Transforms `count` filters of nine rows each.
  void (*transform_filters)(Rows taps, Index count, Index vectors, TileMatrices target);
  /// Returns whether all sums were finite.
  bool (*transform_outputs)(const TileStrip& source, Index vectors, const Destination& target);
};

inline constexpr int kWinogradTiles[] = {2, 4, 5, 6};

/// Each channel with a filter of its own.
struct DepthwiseProduct {
  Window source{};
  Destination target{};
  Index vectors = 0;
  Index filter_rows = 0, filter_cols = 0;
  Index row_step = 1, col_step = 1, row_dilation = 1, col_dilation = 1;
  const std::byte* filters = nullptr;  ///< For each vector of channels, a vector for each tap.
  const std::byte* zeros = nullptr;    ///< A pixel.
};

struct DepthwiseKernels {
  /// 3×3 filters with a `col_step` of 1 or 2 and no dilation. The window may reach one column
  /// past each side of the image.
  void (*sliding)(const DepthwiseProduct&);
  /// Any filter, in a window that stays inside the image.
  void (*general)(const DepthwiseProduct&);
};

/// Null unless this instruction set builds the product for `operand`.
TW_DECLARE_KERNELS(IndirectMultiply indirect_multiply(DType operand));
TW_DECLARE_KERNELS(const WinogradKernels* winograd_kernels(int tile));
TW_DECLARE_KERNELS(const DepthwiseKernels* depthwise_kernels());

}  // namespace tilewright
