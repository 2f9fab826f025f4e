#include "native_call.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdint>

#include "parallel/placement.hpp"

namespace tilewright::python {
namespace {

/// Two functions of PyTorch's stable C interface, found at run time so that nothing compiles or
/// links against it.
struct TorchThreads {
  using RangeFunction = void (*)(std::int64_t begin, std::int64_t end, void* context);
  std::int32_t (*parallel_for)(std::int64_t begin, std::int64_t end, std::int64_t grain,
                               RangeFunction function, void* context) = nullptr;
  std::int32_t (*get_count)(std::uint32_t* count) = nullptr;
};

TorchThreads find_torch_threads() {
  TorchThreads threads;
  if (void* library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD)) {
    threads.parallel_for =
        reinterpret_cast<decltype(threads.parallel_for)>(dlsym(library, "torch_parallel_for"));
    threads.get_count =
        reinterpret_cast<decltype(threads.get_count)>(dlsym(library, "torch_get_num_threads"));
  }
  return threads;
}

void run_on_torch(void* context, int jobs, Executor::Job job, void* argument) {
  struct Call {
    Executor::Job job;
    void* argument;
    int caller_cpu;
  } call{job, argument, current_cpu()};
  const auto run_range = [](std::int64_t begin, std::int64_t end, void* erased) {
    const auto& target = *static_cast<Call*>(erased);
    if (begin > 0) leave_cpu(target.caller_cpu);  // The caller itself takes the first range.
    for (std::int64_t index = begin; index < end; ++index) {
      target.job(target.argument, static_cast<int>(index));
    }
  };
  static_cast<TorchThreads*>(context)->parallel_for(0, jobs, 1, run_range, &call);
}

// PyTorch's OpenMP threads do not survive a fork, and waiting for them would hang the child.
bool forked = false;
[[maybe_unused]] const int kForkWatch = pthread_atfork(nullptr, nullptr, [] { forked = true; });

}  // namespace

// Before 3.14, an exiting interpreter ends a thread that asks for the GIL by unwinding its stack,
// which would abort the process here. So the thread sleeps instead, as in later versions.
WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    for (;;) pause();
  }
}

ThreadsFor::ThreadsFor(const Array& input) {
  if (input.is_tensor) {
    static TorchThreads torch = find_torch_threads();
    std::uint32_t count = 0;
    if (torch.parallel_for != nullptr && torch.get_count != nullptr &&
        torch.get_count(&count) == 0 && (!forked || count == 1)) {
      torch_threads_.emplace(
          Executor{std::min(static_cast<int>(count), kMaxThreads), run_on_torch, &torch});
    }
  }
}

}  // namespace tilewright::python
