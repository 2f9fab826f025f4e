// The kernels of convolution. Their vectors always run along the channels.
#pragma once

#include "tile/kernels.hpp"

namespace tilewright {

/// The activations that the kernels apply themselves. NaN passes through.
struct Clamp {
  float low = -__builtin_inff(), high = __builtin_inff();
  bool is_active = false;
};

/// Steps that follow each other in a row of A, from `offset` bytes into it, and in B.
struct Run {
  Index offset = 0, first_step = 0, steps = 0;
};

/// Where a row of a product lies.
struct RowPlace {
  Index start;  ///< Bytes into A.
  Index index;  ///< Among the rows of the output, the addend and the residual.
};

struct Span {
  const std::byte *begin, *end;
};

/// Memory that the steps around the products will touch. Those steps do too little arithmetic to
/// hide their own waits, so the products fetch it for them, a little with each strip.
struct SpanQueue {
  Span *next = nullptr, *end = nullptr;
  double lines_per_multiply_add = 0;  ///< Of whole vectors.
};

/// A tile product whose rows of A lie anywhere and come in pieces, so that an image serves as its
/// own im2col matrix: out = clamp(bias + a·b + addend + residual).
struct IndirectProduct {
  Index rows = 0, cols = 0;
  const RowPlace* places = nullptr;
  const Run* runs = nullptr;
  Index run_count = 0;
  const std::byte* a = nullptr;
  /// Panels of `panel_steps` steps without gaps. The last has only the vectors that it needs.
  const std::byte* b = nullptr;
  Index panel_steps = 0;
  const float* bias = nullptr;  ///< Optional, like `addend` and `residual`.
  Rows addend{}, residual{}, out{};
  Clamp clamp{};
  /// Whether `out` and `residual` are the caller's: of the operands' type, and not yet in cache.
  bool out_is_final = false;
  /// The `a` and `b` of the next product, which this one fetches into the cache. Without
  /// `next_a` it fetches none of its own A either.
  const std::byte *next_a = nullptr, *next_b = nullptr;
  SpanQueue* lookahead = nullptr;  ///< Optional.
};

struct IndirectKernels {
  /// Whether the kernels of convolution stop at the last channel, and not at the end of its vector.
  bool masks_channels;
  void (*multiply)(const IndirectProduct&);
  /// Copies `count` pixels of `bytes`, at most a vector's, and pads each with zeros to a vector.
  void (*copy_short_pixels)(Rows source, Index count, Index bytes, Rows target);
  bool (*are_finite)(const std::byte* words, Index vectors);
};

/// Pixels of contiguous channels, in fp32 unless stated. Strides count bytes.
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

/// Where results go: out = clamp(sums + bias + residual), for `height`×`width` pixels.
struct Destination {
  Pixels out{}, residual{};  ///< `residual.data` may be null.
  Index height = 0, width = 0;
  const float* bias = nullptr;
  Clamp clamp{};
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

/// The transforms of F(m×m, 3×3), each with a lane for each channel or filter.
struct WinogradKernels {
  void (*transform_inputs)(const Window& source, Index channels, const TileStrip& target);
  /// Transforms `count` filters of nine rows each.
  void (*transform_filters)(Rows taps, Index count, Index vectors, TileMatrices target);
  /// Returns whether all sums were finite.
  bool (*transform_outputs)(const TileStrip& source, Index channels, const Destination& target);
};

inline constexpr int kWinogradTiles[] = {2, 4, 5, 6, 8};

/// Each channel with a filter of its own.
struct DepthwiseProduct {
  Window source{};
  Destination target{};
  Index channels = 0;
  Index filter_rows = 0, filter_cols = 0;
  Index row_step = 1, col_step = 1, row_dilation = 1, col_dilation = 1;
  const std::byte* filters = nullptr;  ///< For each vector of channels, a vector for each tap.
  const std::byte* zeros = nullptr;    ///< A vector.
  bool is_cold = false;                ///< Whether the images are worth prefetching.
};

using DepthwiseKernel = void (*)(const DepthwiseProduct&);

struct DepthwiseKernels {
  /// For filters of this width and `col_step` with no dilation across, or null. The window may
  /// reach any way above and below the image, and half a filter past its sides.
  DepthwiseKernel (*find_sliding)(Index filter_cols, Index col_step);
  /// Any filter, in a window that stays inside the image.
  DepthwiseKernel general;
};

/// Null unless this instruction set builds the product for `operand`.
TW_DECLARE_KERNELS(const IndirectKernels* indirect_kernels(DType operand));
TW_DECLARE_KERNELS(const WinogradKernels* winograd_kernels(int tile));
/// For a source and a target of this type. Null for fp16.
TW_DECLARE_KERNELS(const DepthwiseKernels* depthwise_kernels(DType images));

}  // namespace tilewright
