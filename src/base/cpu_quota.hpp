#pragma once

#include <optional>
#include <string>

namespace tilewright {

/// The CPUs that this process's cgroups (version 1 or 2) allow, rounded up, if they set a quota.
/// `root` is put before /proc and /sys.
std::optional<int> cgroup_cpu_quota(const std::string& root = "");

}  // namespace tilewright
