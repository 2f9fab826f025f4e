#pragma once

#include <cstddef>

#include "simd/dispatch.hpp"

namespace tilewright {

inline constexpr int kMostReadStreams = 8;

/// Reads `streams` neighbouring runs side by side. `run_bytes` is a multiple of 256.
TW_DECLARE_KERNELS(void read_streams(const std::byte* data, Index run_bytes, int streams));

}  // namespace tilewright
