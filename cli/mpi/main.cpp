// tilewright-mpi: checks and times the distributed operations. Every rank runs the same code, and
// only the first one prints.
#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "cli/bench/workload.hpp"
#include "cli/json.hpp"
#include "cli/mpi/trials.hpp"
#include "tilewright/mpi.hpp"

namespace tilewright::cli {
namespace {

struct Settings {
  std::vector<std::string> shapes, orders{"natural", "transposed"}, dtypes{"c64"};
  std::vector<double> bits;
  double seconds = 0.5;
  int threads = 1;
  bool json = false;
};

struct Trial {
  std::string name;
  std::function<Outcome()> run;
};

std::vector<Trial> trials_of(Settings settings) {
  if (settings.shapes.empty() && settings.bits.empty()) {
    settings.shapes = {"16777216", "4096x4096", "256x256x256"};
    settings.bits = {1e8};
  }
  std::vector<Trial> trials;
  const double budget = settings.seconds;
  for (const std::string& text : settings.shapes) {
    const auto axes = static_cast<int>(std::min<Index>(std::ranges::count(text, 'x') + 1, 3));
    const Dims shape = parse_sizes(text, axes, "N, NxN or NxNxN");
    for (const std::string& dtype : settings.dtypes) {
      for (const std::string& name : settings.orders) {
        const auto order = name == "natural" ? mpi::Order::natural : mpi::Order::transposed_output;
        trials.push_back({fmt::format("fft {} {}, {}", dtype, text, name),
                          [=] { return try_fft(shape, parse_dtype(dtype), order, budget); }});
      }
    }
  }
  for (const double given : settings.bits) {
    const auto bits = static_cast<Index>(given);
    trials.push_back({fmt::format("bigint {} by {} bits", bits, bits),
                      [=] { return try_product(bits, bits, budget); }});
  }
  return trials;
}

/// Returns the number of mismatches.
int run_bench(const Settings& settings, bool prints) {
  constexpr const char* kRow = "{:<44} {:>11} {:>8} {:>8} {:>8}{}\n";
  const std::vector<Trial> trials = trials_of(settings);
  set_num_threads(settings.threads);
  int ranks = 0, mismatches = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  Json report{{"cpu", cpu_info().name},
              {"isa", name_of(active_isa())},
              {"ranks", ranks},
              {"threads", settings.threads}};
  const bool table = prints && !settings.json;
  if (table) {
    fmt::print("{}, {}, ranks: {}, threads in each: {}\n", cpu_info().name, name_of(active_isa()),
               ranks, settings.threads);
    fmt::print(kRow, "workload", "time", "GFLOP/s", "memory", "error", "");
  }
  for (const auto& [name, run] : trials) {
    const Outcome outcome = run();
    mismatches += outcome.correct ? 0 : 1;
    report["results"].push_back({{"name", name},
                                 {"seconds", outcome.seconds},
                                 {"gflops", outcome.gflops},
                                 {"memory_shares", outcome.shares},
                                 {"error", outcome.error},
                                 {"correct", outcome.correct}});
    if (!table) continue;
    fmt::print(kRow, name, fmt::format("{:.2f} ms", 1e3 * outcome.seconds),
               outcome.gflops > 0 ? fmt::format("{:.1f}", outcome.gflops) : "-",
               fmt::format("{:.2f}x", outcome.shares), fmt::format("{:.0e}", outcome.error),
               outcome.correct ? "" : "  MISMATCH");
    std::fflush(stdout);
  }
  if (prints && settings.json) print_json(report);
  return mismatches;
}

int run_command(int argc, char** argv, bool prints) {
  CLI::App app("Transforms and integer products across MPI ranks. Start it with mpirun.",
               "tilewright-mpi");
  app.set_version_flag("--version", version());
  app.require_subcommand(1);
  Settings settings;
  CLI::App* bench = app.add_subcommand("bench", "Check and time built-in workloads, or your sizes");
  bench->add_option("--shape", settings.shapes, "Transforms of N, NxN or NxNxN points");
  bench->add_option("--dtype", settings.dtypes, "Their types")
      ->check(CLI::IsMember({"c64", "c128"}));
  bench->add_option("--order", settings.orders, "Their output orders")
      ->check(CLI::IsMember({"natural", "transposed"}));
  bench->add_option("--bits", settings.bits, "Products of operands of these sizes, such as 1e9")
      ->check(CLI::Range(1.0, 32.0 * bigint::kMaxProductLimbs));
  bench->add_option("--threads", settings.threads, "Threads in each rank")
      ->check(CLI::Range(1, kMaxThreads));
  bench->add_option("--seconds", settings.seconds, "Time to spend on each workload")
      ->check(CLI::Range(0.0, 3600.0));
  bench->add_flag("--json", settings.json, "Print JSON");
  try {
    app.parse(argc, argv);
    const int mismatches = run_bench(settings, prints);
    if (mismatches > 0 && prints)
      fmt::print(stderr, "tilewright-mpi: {} results are wrong\n", mismatches);
    return mismatches > 0 ? 1 : 0;
  } catch (const CLI::ParseError& error) {
    return prints ? app.exit(error) : error.get_exit_code();
  } catch (const Error& error) {
    if (prints) fmt::print(stderr, "tilewright-mpi: {}\n", error.what());
    return 1;
  }
}

}  // namespace
}  // namespace tilewright::cli

int main(int argc, char** argv) {
  int provided = 0, rank = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int status = tilewright::cli::run_command(argc, argv, rank == 0);
  MPI_Finalize();
  return status;
}
