// How large a BlockProduct's blocks are, and where they lie in its scratch.
#include <algorithm>
#include <bit>

#include "base/memory.hpp"
#include "tile/block_product.hpp"
#include "tilewright/runtime.hpp"

namespace tilewright {
namespace {

// Depths fix the order of sums, so they are constants and not taken from the caches. All of these
// are empirical.
constexpr Index kPackedSteps = 512, kDotDepthBytes = 32 << 10;
constexpr Index kStepsInL1 = 128, kPrepackedStepsOfOneStrip = 4096;
constexpr Index kMostStreams = 128;

// Enough rows to make packing B a percent of the work.
constexpr Index kPackedRows = 1152;

/// Each row of a row-major B is a stream of its own, and the sums are reloaded after each block of
/// them. Few streams suit the memory, and many suit the sums.
Index rows_to_stream(const ProductKernels& kernels, const ProductShape& shape) {
  if (!shape.b_is_cold) return kMostStreams;
  const Index row_bytes = shape.cols * size_of(shape.input);
  const Index short_rows = row_bytes <= 2 * kShortRowBytes ? (32 << 10) / row_bytes : 0;
  const Index long_rows =
      shape.rows > kernels.tile_rows ? (shape.rows > 16 ? 32 : 16) * kernels.group : kFewStreams;
  const auto wanted = std::bit_floor<std::size_t>(greater(long_rows, short_rows));
  return lesser(static_cast<Index>(wanted), kMostStreams);
}

}  // namespace

BlockProduct::BlockProduct(Isa isa, Method method, const ProductShape& shape)
    : products_(find_product_kernels(isa, shape.input)),
      sums_(&find_sum_kernels(isa, products_->sum)),
      method_(method),
      shape_(shape) {
  const ProductKernels& kernels = *products_;
  choose_blocks();
  const Index steps = kernels.steps_for(greater(block_depth_, edge_depth_));
  const Index b_cols = method == Method::packed ? max_cols_ : kernels.panel_cols();
  a_stride_ = kernels.row_bytes_for(steps);
  ScratchLayout layout("matmul");
  layout.add(method == Method::dots ? 0 : steps * b_cols, kernels.word_bytes);
  a_offset_ = layout.add(group_rows_, a_stride_);
  sums_offset_ = layout.add(shape.depth > block_depth_ ? max_rows_ : group_rows_,
                            kernels.row_bytes_for(max_cols_));
  row_offsets_offset_ = layout.add(group_rows_, kernels.word_bytes);
  scratch_bytes_ = layout.bytes();
}

void BlockProduct::choose_blocks() {
  const ProductKernels& kernels = *products_;
  const Index rows = shape_.rows, depth = shape_.depth, cols = shape_.cols;
  const Index panel = kernels.panel_cols(), l2_bytes = cpu_info().l2_bytes;
  const Index operand_bytes = size_of(kernels.operand);
  group_rows_ = lesser(rows, method_ == Method::streamed ? kStreamedRows : kGroupRows);
  max_rows_ = method_ == Method::packed ? lesser(rows, kPackedRows) : group_rows_;
  Index col_limit = 0;
  if (method_ == Method::packed) {
    // A little over the limit is cheaper than a second pass.
    const Index limit = kPackedSteps * kernels.group;
    block_depth_ = even_block(depth, depth <= limit * 4 / 3 ? depth : limit, 4 * kernels.group);
    col_limit = l2_bytes / 2 / greater(block_depth_ * operand_bytes, 512);
  } else if (method_ == Method::dots) {
    // One strip reads whole columns, in the longest runs. More need A to stay in L1.
    const bool one_strip = rows <= kernels.dot_rows;
    const Index bytes =
        one_strip ? kDotDepthBytes : std::clamp<Index>(kDotDepthBytes / group_rows_, 2048, 4096);
    block_depth_ = even_block(depth, bytes / operand_bytes, 64);
    col_limit = one_strip ? 4096 : 1024;
  } else if (shape_.prepacked) {
    const Index steps = rows <= kernels.tile_rows       ? kPrepackedStepsOfOneStrip
                        : rows <= 2 * kernels.tile_rows ? kStepsInL1
                                                        : kPackedSteps;
    block_depth_ = even_block(depth, steps * kernels.group, kernels.group);
    col_limit = 1024;
  } else {
    edge_depth_ = lesser(round_up(greater(depth, 1), kernels.group), kMostStreams);
    block_depth_ = lesser(edge_depth_, rows_to_stream(kernels, shape_));
    col_limit = l2_bytes / 4 / (group_rows_ * kernels.word_bytes);
    // Strips that share B keep this block of it and the next in L2.
    if (rows > kernels.tile_rows) {
      col_limit = lesser(col_limit, l2_bytes / 16 / (block_depth_ * size_of(shape_.input)));
    }
  }
  max_cols_ = even_block(cols, greater(col_limit & -panel, panel), panel);
  // Small rows go in larger groups, which share the cost of a call.
  const Index row_bytes = kernels.row_bytes_for(greater(max_cols_, kernels.steps_for(depth)));
  if (method_ == Method::packed && 2 * kGroupRows * row_bytes <= kGroupBytes) {
    group_rows_ = lesser(rows, 2 * kGroupRows);
  }
}

}  // namespace tilewright
