// The devices and their limits, as mlir-aie's target model and verifiers state them.
#pragma once

#include <string>

#include "base/errors.hpp"
#include "tilewright/npu.hpp"

namespace tilewright::npu {

inline constexpr std::string_view kOperation = "npu";

inline constexpr Index kShimRow = 0, kMemoryRow = 1, kFirstCoreRow = 2, kCoreRows = 4;
/// DMAs address memory in words of this size.
inline constexpr Index kWordBytes = 4;
inline constexpr Index kStackBytes = 1024;
/// A shim's outermost loop, and the transfers that one of its channels can queue.
inline constexpr Index kMaxIterations = 64, kQueueDepth = 4;
/// The loops of a shim's pattern.
inline constexpr Index kShimLoops = 4;

struct Device {
  const char* name;
  Index columns;
  const char* compiler_target;
  const char* iron_class;
};
/// Throws if there is none of that name.
const Device& find_device(const std::string& name);

struct TileLimits {
  const char* kind;
  Index memory_bytes, channels, descriptors, locks;
  /// Of a pattern. Strides, and the size of the innermost loop, count words.
  Index loops, max_size, max_stride;
};
const TileLimits& limits_of(const Tile& tile);

inline bool is_shim(const Tile& tile) { return tile.row == kShimRow; }
inline bool is_memory(const Tile& tile) { return tile.row == kMemoryRow; }
inline bool is_core(const Tile& tile) { return tile.row >= kFirstCoreRow; }

/// Such as "memory tile (0, 1)".
std::string describe(const Tile& tile);

}  // namespace tilewright::npu
