#include "conv/padding.hpp"

#include <algorithm>
#include <cmath>

#include "conv/filters.hpp"

namespace tilewright::conv {
namespace {

constexpr Index kScannedChannels = 64;

bool is_finite_tap(const SumKernels& kernels, const View& weights, Index filter, Index tap) {
  alignas(kCacheLineBytes) float values[kScannedChannels];
  const Matrix row = tap_of(weights, tap, filter).transposed();
  for (Index channel = 0; channel < weights.shape[1]; channel += kScannedChannels) {
    const Index count = lesser(kScannedChannels, weights.shape[1] - channel);
    kernels.read(row.at(0, channel), 1, count, {reinterpret_cast<std::byte*>(values)});
    if (!std::all_of(values, values + count, [](float v) { return std::isfinite(v); }))
      return false;
  }
  return true;
}

}  // namespace

Range Zones::taps_at(Index output) const {
  if (!skips_) return {0, axis_.taps};
  const auto first_reaching = [&](Index input) {
    const Index distance = greater(input + axis_.padding - output * axis_.stride, 0);
    return lesser(ceil_div(distance, axis_.dilation), axis_.taps);
  };
  return {first_reaching(0), first_reaching(axis_.input)};
}

/// A zone ends where the tap before its first enters the image, or its last leaves.
Index Zones::end_of_zone(Index output) const {
  if (!skips_) return axis_.output;
  const Range taps = taps_at(output);
  const auto first_reaching = [&](Index tap, Index input) {
    if (tap < 0) return axis_.output;
    return ceil_div(input + axis_.padding - tap * axis_.dilation, axis_.stride);
  };
  return lesser(first_reaching(taps.begin - 1, 0), first_reaching(taps.end - 1, axis_.input));
}

void spread_skipped_nans(const SumKernels& kernels, const Problem& problem, const Zones& rows,
                         const Zones& cols, const View& weights, const Images& out) {
  alignas(kCacheLineBytes) float nans[kScannedChannels];
  std::ranges::fill(nans, std::nanf(""));
  const auto spoil = [&](Index filter, Range patch_rows, Range patch_cols) {
    for (Index image = 0; image < problem.images; ++image) {
      for (Index row = patch_rows.begin; row < patch_rows.end; ++row) {
        kernels.write({reinterpret_cast<std::byte*>(nans), 0}, patch_cols.size(), 1,
                      out.pixels(image, row, patch_cols.begin, filter));
      }
    }
  };
  for (Index filter = 0; filter < weights.shape[0]; ++filter) {
    // The smallest rectangle around the filter's bad taps.
    Range bad_rows{problem.rows.taps, 0}, bad_cols{problem.cols.taps, 0};
    for (Index tap = 0; tap < problem.taps(); ++tap) {
      if (is_finite_tap(kernels, weights, filter, tap)) continue;
      const Index row = tap / problem.cols.taps, col = tap % problem.cols.taps;
      bad_rows = {lesser(bad_rows.begin, row), greater(bad_rows.end, row + 1)};
      bad_cols = {lesser(bad_cols.begin, col), greater(bad_cols.end, col + 1)};
    }
    if (bad_rows.empty()) continue;
    const auto misses = [](Range taps, Range bad) {
      return bad.begin < taps.begin || bad.end > taps.end;
    };
    rows.for_each({0, problem.rows.output}, [&](Range patch_rows, Range row_taps) {
      cols.for_each({0, problem.cols.output}, [&](Range patch_cols, Range col_taps) {
        if (misses(row_taps, bad_rows) || misses(col_taps, bad_cols)) {
          spoil(filter, patch_rows, patch_cols);
        }
      });
    });
  }
}

}  // namespace tilewright::conv
