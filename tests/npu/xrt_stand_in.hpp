// The XRT calls of hw/npu/host.cpp. A launch runs the emitted kernel on one tile of the padded
// size.
#pragma once

#include <cstdlib>
#include <string>
#include <vector>

extern "C" void tw_zero(void* c);
extern "C" void tw_multiply(void* a, void* b, void* c);

enum {
  XCL_BO_FLAGS_CACHEABLE,
  XRT_BO_FLAGS_HOST_ONLY,
  XCL_BO_SYNC_BO_TO_DEVICE,
  XCL_BO_SYNC_BO_FROM_DEVICE,
  ERT_CMD_STATE_COMPLETED
};

namespace xrt {

struct xclbin {
  explicit xclbin(const std::string&) {}
  int get_uuid() const { return 0; }
};

struct device {
  explicit device(unsigned) {}
  void register_xclbin(const xclbin&) {}
};

struct hw_context {
  hw_context(const device&, int) {}
};

// The device has its own copy, so that a missing sync shows.
struct bo {
  std::vector<char> on_host, on_device;
  bo(const device&, size_t bytes, int, int) : on_host(bytes, 1), on_device(bytes, 1) {}
  size_t size() const { return on_host.size(); }
  template <class Pointer>
  Pointer map() {
    return reinterpret_cast<Pointer>(on_host.data());
  }
  void sync(int way) {
    way == XCL_BO_SYNC_BO_TO_DEVICE ? on_device = on_host : on_host = on_device;
  }
};

struct run {
  int wait() const { return ERT_CMD_STATE_COMPLETED; }
};

struct kernel {
  kernel(const hw_context&, const std::string&) {}
  int group_id(int argument) const { return argument; }
  run operator()(unsigned, bo&, unsigned, bo& a, bo& b, bo& c) {
    if (!std::getenv("SKIP_ZERO")) tw_zero(c.on_device.data());
    tw_multiply(a.on_device.data(), b.on_device.data(), c.on_device.data());
    return {};
  }
};

}  // namespace xrt
