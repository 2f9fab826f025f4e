#include "conv/winograd_filters.hpp"

#include <cstring>

#include "base/errors.hpp"
#include "conv/filters.hpp"

namespace tilewright::conv {
namespace {

constexpr Index kTaps = 9;

/// The rounding error of a sum grows with its length and the output transform magnifies it, so the
/// larger tiles add their channels up in shorter passes. A half type's own rounding hides all that.
Index max_pass_channels(int tile, DType dtype) {
  return dtype != DType::f32 || tile < 5 ? 256 : tile == 5 ? 128 : 64;
}

}  // namespace

Problem with_joined_groups(Problem problem, Index lanes) {
  Index count = greater(lanes / greater(problem.channels, problem.filters), 1);
  while (problem.groups % count != 0) --count;
  problem.joined_groups = count;
  problem.groups /= count;
  problem.channels *= count;
  problem.filters *= count;
  return problem;
}

WinogradFilters::WinogradFilters(const Problem& problem, Isa isa, int tile)
    : products_(*find_product_kernels(isa, DType::f32)),
      sums_(find_sum_kernels(isa, DType::f32)),
      transforms_(*TW_SELECT_KERNELS_NO_DOT(isa, winograd_kernels)(tile)),
      channels_(problem.channels),
      filters_(problem.filters),
      joined_groups_(problem.joined_groups),
      pass_channels_(even_block(channels_, max_pass_channels(tile, problem.layouts.x.dtype), 16)),
      row_bytes_(round_up(filters_of(0).size(), products_.lanes) * products_.word_bytes),
      position_bytes_(odd_lines(checked_product(kOperation, channels_, row_bytes_))),
      block_bytes_(checked_product(kOperation, (tile + 2) * (tile + 2), position_bytes_)) {}

/// Joined groups fit one vector, so they are read all at once.
void WinogradFilters::read(const View& weights, Range filters, Range channels, Rows taps) const {
  if (joined_groups_ == 1) return read_taps(sums_, weights, filters, channels, taps);
  const Index own_channels = channels_ / joined_groups_, own_filters = filters_ / joined_groups_;
  std::memset(taps.data, 0, channels_ * kTaps * taps.stride);
  for (Index group = 0; group < joined_groups_; ++group) {
    const Index first = group * own_filters;
    read_taps(sums_, weights, {filters.begin + first, filters.begin + first + own_filters},
              {0, own_channels},
              taps.from(group * own_channels * kTaps, first * products_.word_bytes));
  }
}

void WinogradFilters::transform_block(const View& weights, Index group, Index block,
                                      std::byte* target) const {
  constexpr Index kChannels = TapBuffer::kRows / kTaps;
  TapBuffer buffer;
  const Rows taps{buffer.bytes, products_.panel_bytes()};
  const Index end = group * filters_ + filters_of(block).end, panel = products_.panel_cols();
  for (Range pass = pass_from(0); !pass.empty(); pass = pass_from(pass.end)) {
    Rows rows{target + offset_of(0, pass)};
    for (Index filter = group * filters_ + filters_of(block).begin; filter < end; filter += panel) {
      const Range filters{filter, lesser(filter + panel, end)};
      rows.stride = products_.vectors_for(filters.size()) * products_.vector_bytes();
      for (Index channel = pass.begin; channel < pass.end; channel += kChannels) {
        const Range channels{channel, lesser(channel + kChannels, pass.end)};
        read(weights, filters, channels, taps);
        transforms_.transform_filters(taps, channels.size(), products_.vectors_for(filters.size()),
                                      {rows, position_bytes_});
        rows = rows.from(channels.size());
      }
    }
  }
}

}  // namespace tilewright::conv
