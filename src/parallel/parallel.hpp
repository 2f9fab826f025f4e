// Sharing an operation's tasks out over the current executor.
#pragma once

#include "tilewright/runtime.hpp"

namespace tilewright {

/// The threads that a call made now could use: 1 inside a task, else the executor's.
int available_threads();

/// How many of the available threads a job deserves that takes one core about `nanoseconds`.
int workers_for(double nanoseconds);

using TaskFunction = void (*)(const void* closure, Index task, int worker);
void run_tasks(Index tasks, int workers, TaskFunction function, const void* closure);

/// Calls `body(task, worker)` for each task in [0, tasks), where `worker` is under `workers` and
/// belongs to one thread at a time, so it can index scratch. Tasks start in order, so put the long
/// ones first. They must not throw or wait for each other. All run in the caller's floating-point
/// mode.
template <class Body>
void parallel_for(Index tasks, int workers, const Body& body) {
  if (workers <= 1 || tasks <= 1) {
    for (Index task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  const TaskFunction call = [](const void* closure, Index task, int worker) {
    (*static_cast<const Body*>(closure))(task, worker);
  };
  run_tasks(tasks, workers, call, &body);
}

}  // namespace tilewright
