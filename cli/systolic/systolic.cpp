// tilewright systolic generate, verify, simulate and sweep.
#include <fmt/format.h>

#include <CLI/Validators.hpp>

#include "cli/commands.hpp"
#include "cli/systolic/project.hpp"
#include "cli/systolic/scalesim.hpp"

namespace tilewright::systolic::cli {
namespace {

struct Request {
  Design design;
  Checks checks;
  std::string folder, config, topology, schedule_name = "overlapped";
  Index budget = 0;
  size_t top = 10;
  bool force = false, json = false;

  Schedule schedule() const {
    return schedule_name == "scalesim" ? Schedule::scalesim : Schedule::overlapped;
  }
};

Json json_of(const Design& design) {
  return {{"rows", design.rows},
          {"cols", design.cols},
          {"dtype", design.dtype},
          {"input_bits", (design.rows + design.cols) * design.operand_bits()},
          {"output_bits", design.cols * 32}};
}

Json json_of(const Array& array) {
  return {{"rows", array.rows},
          {"cols", array.cols},
          {"dataflow", kDataflowNames[int(array.dataflow)]}};
}

Json with_cost(Json entry, const Cost& cost) {
  entry.update(Json{{"cycles", cost.cycles},
                    {"utilization", cost.utilization},
                    {"a_reads", cost.a_reads},
                    {"b_reads", cost.b_reads},
                    {"c_writes", cost.c_writes}});
  return entry;
}

std::string label_of(const Array& array) {
  return fmt::format("{}x{} {}", array.rows, array.cols, kDataflowNames[int(array.dataflow)]);
}

void print_costs(const char* title, const std::vector<std::string>& labels,
                 const std::vector<Cost>& costs, const std::vector<std::string>& unmodelled) {
  size_t width = 5;
  for (const std::string& label : labels) width = std::max(width, label.size());
  fmt::print("{:<{}} {:>13} {:>7} {:>13} {:>13} {:>13}\n", title, width, "Cycles", "Busy",
             "A reads", "B reads", "C writes");
  for (size_t i = 0; i < costs.size(); ++i) {
    const Cost& cost = costs[i];
    fmt::print("{:<{}} {:>13} {:>6.1f}% {:>13} {:>13} {:>13}\n", printable(labels[i]), width,
               cost.cycles, 100 * cost.utilization, cost.a_reads, cost.b_reads, cost.c_writes);
  }
  fmt::print("\nMemory is taken never to stall.\n");
  if (unmodelled.empty()) return;
  fmt::print("Not modelled: {}\n", printable(fmt::format("{}", fmt::join(unmodelled, ", "))));
}

void run_generate(const Request& request) {
  Json report = json_of(request.design);
  report["files"] = write_project(request.design, request.folder, request.force);
  if (request.json) return print_json(report);
  fmt::print("Wrote {} files to {}. Run `make test` there to check them.\n", report["files"].size(),
             request.folder);
}

void run_verify(const Request& request) {
  const Design& design = request.design;
  Checks checks = request.checks;
  if (checks.shapes.empty()) checks.shapes.push_back({design.rows, design.cols, design.rows});
  Json report = json_of(design);
  report.update(verify(design, checks));
  if (request.json) return print_json(report);
  fmt::print("{}x{} {}, with {} bits in and {} bits out. Lint is clean.\n", design.rows,
             design.cols, design.dtype, int(report["input_bits"]), int(report["output_bits"]));
  fmt::print(
      "{} products: the reference, both HLS forms, the simulator and the Verilog (also under\n"
      "back-pressure) give the same values, and the last two the same cycles.\n",
      report["products"].size());
  for (size_t i = 0; i < checks.shapes.size(); ++i) {
    const Json& product = report["products"][i];
    fmt::print("{}: {} cycles, last multiply in cycle {}, {:.2f}% busy\n",
               fmt::join(checks.shapes[i], "x"), Index(product["cycles"]),
               Index(product["last_multiply_cycle"]), 100 * double(product["utilization"]));
  }
  if (!report.contains("resources")) return;
  const Json& used = report["resources"];
  fmt::print("Yosys: {} DSPs, {} LUTs, {} flip-flops, {} latches\n", int(used["dsps"]),
             int(used["luts"]), int(used["flip_flops"]), int(used["latches"]));
}

void run_simulate(const Request& request) {
  auto [array, unmodelled] = read_config(request.config);
  Topology topology = read_topology(request.topology, request.schedule());
  unmodelled.insert(unmodelled.end(), topology.unmodelled.begin(), topology.unmodelled.end());
  const Cost total = estimate(array, topology.products, request.schedule());
  std::vector<Cost> costs;
  Json layers;
  for (size_t i = 0; i < topology.names.size(); ++i) {
    const auto [m, n, k] = topology.products[i];
    costs.push_back(estimate(array, topology.products[i], request.schedule()));
    layers.push_back(
        with_cost({{"name", topology.names[i]}, {"m", m}, {"n", n}, {"k", k}}, costs[i]));
  }
  const std::string title = label_of(array) + ", " + request.schedule_name + " schedule";
  if (!request.folder.empty()) {
    write_text(Path(request.folder) / "COMPUTE_REPORT.csv", compute_report(topology, costs));
    write_text(Path(request.folder) / "utilization.svg",
               utilization_chart("Multipliers busy: " + title, topology, costs));
  }
  if (request.json) {
    return print_json({{"array", json_of(array)},
                       {"schedule", request.schedule_name},
                       {"layers", layers},
                       {"total", with_cost({}, total)},
                       {"not_modelled", unmodelled}});
  }
  fmt::print("{}\n\n", title);
  topology.names.emplace_back("Total");
  costs.push_back(total);
  print_costs("Layer", topology.names, costs, unmodelled);
}

void run_sweep(const Request& request) {
  const Topology topology = read_topology(request.topology, request.schedule());
  auto ranking = rank_arrays(request.budget, topology.products, request.schedule());
  ranking.resize(std::min(ranking.size(), request.top));
  std::vector<std::string> labels;
  std::vector<Cost> costs;
  Json entries;
  for (const auto& [array, cost] : ranking) {
    labels.push_back(label_of(array));
    costs.push_back(cost);
    entries.push_back(with_cost(json_of(array), cost));
  }
  if (!request.json) return print_costs("Array", labels, costs, topology.unmodelled);
  print_json({{"schedule", request.schedule_name},
              {"ranking", entries},
              {"not_modelled", topology.unmodelled}});
}

void add_design_options(CLI::App* command, Design& design, int max_side) {
  command->add_option("--rows", design.rows, "Rows of cells")->check(CLI::Range(1, max_side));
  command->add_option("--cols", design.cols, "Columns of cells")->check(CLI::Range(1, max_side));
  command->add_option("--dtype", design.dtype, "The operands' type")
      ->check(CLI::IsMember({"int8", "int16", "int32"}));
}

void add_network_options(CLI::App* command, Request& request) {
  command->add_option("--topology", request.topology, "SCALE-Sim's CSV of layers")->required();
  command->add_option("--schedule", request.schedule_name, "Whether tiles overlap")
      ->check(CLI::IsMember({"overlapped", "scalesim"}));
}

void add_subcommands(CLI::App* parent) {
  const auto request = std::make_shared<Request>();
  const auto add = [&](const char* name, const char* purpose, void (*run)(const Request&)) {
    CLI::App* command = parent->add_subcommand(name, purpose);
    command->add_flag("--json", request->json, "Print JSON");
    command->option_defaults()->always_capture_default();
    return command->callback([request, run] { run(*request); });
  };

  CLI::App* command =
      add("generate", "Write Verilog, an HLS kernel and test benches", run_generate);
  add_design_options(command, request->design, 256);
  command->add_option("-o,--output", request->folder, "The project's folder")->required();
  command->add_flag("--force", request->force, "Overwrite files that exist");

  command = add("verify", "Check the Verilog's values and cycles with Verilator", run_verify);
  add_design_options(command, request->design, 64);
  Checks& checks = request->checks;
  command->add_option("--shape", checks.shapes, "M N K of a product to run and show; repeatable")
      ->check(CLI::Range(1, 1024));
  command->add_option("--trials", checks.random_trials, "Random shapes")
      ->check(CLI::Range(0, 1000));
  command->add_option("--seed", checks.seed, "Of the random shapes and values");
  command->add_option("--vcd", checks.vcd, "Write the first product's waves to this file");
  command->add_option("--resources", checks.resources, "Write Yosys's JSON report to this file");

  command = add("simulate", "Show the cost of each layer of a network", run_simulate);
  command->add_option("--config", request->config, "SCALE-Sim's configuration")->required();
  add_network_options(command, *request);
  command->add_option("-o,--output", request->folder,
                      "The folder for the CSV report and the chart");

  command = add("sweep", "Rank array shapes and dataflows for a network", run_sweep);
  add_network_options(command, *request);
  command->add_option("--budget", request->budget, "The most multipliers")->required();
  command->add_option("--top", request->top, "How many to show")->check(CLI::Range(1, 100000));
}

}  // namespace
}  // namespace tilewright::systolic::cli

void tilewright::cli::add_systolic_command(CLI::App& app) {
  systolic::cli::add_subcommands(
      app.add_subcommand("systolic", "Generate, verify and model systolic arrays")
          ->require_subcommand(1));
}
