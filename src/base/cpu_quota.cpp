#include "base/cpu_quota.hpp"

#include <algorithm>
#include <fstream>

#include "base/arithmetic.hpp"
#include "tilewright/runtime.hpp"

namespace tilewright {
namespace {

std::optional<int> quota_in(const std::string& folder) {
  Index quota = 0, period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(lesser(ceil_div(quota, period), kMaxThreads));
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const std::string& root) {
  std::optional<int> tightest;
  std::ifstream memberships(root + "/proc/self/cgroup");
  std::string id, controllers, path;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, path)) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // Any ancestor can hold the quota, and a container sees its own group at the mount's root.
    for (;;) {
      if (const auto quota = quota_in(mount + path)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      const std::size_t slash = path.rfind('/');
      if (slash == std::string::npos) break;
      path.resize(slash);
    }
  }
  return tightest;
}

}  // namespace tilewright
