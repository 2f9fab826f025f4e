// Filters in Winograd's domain.
#pragma once

#include "conv/method.hpp"

namespace tilewright::conv {

/// A tile's positions are read or written together, and must not share a set of the cache.
inline Index odd_lines(Index bytes) {
  return (ceil_div(bytes, kCacheLineBytes) | 1) * kCacheLineBytes;
}

/// Joins groups that are narrower than a vector, with zeros for the weights between them. A zero
/// would carry a NaN into another group, so this needs Winograd's check that all sums are finite.
Problem with_joined_groups(Problem problem, Index lanes);

/// The layout [group][block][position][pass][panel][channel], which the products read in order. It
/// depends on the filters' shape and type and the instruction set alone.
class WinogradFilters {
 public:
  /// Whole panels on every instruction set.
  static constexpr Index kBlockFilters = 64;

  WinogradFilters(const Problem& problem, Isa isa, int tile);

  /// In each group.
  Index blocks() const { return ceil_div(filters_, kBlockFilters); }
  Index block_bytes() const { return block_bytes_; }
  /// One channel of a block's filters, padded to whole vectors.
  Index row_bytes() const { return row_bytes_; }
  Range filters_of(Index block) const {
    return {block * kBlockFilters, lesser((block + 1) * kBlockFilters, filters_)};
  }
  /// The channels that are added up in one go, from `first` on.
  Range pass_from(Index first) const { return {first, lesser(first + pass_channels_, channels_)}; }
  /// Where a pass starts in its block.
  Index offset_of(Index position, Range pass) const {
    return position * position_bytes_ + pass.begin * row_bytes_;
  }

  void transform_block(const View& weights, Index group, Index block, std::byte* target) const;

 private:
  void read(const View& weights, Range filters, Range channels, Rows taps) const;

  const ProductKernels& products_;
  const SumKernels& sums_;
  const WinogradKernels& transforms_;
  Index channels_, filters_, joined_groups_, pass_channels_, row_bytes_, position_bytes_,
      block_bytes_;
};

}  // namespace tilewright::conv
