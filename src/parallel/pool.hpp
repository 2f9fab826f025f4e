#pragma once

#include "tilewright/runtime.hpp"

namespace tilewright {

/// Runs `jobs` jobs on the process's pool, with the caller taking part. Threads start on demand.
/// Jobs that no thread takes up, because the pool is busy or cannot grow, fall to the caller.
void run_on_pool(int jobs, Executor::Job job, void* argument) noexcept;

}  // namespace tilewright
