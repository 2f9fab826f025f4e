// Settings from environment variables. Each is read once.
#pragma once

#include <optional>
#include <string_view>

#include "tilewright/runtime.hpp"

namespace tilewright {

/// TILEWRIGHT_NUM_THREADS, else OMP_NUM_THREADS. Throws if ours is not a valid count.
std::optional<int> threads_from_environment();

/// TILEWRIGHT_MAX_ISA. Throws if it names no level.
std::optional<Isa> max_isa_from_environment();

/// Whether TILEWRIGHT_VERBOSE asks for a line on each plan.
bool verbose();
void log_plan(std::string_view description);

}  // namespace tilewright
