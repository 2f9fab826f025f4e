#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tilewright {

/// The folders of this process's cgroups, and of their ancestors, that can hold a limit of
/// `controller`.
std::vector<std::string> cgroup_folders(const std::string& controller, const std::string& root);

/// The CPUs that this process's cgroups (version 1 or 2) allow, rounded up, if they set a quota.
/// `root` is put before /proc and /sys.
std::optional<int> cgroup_cpu_quota(const std::string& root = "");

}  // namespace tilewright
