#include "npu/device.hpp"

namespace tilewright::npu {

const Device& find_device(const std::string& name) {
  static constexpr Device kDevices[] = {{"npu1", 4, "aie2", "NPU1"}, {"npu2", 8, "aie2p", "NPU2"}};
  for (const Device& device : kDevices) {
    if (name == device.name) return device;
  }
  fail_value(kOperation, "unknown device '", name, "'; the devices are npu1 and npu2");
}

const TileLimits& limits_of(const Tile& tile) {
  static constexpr TileLimits kShim{"shim tile", 0, 2, 16, 16, kShimLoops, 1023, 1 << 20};
  static constexpr TileLimits kMemory{"memory tile", 512 << 10, 6, 48, 64, 4, 1023, 1 << 17};
  static constexpr TileLimits kCore{"core", 64 << 10, 2, 16, 16, 3, 255, 1 << 13};
  return is_shim(tile) ? kShim : is_memory(tile) ? kMemory : kCore;
}

std::string describe(const Tile& tile) {
  return concat(limits_of(tile).kind, " (", tile.column, ", ", tile.row, ")");
}

}  // namespace tilewright::npu
