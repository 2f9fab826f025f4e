// Reading CPU quotas from stand-ins for /proc and /sys.
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/cpu_quota.hpp"

namespace tilewright::testing {
namespace {

std::optional<int> quota_with(std::initializer_list<std::pair<const char*, const char*>> files) {
  const std::filesystem::path root = ::testing::TempDir() + "quota" + std::to_string(getpid());
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const std::optional<int> quota = cgroup_cpu_quota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(CpuQuota, Version2TakesTheTightestAncestor) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/pod/job\n"},
                        {"sys/fs/cgroup/pod/job/cpu.max", "max 100000\n"},
                        {"sys/fs/cgroup/pod/cpu.max", "200000 100000\n"},
                        {"sys/fs/cgroup/cpu.max", "800000 100000\n"}}),
            2);
}

TEST(CpuQuota, Version1InAContainerRoundsUp) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "150000\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            2);
}

TEST(CpuQuota, NoneWithoutALimit) {
  EXPECT_FALSE(
      quota_with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "max 100000\n"}}));
  EXPECT_FALSE(quota_with({}));
}

}  // namespace
}  // namespace tilewright::testing
