#include "limits/limits.hpp"

#include <chrono>
#include <cstring>

#include "base/memory.hpp"
#include "limits/kernels.hpp"
#include "parallel/parallel.hpp"
#include "tile/kernels.hpp"

namespace tilewright {
namespace {

/// The shortest time in which every thread runs `work(thread)`.
template <class Work>
double best_seconds(int trials, int threads, const Work& work) {
  double best = 1e9;
  for (int trial = 0; trial < trials; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    parallel_for(threads, threads, [&](Index thread, int /*worker*/) { work(thread); });
    best = std::min(
        best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

}  // namespace

double measure_peak(DType input) {
  const ProductKernels* kernels = find_product_kernels(active_isa(), input);
  if (kernels == nullptr) fail_type("measure_peak", "there is no product of ", input);
  constexpr Index kRepeats = 1 << 19;
  const int threads = available_threads();
  const double seconds = best_seconds(12, threads, [&](Index) { kernels->spin_at_peak(kRepeats); });
  return threads * kRepeats * kernels->spin_at_peak(1) / seconds;
}

double measure_read_bandwidth(Index bytes) {
  const int threads = available_threads();
  // An odd number of 256-byte steps in each stream keeps them in different cache sets.
  const Index share =
      (greater(bytes / threads / kMostReadStreams / 256, 1) | 1) * 256 * kMostReadStreams;
  const Buffer buffer("measure_read_bandwidth", share * threads);
  std::memset(buffer.data(), 1, buffer.bytes());
  const Index repeats = ceil_div(Index{64} << 20, share);
  const auto read = TW_SELECT_KERNELS_NO_DOT(active_isa(), read_streams);
  double seconds = 1e9;
  // Some CPUs need several streams to keep the memory busy.
  for (int streams : {1, 4, kMostReadStreams}) {
    seconds = std::min(seconds, best_seconds(3, threads, [&](Index thread) {
                         for (Index i = 0; i < repeats; ++i)
                           read(buffer.data() + thread * share, share / streams, streams);
                       }));
  }
  return static_cast<double>(buffer.bytes() * repeats) / seconds;
}

Index uncached_bytes() {
  return greater(Index{256} << 20, lesser(8 * cpu_info().l3_bytes, 1 << 30));
}

}  // namespace tilewright
