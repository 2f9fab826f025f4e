// tilewright bench: checks and times workloads, and sets them against the machine's limits.
#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <map>

#include "base/arithmetic.hpp"
#include "base/errors.hpp"
#include "cli/bench/workload.hpp"
#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "limits/limits.hpp"
#include "tilewright/runtime.hpp"

namespace tilewright::cli {
namespace {

struct BenchSettings {
  bool json = false, list = false;
  int threads = 0;
  double seconds = 0.3;
  std::string only;
};

double seconds_for(const std::function<void()>& run, Index calls) {
  const auto start = std::chrono::steady_clock::now();
  for (Index call = 0; call < calls; ++call) run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The best time for a call, over batches long enough for the clock.
double best_time(const std::function<void()>& run, double budget) {
  double best = seconds_for(run, 1), spent = best;
  for (int batch = 0; spent < budget || (batch < 2 && best < 1); ++batch) {
    const auto calls = static_cast<Index>(1 + 1e-3 / (best + 1e-8));
    const double seconds = seconds_for(run, calls);
    best = std::min(best, seconds / static_cast<double>(calls));
    spent += seconds;
  }
  return best;
}

/// Measures limits as workloads need them. A peak is the best so far, since a busy host can spoil
/// any one measurement.
class Roofline {
 public:
  double seconds(const Workload& work) {
    double& peak = peaks_[*work.peak_type];
    peak = std::max(peak, measure_peak(*work.peak_type));
    const double computing = work.operations / peak;
    // No memory is slower than this, so a busier workload need not measure it.
    if (work.bytes / 2e9 < computing) return computing;
    const Index bytes = lesser(static_cast<Index>(work.bytes), uncached_bytes());
    double& bandwidth = bandwidths_[bytes];
    if (bandwidth == 0) bandwidth = measure_read_bandwidth(bytes);
    return std::max(computing, work.bytes / bandwidth);
  }

 private:
  std::map<DType, double> peaks_;
  std::map<Index, double> bandwidths_;
};

std::string format_time(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.2f} us", seconds * 1e6);
  return seconds < 1 ? fmt::format("{:.2f} ms", seconds * 1e3) : fmt::format("{:.2f} s ", seconds);
}

/// One line on a terminal, which the next overwrites.
void show_progress(const std::string& text) {
  if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "\r\033[K{}", text);
}

constexpr const char* kBenchRow = "{:<52} {:>11} {:>9} {:>8} {:>9} {:>8}{}\n";

void run_workloads(std::vector<NamedWorkload> workloads, const BenchSettings& settings) {
  std::erase_if(workloads, [&](const NamedWorkload& workload) {
    return workload.name.find(settings.only) == std::string::npos;
  });
  if (workloads.empty()) fail_value("bench", "no workload's name holds '", settings.only, "'");
  if (settings.list) {
    for (const NamedWorkload& workload : workloads) fmt::print("{}\n", workload.name);
    return;
  }
  if (settings.threads > 0) set_num_threads(settings.threads);
  Json report{
      {"cpu", cpu_info().name}, {"isa", name_of(active_isa())}, {"threads", get_num_threads()}};
  if (!settings.json) {
    fmt::print("{}, {}, threads: {}\n", cpu_info().name, name_of(active_isa()), get_num_threads());
    fmt::print(kBenchRow, "workload", "time", "GOP/s", "GB/s", "of limit", "error", "");
  }

  Roofline roofline;
  int done = 0, mismatches = 0;
  for (const auto& [name, make] : workloads) {
    const std::string place = fmt::format("[{}/{}] {}: ", ++done, workloads.size(), name);
    show_progress(place + "checking");
    const Workload work = make();
    work.run();
    const double error = work.error();
    const bool correct = error <= work.tolerance;
    mismatches += !correct;
    show_progress(place + "timing");
    const double seconds = best_time(work.run, settings.seconds);
    const double share = work.peak_type ? roofline.seconds(work) / seconds : 0;
    const double gops = work.operations / seconds / 1e9, gbps = work.bytes / seconds / 1e9;
    show_progress("");

    report["results"].push_back({{"name", name},
                                 {"seconds", seconds},
                                 {"gops", gops},
                                 {"gbps", gbps},
                                 {"share_of_limit", share > 0 ? share : std::nan("")},
                                 {"error", error},
                                 {"correct", correct}});
    if (settings.json) continue;
    const auto cell = [](double value, const char* unit) {
      return value > 0 ? fmt::format("{:.1f}{}", value, unit) : "-";
    };
    fmt::print(kBenchRow, name, format_time(seconds), cell(gops, ""), cell(gbps, ""),
               cell(100 * share, "%"), fmt::format("{:.0e}", error), correct ? "" : "  MISMATCH");
    std::fflush(stdout);
  }
  if (settings.json) print_json(report);
  if (mismatches > 0) fail_value("bench", mismatches, " results differ from the reference");
}

}  // namespace

void add_bench_command(CLI::App& app) {
  CLI::App* bench = app.add_subcommand("bench", "Check and time built-in workloads, or your shape");
  const auto settings = std::make_shared<BenchSettings>();
  bench->add_flag("--json", settings->json, "Print JSON");
  bench->add_flag("--list", settings->list, "Print the workloads' names and stop");
  bench->add_option("--only", settings->only, "Run the workloads whose name holds this text");
  bench->add_option("--threads", settings->threads, "Threads to use")
      ->check(CLI::Range(1, kMaxThreads));
  bench->add_option("--seconds", settings->seconds, "Time to spend on each workload")
      ->check(CLI::Range(0.0, 3600.0));
  bench->require_subcommand(0, 1);

  std::vector<std::pair<CLI::App*, WorkloadSource>> sources;
  for (const BenchOperation& operation : kBenchOperations) {
    CLI::App* command = bench->add_subcommand(operation.name, operation.summary)->fallthrough();
    sources.emplace_back(command, operation.add_options(*command));
  }
  bench->callback([=] {
    std::vector<NamedWorkload> workloads;
    for (const auto& [command, source] : sources) {
      if (!bench->get_subcommands().empty() && !command->parsed()) continue;
      for (NamedWorkload& workload : source()) workloads.push_back(std::move(workload));
    }
    run_workloads(std::move(workloads), *settings);
  });
}

}  // namespace tilewright::cli
