// Linux grants far more memory than it has, and kills the process that then touches it. So a job
// that needs much of it asks first.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tilewright/dtype.hpp"

namespace tilewright {

/// The bytes that the system and this process's cgroups can still provide, where they tell.
/// `root` is put before /proc and /sys.
std::optional<Index> available_memory(const std::string& root = "");

/// Throws an out-of-memory `Error` if `bytes` more are not available. Small amounts pass unchecked.
void check_available_memory(std::string_view operation, Index bytes);

}  // namespace tilewright
