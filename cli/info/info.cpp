// tilewright info: the CPU, and its limits as measured now.
#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "limits/limits.hpp"
#include "tilewright/runtime.hpp"

namespace tilewright::cli {
namespace {

Json measure_limits(int threads) {
  set_num_threads(threads);
  Json limits{{"threads", threads}};
  for (DType dtype : {DType::f32, DType::f64, DType::bf16, DType::i8}) {
    limits["peak_gops"][name_of(dtype)] = measure_peak(dtype) / 1e9;
  }
  const CpuInfo& cpu = cpu_info();
  const std::pair<const char*, Index> levels[] = {
      {"L2", cpu.l2_bytes / 2 * threads}, {"L3", cpu.l3_bytes / 2}, {"memory", uncached_bytes()}};
  for (const auto& [level, bytes] : levels) {
    limits["read_gbps"][level] = measure_read_bandwidth(bytes) / 1e9;
  }
  return limits;
}

void print_rates(const char* title, const Json& rates) {
  fmt::print("  {:<14}", title);
  for (const auto& rate : rates.items()) {
    fmt::print("  {} {:.1f}", rate.key(), rate.value().get<double>());
  }
  fmt::print("\n");
}

void show_info(bool as_json) {
  const CpuInfo& cpu = cpu_info();
  const int threads = get_num_threads();
  Json report{{"version", version()},         {"cpu", cpu.name},
              {"isa", name_of(active_isa())}, {"best_isa", name_of(cpu.best_isa)},
              {"cores", cpu.cores},           {"threads", threads},
              {"l1_bytes", cpu.l1_bytes},     {"l2_bytes", cpu.l2_bytes},
              {"l3_bytes", cpu.l3_bytes}};
  report["limits"].push_back(measure_limits(1));
  if (threads > 1) report["limits"].push_back(measure_limits(threads));
  if (as_json) return print_json(report);

  fmt::print("Tilewright {}\nCPU      {}, {} cores\n", version(), cpu.name, cpu.cores);
  fmt::print("Caches   L1 {} KiB, L2 {} KiB, L3 {} KiB\n", cpu.l1_bytes >> 10, cpu.l2_bytes >> 10,
             cpu.l3_bytes >> 10);
  fmt::print("ISA      {} (best here: {})\nThreads  {}\n", name_of(active_isa()),
             name_of(cpu.best_isa), threads);
  for (const auto& limits : report["limits"]) {
    const int count = limits["threads"];
    fmt::print("\nMeasured on {} thread{}\n", count, count > 1 ? "s" : "");
    print_rates("Peak, GOP/s", limits["peak_gops"]);
    print_rates("Read, GB/s", limits["read_gbps"]);
  }
}

}  // namespace

void add_info_command(CLI::App& app) {
  CLI::App* info = app.add_subcommand("info", "Show the CPU, ISA, threads and measured limits");
  const CLI::Option* json = info->add_flag("--json")->description("Print JSON");
  info->callback([json] { show_info(json->count() > 0); });
}

}  // namespace tilewright::cli
