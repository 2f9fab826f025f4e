#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "cli/systolic/project.hpp"
#include "tilewright/systolic.hpp"

namespace tilewright::systolic::cli {
namespace {

// A temporary folder, and the programs that run on it.
class Workshop {
 public:
  Workshop() {
    std::string name = absolute(std::filesystem::temp_directory_path()) / "tilewright-XXXXXX";
    if (!mkdtemp(name.data())) Place{name}.fail("cannot make a temporary folder");
    folder = name;
  }
  Workshop(const Workshop&) = delete;
  ~Workshop() {
    std::error_code ignored;
    remove_all(folder, ignored);
  }

  // Returns the first line of the output. A failure's message ends with the last lines.
  std::string run(std::vector<std::string> words) const {
    const Path log = folder / "log";
    std::vector<char*> arguments(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 1, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&actions, 1, 2);
    pid_t child = 0;
    const int error =
        posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error) {
      throw std::runtime_error(fmt::format(
          "systolic verify needs {0}, which is not on PATH (apt install {0})", words[0]));
    }
    int status = -1;
    waitpid(child, &status, 0);
    const std::vector<std::string> lines = read_lines(log);
    if (status == 0) return lines[0];
    std::string message = "systolic verify failed:";
    for (size_t i = lines.size() - std::min<size_t>(lines.size(), 20); i < lines.size(); ++i) {
      message += '\n' + lines[i];
    }
    throw std::runtime_error(message);
  }

  void make(const std::string& target) const { run({"make", "-C", folder, target}); }

  void keep(const std::string& name, const Path& destination) const {
    std::ostringstream text;
    text << std::ifstream(folder / name).rdbuf();
    write_text(destination, text.str());
  }

  Path folder;
};

// Reads the operands and the Verilog's result, and gives the simulator the same operands.
template <class T>
Simulation replay(std::istream& record, const Design& design, const Product& product, bool& same) {
  const auto next = [&](Index count) {
    std::vector<int> values(count);
    for (int& value : values) record >> value;
    return values;
  };
  const auto [m, n, k] = product;
  const std::vector<int> wide_a = next(m * k), wide_b = next(k * n), c = next(m * n);
  const std::vector<T> a(wide_a.begin(), wide_a.end()), b(wide_b.begin(), wide_b.end());
  std::vector<int> out(c.size());
  const Simulation run = systolic::matmul({a.data(), Dims{m, k}}, {b.data(), Dims{k, n}},
                                          {out.data(), Dims{m, n}}, design.rows, design.cols);
  same = record && out == c;
  return run;
}

Json compare_with_simulator(const Path& file, const Design& design) {
  const int bits = design.operand_bits();
  const auto simulate = bits == 8 ? replay<int8_t> : bits == 16 ? replay<int16_t> : replay<int32_t>;
  std::ifstream record(file);
  Json products;
  for (Index m, n, k, cycles, last_multiply; record >> m >> n >> k >> cycles >> last_multiply;) {
    bool same = false;
    const Simulation run = simulate(record, design, {m, n, k}, same);
    if (!same || run.cycles != cycles || run.last_multiply_cycle != last_multiply) {
      throw std::runtime_error(fmt::format(
          "systolic verify failed for M={} N={} K={}: values {}; the last multiply and result are "
          "in cycles {} and {} of the Verilog, and {} and {} of the simulator",
          m, n, k, same ? "agree" : "differ", last_multiply, cycles, run.last_multiply_cycle,
          run.cycles));
    }
    products.push_back({{"m", m},
                        {"n", n},
                        {"k", k},
                        {"cycles", cycles},
                        {"last_multiply_cycle", last_multiply},
                        {"utilization", run.utilization}});
  }
  if (products.empty()) throw std::runtime_error("systolic verify failed: no product ran");
  return products;
}

Json count_resources(const Path& file) {
  const Json cells = Json::parse(std::ifstream(file)).at("design").at("num_cells_by_type");
  const auto count = [&](const char* prefix) {
    int total = 0;
    for (const auto& cell : cells.items()) {
      if (cell.key().starts_with(prefix)) total += cell.value().get<int>();
    }
    return total;
  };
  return {{"dsps", count("DSP")},
          {"luts", count("LUT") + count("SRL")},
          {"flip_flops", count("FD")},
          {"latches", count("LD")}};
}

}  // namespace

Json verify(const Design& design, const Checks& checks) {
  const Workshop workshop;
  const std::string folder = workshop.folder;
  Json report{{"verilator", workshop.run({"verilator", "--version"})}};
  if (!checks.resources.empty()) report["yosys"] = workshop.run({"yosys", "-V"});
  write_project(design, folder, false);
  workshop.make("lint");
  workshop.make("out/sim/testbench");

  std::vector<std::string> command{"env",
                                   checks.vcd.empty() ? "-uVCD" : "VCD=" + folder + "/waves",
                                   "RECORD=" + folder + "/record",
                                   folder + "/out/sim/testbench",
                                   std::to_string(checks.seed),
                                   std::to_string(checks.random_trials)};
  for (const auto& shape : checks.shapes) {
    for (int side : shape) command.push_back(std::to_string(side));
  }
  workshop.run(command);
  if (!checks.vcd.empty()) workshop.keep("waves", checks.vcd);
  report["products"] = compare_with_simulator(workshop.folder / "record", design);

  if (!checks.resources.empty()) {
    workshop.make("synth");
    workshop.keep("out/resources.json", checks.resources);
    report["resources"] = count_resources(workshop.folder / "out/resources.json");
  }
  return report;
}

}  // namespace tilewright::systolic::cli
