// The CPU, its instruction sets, threads and scratch memory.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "tilewright/dtype.hpp"
#include "tilewright/error.hpp"

namespace tilewright {

TW_API const char* version() noexcept;

/// Each level includes those before it. `portable` is 128-bit vectors (SSE2, NEON);
/// `avx512_bf16` adds the bf16 dot product, VNNI and IFMA.
enum class Isa : int { portable, avx2, avx512, avx512_bf16 };

TW_API const char* name_of(Isa isa) noexcept;
TW_API Isa parse_isa(std::string_view name);

struct CpuInfo {
  std::string name;
  Isa best_isa;  ///< The highest level that the CPU, the system and this build support.
  int cores;     ///< Physical cores within the affinity mask and the cgroup quota.
  Index l1_bytes, l2_bytes, l3_bytes;
};

TW_API const CpuInfo& cpu_info();

/// The level that new plans use: the best one, capped by `set_max_isa` or TILEWRIGHT_MAX_ISA.
TW_API Isa active_isa();
TW_API void set_max_isa(Isa isa);

inline constexpr int kMaxThreads = 1024;

/// The size of the built-in pool: TILEWRIGHT_NUM_THREADS, else OMP_NUM_THREADS, else the cores.
TW_API int get_num_threads();
TW_API void set_num_threads(int threads);

/// A host's own threads. `parallel_for` calls `job(argument, i)` once for each i in [0, jobs), on
/// any threads and in any order, and returns when all have finished. Jobs never wait for each
/// other, so running them one by one is correct too.
struct Executor {
  using Job = void (*)(void* argument, int index);
  int threads = 1;
  void (*parallel_for)(void* context, int jobs, Job job, void* argument) = nullptr;
  void* context = nullptr;
};

/// While it lives, operations planned or run on this thread use `executor` instead of the pool.
class TW_API ExecutorScope {
 public:
  explicit ExecutorScope(const Executor& executor);
  ~ExecutorScope();
  ExecutorScope(const ExecutorScope&) = delete;
  ExecutorScope& operator=(const ExecutorScope&) = delete;

 private:
  Executor executor_;
  const Executor* outer_;
};

/// Memory for one run of a plan, of at least its `workspace_bytes()`, at any alignment. An empty
/// one means the calling thread's own scratch.
using Workspace = std::span<std::byte>;

/// The most scratch that a calling thread keeps between calls.
inline constexpr Index kMaxKeptScratchBytes = Index{64} << 20;

/// Frees the scratch that the calling thread keeps.
TW_API void release_scratch() noexcept;

}  // namespace tilewright
