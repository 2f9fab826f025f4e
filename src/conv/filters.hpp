// Reading the caller's filters.
#pragma once

#include "tile/kernels.hpp"
#include "tilewright/view.hpp"

namespace tilewright::conv {

/// One tap of the filters from `filter` on, with a row for each channel and a column for each
/// filter.
inline Matrix tap_of(const View& w, Index tap, Index filter) {
  const Matrix first{const_cast<void*>(w.data), w.dtype, w.strides[1], w.strides[0]};
  return first.at(0, filter).advanced(tap / w.shape[3] * w.strides[2] +
                                      tap % w.shape[3] * w.strides[3]);
}

/// Whether each filter is contiguous, with these axes from the innermost on.
inline bool is_stored_as(const Layout& w, std::initializer_list<int> axes) {
  Index step = 1;
  for (const int axis : axes) {
    if (w.shape[axis] != 1 && w.strides[axis] != step) return false;
    step *= w.shape[axis];
  }
  return true;
}

/// [C][R][S], with more than one tap.
inline bool is_planar(const Layout& w) {
  return w.shape[2] * w.shape[3] > 1 && is_stored_as(w, {3, 2, 1});
}

/// [R][S][C].
inline bool has_adjoining_taps(const Layout& w) { return is_stored_as(w, {1, 3, 2}); }

/// Room for `kRows` rows of the widest panel.
struct TapBuffer {
  static constexpr Index kRows = 144;
  alignas(kCacheLineBytes) std::byte bytes[kRows * 256];
};

/// Gives a row in fp32 for each tap of each channel, with a lane for each filter.
inline void read_taps(const SumKernels& kernels, const View& w, Range filters, Range channels,
                      Rows target) {
  const Index taps = w.shape[2] * w.shape[3];
  if (is_planar(w)) {
    Matrix all = tap_of(w, 0, filters.begin).at(channels.begin, 0);
    all.row_stride = 1;
    return kernels.read(all, channels.size() * taps, filters.size(), target);
  }
  for (Index tap = 0; tap < taps; ++tap) {
    kernels.read(tap_of(w, tap, filters.begin).at(channels.begin, 0), channels.size(),
                 filters.size(), {target.from(tap).data, taps * target.stride});
  }
}

}  // namespace tilewright::conv
