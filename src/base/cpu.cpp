#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <cctype>
#include <fstream>
#include <set>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "base/cpu_quota.hpp"
#include "base/environment.hpp"
#include "base/errors.hpp"
#include "tilewright/runtime.hpp"

namespace tilewright {
namespace {

constexpr const char* kIsaNames[] = {"portable", "avx2", "avx512", "avx512_bf16"};

#if defined(TW_BUILT_AVX512_BF16)
constexpr Isa kHighestBuilt = Isa::avx512_bf16;
#elif defined(TW_BUILT_AVX512)
constexpr Isa kHighestBuilt = Isa::avx512;
#elif defined(TW_BUILT_AVX2)
constexpr Isa kHighestBuilt = Isa::avx2;
#else
constexpr Isa kHighestBuilt = Isa::portable;
#endif

#if defined(__x86_64__)
// The compiler's checks include whether the system saves the registers.
Isa detect_isa() {
  __builtin_cpu_init();
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __get_cpuid(1, &eax, &ebx, &ecx, &edx);
  if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") && (ecx & bit_F16C))) {
    return Isa::portable;
  }
  if (!(__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))) {
    return Isa::avx2;
  }
  const bool has_dots = __builtin_cpu_supports("avx512bf16") &&
                        __builtin_cpu_supports("avx512vnni") &&
                        __builtin_cpu_supports("avx512ifma");
  return has_dots ? Isa::avx512_bf16 : Isa::avx512;
}

std::string detect_name() {
  unsigned words[13] = {};
  for (unsigned leaf = 0; leaf < 3; ++leaf) {
    unsigned* out = words + 4 * leaf;
    __get_cpuid(0x80000002 + leaf, out, out + 1, out + 2, out + 3);
  }
  std::string name = reinterpret_cast<const char*>(words);
  name.erase(name.find_last_not_of(' ') + 1);
  return name.erase(0, name.find_first_not_of(' '));
}
#else
Isa detect_isa() { return Isa::portable; }
std::string detect_name() { return "CPU with 128-bit vectors"; }
#endif

std::string cpu_fact(int cpu, const std::string& path) {
  std::string word;
  std::ifstream(concat("/sys/devices/system/cpu/cpu", cpu, "/", path)) >> word;
  return word;
}

/// Hardware threads of one core share its multipliers and caches, so they count once.
int detect_cores() {
  auto count = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
#if defined(__linux__)
  // The process's mask, not this thread's: OpenMP may have pinned the thread that calls first.
  if (cpu_set_t allowed; sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0) {
    std::set<std::string> cores;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (!CPU_ISSET(cpu, &allowed)) continue;
      const std::string siblings = cpu_fact(cpu, "topology/thread_siblings_list");
      cores.insert(siblings.empty() ? concat(cpu) : siblings);
    }
    count = static_cast<int>(cores.size());
  }
#endif
  return std::clamp(count, 1, cgroup_cpu_quota().value_or(kMaxThreads));
}

Index detect_cache(int level, Index typical) {
  for (int index = 0; index < 5; ++index) {
    const std::string folder = concat("cache/index", index, "/");
    if (cpu_fact(0, folder + "level") != concat(level)) continue;
    if (cpu_fact(0, folder + "type") == "Instruction") continue;
    const Index kibibytes = std::atoll(cpu_fact(0, folder + "size").c_str());
    if (kibibytes > 0) return kibibytes << 10;
  }
  return typical;
}

std::atomic<Isa>& chosen_isa() {
  static std::atomic<Isa> isa =
      std::min(cpu_info().best_isa, max_isa_from_environment().value_or(kHighestBuilt));
  return isa;
}

}  // namespace

const char* version() noexcept { return TW_VERSION; }

const char* name_of(Isa isa) noexcept { return kIsaNames[static_cast<int>(isa)]; }

Isa parse_isa(std::string_view name) {
  std::string lower(name);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  for (int level = 0; level < std::ssize(kIsaNames); ++level) {
    if (lower == kIsaNames[level]) return static_cast<Isa>(level);
  }
  fail_value("isa", "'", name, "' is none of portable, avx2, avx512 and avx512_bf16");
}

const CpuInfo& cpu_info() {
  // Never destroyed: other threads may still be in a call while the process exits.
  static const auto* const info = new CpuInfo{detect_name(),
                                              std::min(detect_isa(), kHighestBuilt),
                                              detect_cores(),
                                              detect_cache(1, 32768),
                                              detect_cache(2, Index{512} << 10),
                                              detect_cache(3, Index{8} << 20)};
  return *info;
}

Isa active_isa() { return chosen_isa().load(std::memory_order_relaxed); }

void set_max_isa(Isa isa) { chosen_isa() = std::clamp(isa, Isa::portable, cpu_info().best_isa); }

}  // namespace tilewright
