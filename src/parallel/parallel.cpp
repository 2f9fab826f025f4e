#include "parallel/parallel.hpp"

#include <atomic>

#include "base/arithmetic.hpp"
#include "base/environment.hpp"
#include "base/errors.hpp"
#include "parallel/pool.hpp"
#include "simd/control.hpp"

namespace tilewright {
namespace {

// Empirical: handing work to a spinning thread and waiting for it costs about a microsecond, and
// its cache starts cold.
constexpr double kNanosecondsPerWorker = 4000;

thread_local const Executor* scoped_executor = nullptr;
thread_local bool inside_task = false;

std::atomic<int> requested_threads = 0;

struct TaskQueue {
  TaskFunction function;
  const void* closure;
  Index tasks;
  FloatMode float_mode;
  alignas(kCacheLineBytes) std::atomic<Index> next;
};

// Worker w starts with task w, so repeated calls find their data in the same core's cache.
void drain(void* argument, int worker) {
  auto& queue = *static_cast<TaskQueue*>(argument);
  const FloatMode own_mode = get_float_mode();
  if (own_mode != queue.float_mode) set_float_mode(queue.float_mode);
  const bool nested = inside_task;
  inside_task = true;
  for (Index task = worker; task < queue.tasks;
       task = queue.next.fetch_add(1, std::memory_order_relaxed)) {
    queue.function(queue.closure, task, worker);
  }
  inside_task = nested;
  if (own_mode != queue.float_mode) set_float_mode(own_mode);
}

void check_thread_count(std::string_view operation, int threads) {
  if (threads < 1 || threads > kMaxThreads) {
    fail_value(operation, "the thread count must be from 1 to ", kMaxThreads, ", not ", threads);
  }
}

}  // namespace

int get_num_threads() {
  if (const int threads = requested_threads.load(std::memory_order_relaxed)) return threads;
  static const int by_default = threads_from_environment().value_or(cpu_info().cores);
  return by_default;
}

void set_num_threads(int threads) {
  check_thread_count("set_num_threads", threads);
  requested_threads = threads;
}

ExecutorScope::ExecutorScope(const Executor& executor)
    : executor_(executor), outer_(scoped_executor) {
  check_thread_count("ExecutorScope", executor.threads);
  if (executor.parallel_for == nullptr) fail_value("ExecutorScope", "parallel_for is null");
  scoped_executor = &executor_;
}

ExecutorScope::~ExecutorScope() { scoped_executor = outer_; }

int available_threads() {
  if (inside_task) return 1;
  return scoped_executor != nullptr ? scoped_executor->threads : get_num_threads();
}

int workers_for(double nanoseconds) {
  const double deserved = nanoseconds / kNanosecondsPerWorker;
  return deserved < 2 ? 1 : static_cast<int>(std::min<double>(deserved, available_threads()));
}

void run_tasks(Index tasks, int workers, TaskFunction function, const void* closure) {
  const auto jobs = static_cast<int>(lesser(tasks, lesser(workers, available_threads())));
  TaskQueue queue{function, closure, tasks, get_float_mode(), jobs};
  if (jobs == 1) {
    drain(&queue, 0);
  } else if (scoped_executor != nullptr) {
    scoped_executor->parallel_for(scoped_executor->context, jobs, drain, &queue);
  } else {
    run_on_pool(jobs, drain, &queue);
  }
}

}  // namespace tilewright
