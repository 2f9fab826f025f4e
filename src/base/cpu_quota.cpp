#include "base/cpu_quota.hpp"

#include <algorithm>
#include <fstream>

#include "base/arithmetic.hpp"
#include "base/errors.hpp"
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

std::vector<std::string> cgroup_folders(const std::string& controller, const std::string& root) {
  std::vector<std::string> folders;
  std::ifstream memberships(root + "/proc/self/cgroup");
  std::string id, controllers, path;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, path)) {
    const bool unified = controllers.empty();
    if (!unified &&
        concat(",", controllers, ",").find(concat(",", controller, ",")) == std::string::npos)
      continue;
    const std::string mount = concat(root, "/sys/fs/cgroup", unified ? "" : "/" + controller);
    // Any ancestor can hold a limit, and a container sees its own group at the mount's root.
    for (;;) {
      folders.push_back(mount + path);
      const std::size_t slash = path.rfind('/');
      if (slash == std::string::npos) break;
      path.resize(slash);
    }
  }
  return folders;
}

std::optional<int> cgroup_cpu_quota(const std::string& root) {
  std::optional<int> tightest;
  for (const std::string& folder : cgroup_folders("cpu", root)) {
    if (const auto quota = quota_in(folder)) tightest = std::min(*quota, tightest.value_or(*quota));
  }
  return tightest;
}

}  // namespace tilewright
