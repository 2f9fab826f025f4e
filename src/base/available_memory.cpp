#include "base/available_memory.hpp"

#include <fstream>
#include <limits>

#include "base/arithmetic.hpp"
#include "base/cpu_quota.hpp"
#include "base/errors.hpp"
#include "tilewright/runtime.hpp"

namespace tilewright {
namespace {

/// The number after `key` in a file of lines that start with a key.
std::optional<Index> value_in(const std::string& path, std::string_view key) {
  std::ifstream file(path);
  std::string word;
  for (Index value = 0; file >> word >> value;) {
    if (word == key) return value;
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return std::nullopt;
}

/// Cached files count towards a limit but give way, so only anonymous memory is taken off.
std::optional<Index> room_in_cgroup(const std::string& folder) {
  Index limit = 0;
  const std::string usage = folder + "/memory.stat";
  if (std::ifstream(folder + "/memory.max") >> limit) {
    return limit - value_in(usage, "anon").value_or(0);
  }
  if (std::ifstream(folder + "/memory.limit_in_bytes") >> limit) {
    return limit - value_in(usage, "total_rss").value_or(0);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Index> available_memory(const std::string& root) {
  const std::string system = root + "/proc/meminfo";
  std::optional<Index> least;
  if (const auto kibibytes = value_in(system, "MemAvailable:")) {
    least = (*kibibytes + value_in(system, "SwapFree:").value_or(0)) << 10;
  }
  for (const std::string& folder : cgroup_folders("memory", root)) {
    if (const auto room = room_in_cgroup(folder)) least = lesser(*room, least.value_or(*room));
  }
  return least;
}

void check_available_memory(std::string_view operation, Index bytes) {
  if (bytes <= kMaxKeptScratchBytes) return;
  if (const auto available = available_memory(); available && bytes > *available) {
    fail(ErrorCode::out_of_memory, operation, "needs ", bytes, " bytes of memory, but only ",
         greater(*available, 0), " are available");
  }
}

}  // namespace tilewright
