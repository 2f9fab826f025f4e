#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/available_memory.hpp"
#include "base/errors.hpp"
#include "support/isa_test.hpp"
#include "tilewright/bigint.hpp"
#include "tilewright/tilewright.h"

namespace tilewright::bigint {
namespace {

using testing::fails_with;

TEST(BigintErrors, BadArgumentsLeaveTheProductAlone) {
  std::vector<Limb> memory(16, 7);
  Limb* const at = memory.data();
  const auto refuses = [](const char* text, Limb* out, const Limb* a, Index a_size, const Limb* b,
                          Index b_size) {
    return fails_with(ErrorCode::invalid_value, text, [=] { multiply(out, a, a_size, b, b_size); });
  };
  EXPECT_TRUE(refuses("bigint.multiply: sizes must not be negative", at, at + 8, -1, at + 8, 2));
  EXPECT_TRUE(refuses("at most", at, at + 8, INT64_MAX, at + 8, INT64_MAX));
  EXPECT_TRUE(refuses("at most", at, at + 8, kMaxProductLimbs, at + 8, 1));
  EXPECT_TRUE(refuses("product is a null pointer", nullptr, at, 1, at, 1));
  EXPECT_TRUE(refuses("b is a null pointer", at, at + 8, 1, nullptr, 1));
  EXPECT_TRUE(refuses("a is not aligned", at,
                      reinterpret_cast<Limb*>(reinterpret_cast<char*>(at) + 68), 1, at + 8, 1));
  EXPECT_TRUE(refuses("overlaps", at + 4, at + 3, 2, at + 12, 2));
  EXPECT_TRUE(refuses("overlaps", at + 4, at, 2, at + 7, 2));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_value, "needs a == b",
                         [&] { Plan::for_square(2).run(at, at + 8, at + 10); }));
  std::byte tiny[8];
  EXPECT_TRUE(fails_with(ErrorCode::invalid_value, "the workspace has 8 bytes",
                         [&] { Plan(2, 2).run(at, at + 8, at + 10, tiny); }));
  EXPECT_EQ(memory, std::vector<Limb>(16, 7));
  EXPECT_EQ(multiply(at + 4, at + 2, 2, at + 8, 2), 0) << "operands may touch the product";
}

TEST(BigintErrors, AProductTooLargeForMemoryIsRefusedBeforeAnyAccess) {
  constexpr Index kSize = Index{1} << 37, kBytes = 4 * kSize * sizeof(Limb);
  void* const range =
      mmap(nullptr, kBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(range, MAP_FAILED);
  Limb* const a = static_cast<Limb*>(range);
  EXPECT_TRUE(fails_with(ErrorCode::out_of_memory, "bigint.multiply: ", [&] {
    multiply(a + 2 * kSize, a, kSize, a + kSize, kSize);
  }));
  EXPECT_EQ(tw_bigint_square(a + 2 * kSize, a, kSize), TW_OUT_OF_MEMORY);
  munmap(range, kBytes);
}

TEST(BigintErrors, AvailableMemoryIsTheLeastOfTheSystemAndItsCgroups) {
  const std::string root = concat(::testing::TempDir(), "tilewright-memory-", getpid());
  const auto write = [&](const std::string& path, const char* text) {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << text;
  };
  EXPECT_EQ(available_memory(root), std::nullopt);
  write("/proc/meminfo", "MemTotal: 900 kB\nMemAvailable: 70 kB\nSwapFree: 30 kB\n");
  write("/proc/self/cgroup", "0::/jobs/one\n4:memory:/old\n");
  write("/sys/fs/cgroup/jobs/one/memory.max", "max\n");
  EXPECT_EQ(available_memory(root), 102400);
  write("/sys/fs/cgroup/jobs/memory.max", "5000\n");
  write("/sys/fs/cgroup/jobs/memory.stat", "file 3000\nanon 1000\n");
  EXPECT_EQ(available_memory(root), 4000);
  write("/sys/fs/cgroup/memory/old/memory.limit_in_bytes", "900\n");
  write("/sys/fs/cgroup/memory/old/memory.stat", "total_rss 200\n");
  EXPECT_EQ(available_memory(root), 700);
  std::filesystem::remove_all(root);
}

TEST(BigintC, MultipliesAndReportsErrors) {
  const std::uint64_t a[] = {~0ULL, 1}, b[] = {3};
  std::vector<std::uint64_t> product(4, 9);
  ASSERT_EQ(tw_bigint_multiply(product.data(), a, 2, b, 1), TW_OK);
  EXPECT_EQ(product, (std::vector<std::uint64_t>{~0ULL - 2, 5, 0, 9}));
  ASSERT_EQ(tw_bigint_square(product.data(), a, 2), TW_OK);
  EXPECT_EQ(product, (std::vector<std::uint64_t>{1, ~0ULL - 3, 3, 0}));
  EXPECT_EQ(tw_bigint_multiply(product.data(), a, -2, b, 1), TW_INVALID_VALUE);
  EXPECT_NE(std::string(tw_last_error()).find("negative"), std::string::npos);
  std::int64_t bytes = 0;
  ASSERT_EQ(tw_bigint_workspace_bytes(5000, 4000, &bytes), TW_OK);
  EXPECT_EQ(bytes, Plan(5000, 4000).workspace_bytes());
}

}  // namespace
}  // namespace tilewright::bigint
