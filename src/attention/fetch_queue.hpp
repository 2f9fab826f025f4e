// Prefetching for attention, whose products work in cache and leave the memory idle.
#pragma once

#include <array>
#include <bit>

#include "tile/kernels.hpp"

namespace tilewright {

/// Rows of the caller's arrays that are needed soon. Each product fetches as many as it has rows.
class FetchQueue {
 public:
  bool empty() const { return first_ == count_; }

  void add(const Matrix& matrix, Range rows, Index cols) {
    if (matrix.col_stride != 1 || rows.empty() || count_ == regions_.size()) return;
    regions_[count_++] = {rows_of(matrix).from(rows.begin), rows.size(),
                          cols * size_of(matrix.dtype)};
  }

  /// Has the product prefetch the next rows. The queue must not be empty.
  void hand_to(TileProduct& product) {
    constexpr Index kRowsLater = 16, kMostStepBytes = 16;
    Region& region = regions_[first_];
    const std::size_t step_bytes = ceil_div(region.row_bytes, greater(product.steps, 1));
    product.lookahead = {region.rows.from(-kRowsLater),
                         lesser(static_cast<Index>(std::bit_ceil(step_bytes)), kMostStepBytes),
                         product.steps, kRowsLater};
    region.rows = region.rows.from(product.rows);
    region.count -= product.rows;
    if (region.count <= 0) ++first_;
  }

 private:
  struct Region {
    Rows rows;
    Index count, row_bytes;
  };
  std::array<Region, 4> regions_;
  std::size_t first_ = 0, count_ = 0;
};

}  // namespace tilewright
