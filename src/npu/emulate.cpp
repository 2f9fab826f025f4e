// A launch on the caller's arrays, and its estimated time on the device.
#include <cstring>

#include "base/available_memory.hpp"
#include "base/memory.hpp"
#include "base/validate.hpp"
#include "npu/machine.hpp"

namespace tilewright::npu {
namespace {

// Fitted to published times of a 2048×8192 product on npu2: 8.1 ms on one core, at best 0.68 ms on
// eight, and 52 µs for a launch.
constexpr double kLaunchSeconds = 52e-6;
constexpr double kStreamBytesPerSecond = 4.2e9;
constexpr double kHostBytesPerSecond = 53e9;
// Assumed: one 16-lane multiply-add a cycle at 1 GHz.
constexpr double kProductsPerSecond = 16e9;

Estimate time_of(const Traffic& traffic) {
  const double stream = traffic.busiest_stream_bytes / kStreamBytesPerSecond;
  const double memory = traffic.host_bytes / kHostBytesPerSecond;
  const double core = traffic.busiest_core_products / kProductsPerSecond;
  return {kLaunchSeconds + std::max({stream, memory, core}), stream, memory, core};
}

void check_operand(const HostBuffer& wanted, const View& given) {
  check_layout(kOperation, wanted.name, given);
  check_not_null(kOperation, wanted.name, given, given.data);
  if (given.dtype != wanted.dtype) {
    fail_type(kOperation, wanted.name, " must be ", wanted.dtype, ", but is ", given.dtype);
  }
  const Dims matrix{wanted.rows, wanted.columns};
  if (given.shape != matrix && !(wanted.columns == 1 && given.shape == Dims{wanted.rows})) {
    fail_value(kOperation, wanted.name, " must have shape ", matrix, ", but has ", given.shape);
  }
}

// Calls `visit(offset in the array, offset in the padded buffer, length)`, all in bytes.
template <class Visit>
void for_each_span(const Layout& array, const HostBuffer& padded, const Visit& visit) {
  const Index width = size_of(array.dtype);
  const Index columns = array.rank() == 2 ? array.shape[1] : 1;
  const Index step = array.rank() == 2 ? array.strides[1] : 1, run = step == 1 ? columns : 1;
  for (Index row = 0; row < array.shape[0]; ++row) {
    for (Index column = 0; column < columns; column += run) {
      visit((row * array.strides[0] + column * step) * width,
            (row * padded.columns + column) * width, run * width);
    }
  }
}

}  // namespace

Estimate estimate(const Design& design) {
  require_sound(design);
  return time_of(launch(design, nullptr));
}

Estimate emulate(const Design& design, const View& a, const View& b, const MutableView& c) {
  require_sound(design);
  const View arrays[] = {a, b, c};
  for (int index = 0; index <= kOutput; ++index) {
    check_operand(operand(design.shape, index), arrays[index]);
  }
  check_output_layout(kOperation, "c", c, c.shape);

  Buffer buffers[3];
  HostMemory memory;
  for (int index = 0; index <= kOutput; ++index) {
    const HostBuffer padded = operand(design.padded, index);
    const Index bytes = padded.elements() * size_of(padded.dtype);
    check_available_memory(kOperation, bytes);
    buffers[index] = Buffer(kOperation, bytes);
    memory[index] = buffers[index].data();
    std::memset(memory[index], 0, bytes);
    if (index == kOutput) continue;
    const auto* source = static_cast<const std::byte*>(arrays[index].data);
    for_each_span(arrays[index], padded, [&](Index from, Index to, Index length) {
      std::memcpy(memory[index] + to, source + from, length);
    });
  }
  const Traffic traffic = launch(design, &memory);
  for_each_span(c, operand(design.padded, kOutput), [&](Index to, Index from, Index length) {
    std::memcpy(static_cast<std::byte*>(c.data) + to, memory[kOutput] + from, length);
  });
  return time_of(traffic);
}

}  // namespace tilewright::npu
