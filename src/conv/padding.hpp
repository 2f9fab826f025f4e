// Leaving out the taps that lie over the padding.
#pragma once

#include "conv/problem.hpp"

namespace tilewright::conv {

/// Cuts an axis of the output into zones, within which the same taps are multiplied.
class Zones {
 public:
  Zones() = default;
  /// Unless it `skips` the padding, there is one zone with all the taps.
  Zones(const Axis& axis, bool skips) : axis_(axis), skips_(skips && axis.is_padded()) {}

  bool reads_padding() const { return !skips_ && axis_.is_padded(); }
  Range taps_at(Index output) const;

  /// Calls `visit(part, taps)` for the part of `outputs` in each zone.
  template <class Visit>
  void for_each(Range outputs, const Visit& visit) const {
    for (Index first = outputs.begin; first < outputs.end;) {
      const Range part{first, lesser(end_of_zone(first), outputs.end)};
      visit(part, taps_at(first));
      first = part.end;
    }
  }

 private:
  Index end_of_zone(Index output) const;

  Axis axis_;
  bool skips_ = false;
};

/// Padding counts as zeros, whose product with a weight that is not finite is NaN. This writes
/// those to the outputs that skipped such a weight.
void spread_skipped_nans(const SumKernels& kernels, const Problem& problem, const Zones& rows,
                         const Zones& cols, const View& weights, const Images& out);

}  // namespace tilewright::conv
