#include "limits/kernels.hpp"
#include "simd/vec.hpp"

namespace tilewright::TW_ISA {

void read_streams(const std::byte* data, Index run_bytes, int streams) {
  for (Index offset = 0; offset < run_bytes; offset += 256) {
    // The CPU's prefetcher follows each load instruction, so every stream gets its own.
    TW_UNROLL for (int stream = 0; stream < kMostReadStreams; ++stream) {
      if (stream == streams) break;
      TW_UNROLL for (int byte = 0; byte < 256; byte += kVectorBytes) {
        auto value = load_as<Vec<float>>(data + stream * run_bytes + offset + byte);
        forget_value(value);
      }
    }
  }
}

}  // namespace tilewright::TW_ISA
