#include "base/environment.hpp"

#include <charconv>
#include <cstdio>
#include <cstdlib>

#include "base/errors.hpp"

namespace tilewright {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::optional<int> parse_thread_count(std::string_view text) {
  int count = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end) return std::nullopt;
  return count >= 1 && count <= kMaxThreads ? std::optional(count) : std::nullopt;
}

}  // namespace

std::optional<int> threads_from_environment() {
  if (const std::string_view ours = variable("TILEWRIGHT_NUM_THREADS"); !ours.empty()) {
    if (const auto count = parse_thread_count(ours)) return count;
    fail_value("TILEWRIGHT_NUM_THREADS", "'", ours, "' is not a count from 1 to ", kMaxThreads);
  }
  // OpenMP's variable may list a count for each nesting level, and is not ours to reject.
  const std::string_view openmp = variable("OMP_NUM_THREADS");
  return parse_thread_count(openmp.substr(0, openmp.find(',')));
}

std::optional<Isa> max_isa_from_environment() {
  const std::string_view name = variable("TILEWRIGHT_MAX_ISA");
  if (name.empty()) return std::nullopt;
  try {
    return parse_isa(name);
  } catch (const Error& error) {
    fail_value("TILEWRIGHT_MAX_ISA", error.what());
  }
}

bool verbose() {
  static const std::string_view value = variable("TILEWRIGHT_VERBOSE");
  static const bool enabled = !value.empty() && value != "0";
  return enabled;
}

void log_plan(std::string_view description) {
  std::fputs(concat("tilewright: ", description, "\n").c_str(), stderr);
}

}  // namespace tilewright
