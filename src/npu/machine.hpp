// The array at work: rings of buffers, the streams between them, and the cores' programs.
#pragma once

#include <array>
#include <cstddef>

#include "npu/design.hpp"

namespace tilewright::npu {

/// The host's padded a, b and c.
using HostMemory = std::array<std::byte*, 3>;

/// What one launch moved and computed.
struct Traffic {
  double busiest_stream_bytes = 0, host_bytes = 0, busiest_core_products = 0;
};

/// Runs one launch of a design that is within its device's limits. Without `memory` it moves no
/// data, which finds the same stalls much sooner. Throws if the launch does not end cleanly.
Traffic launch(const Design& design, const HostMemory* memory);

}  // namespace tilewright::npu
