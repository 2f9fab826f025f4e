// Runs the design on the NPU and compares the result with fp64. The Makefile gives the sizes.
// It has not been built against XRT, nor run on a board.
#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#include <xrt/xrt_hw_context.h>
#include <xrt/xrt_kernel.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iterator>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr size_t kM = SHAPE_M, kK = SHAPE_K, kN = SHAPE_N;
constexpr size_t kPaddedM = PADDED_M, kPaddedK = PADDED_K, kPaddedN = PADDED_N;

double widen(uint16_t bf16) {
  const uint32_t bits = uint32_t{bf16} << 16;
  float value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

// Random bf16 values in the first rows and columns, and zeros in the padding.
void fill(xrt::bo& buffer, size_t rows, size_t columns, size_t stride, std::mt19937& random) {
  auto* data = buffer.map<uint16_t*>();
  std::memset(data, 0, buffer.size());
  for (size_t i = 0; i < rows * columns; ++i) {
    const float value = std::uniform_real_distribution<float>(-1, 1)(random);
    uint32_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    data[i / columns * stride + i % columns] = bits >> 16;
  }
}

size_t count_wrong(const uint16_t* a, const uint16_t* b, const float* c) {
  size_t wrong = 0;
  for (size_t row = 0; row < kM; ++row) {
    for (size_t column = 0; column < kN; ++column) {
      double sum = 0, magnitude = 0;
      for (size_t i = 0; i < kK; ++i) {
        const double term = widen(a[row * kPaddedK + i]) * widen(b[i * kPaddedN + column]);
        sum += term;
        magnitude += std::abs(term);
      }
      const double actual = c[row * kPaddedN + column];
      if (!(std::abs(actual - sum) <= kK * 0x1p-23 * magnitude) && wrong++ < 10) {
        std::printf("(%zu, %zu) is %g, not %g\n", row, column, actual, sum);
      }
    }
  }
  return wrong;
}

size_t run(const std::string& xclbin_path, const std::string& instructions_path) {
  std::ifstream file(instructions_path, std::ios::binary);
  const std::vector<char> instructions(std::istreambuf_iterator<char>(file), {});
  if (instructions.empty()) throw std::runtime_error("cannot read " + instructions_path);

  xrt::device device(0);
  const xrt::xclbin xclbin(xclbin_path);
  device.register_xclbin(xclbin);
  const xrt::hw_context context(device, xclbin.get_uuid());
  xrt::kernel kernel(context, "MLIR_AIE");

  xrt::bo code(device, instructions.size(), XCL_BO_FLAGS_CACHEABLE, kernel.group_id(1));
  xrt::bo a(device, kPaddedM * kPaddedK * 2, XRT_BO_FLAGS_HOST_ONLY, kernel.group_id(3));
  xrt::bo b(device, kPaddedK * kPaddedN * 2, XRT_BO_FLAGS_HOST_ONLY, kernel.group_id(4));
  xrt::bo c(device, kPaddedM * kPaddedN * 4, XRT_BO_FLAGS_HOST_ONLY, kernel.group_id(5));
  std::copy(instructions.begin(), instructions.end(), code.map<char*>());
  std::mt19937 random(1);
  fill(a, kM, kK, kPaddedK, random);
  fill(b, kK, kN, kPaddedN, random);
  std::fill_n(c.map<float*>(), kPaddedM * kPaddedN, NAN);
  for (xrt::bo* buffer : {&code, &a, &b, &c}) buffer->sync(XCL_BO_SYNC_BO_TO_DEVICE);

  const unsigned run_instructions = 3, words = instructions.size() / 4;
  if (kernel(run_instructions, code, words, a, b, c).wait() != ERT_CMD_STATE_COMPLETED) {
    throw std::runtime_error("the launch did not complete");
  }
  c.sync(XCL_BO_SYNC_BO_FROM_DEVICE);
  return count_wrong(a.map<uint16_t*>(), b.map<uint16_t*>(), c.map<float*>());
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::runtime_error("usage: host DESIGN.xclbin INSTRUCTIONS.bin");
    const size_t wrong = run(argv[1], argv[2]);
    std::printf("%s: %zu of %zu results are wrong\n", wrong ? "FAIL" : "PASS", wrong, kM * kN);
    return wrong != 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
