// tilewright npu: checks, emulates and emits designs for an AI Engine array.
#include <fmt/core.h>

#include <CLI/Validators.hpp>
#include <chrono>

#include "cli/commands.hpp"
#include "cli/files.hpp"
#include "cli/json.hpp"
#include "cli/npu/formats.hpp"
#include "reference/matmul.hpp"

namespace tilewright::cli {
namespace {

using NpuFiles = std::map<Path, std::string>;

constexpr std::pair<const char*, const char*> kNpuSources[] = {
#include "npu_sources.inc"
};

struct NpuArguments {
  std::string file, save, svg, folder, form = "iron";
  std::vector<Index> shape{288, 288}, tile;
  npu::PlanOptions plan;
  bool json = false;
};

npu::Design load_npu_design(const std::string& path) {
  const std::string text = read_text(path);
  try {
    return design_from_json(text);
  } catch (const std::runtime_error& error) {
    Place{path}.fail(error.what());
  }
}

npu::Design npu_design_of(const NpuArguments& arguments) {
  if (!arguments.file.empty()) return load_npu_design(arguments.file);
  const auto shape_of = [](const std::vector<Index>& sizes, Index n) {
    return npu::Shape{sizes[0], sizes[1], sizes.size() > 2 ? sizes[2] : n};
  };
  npu::PlanOptions options = arguments.plan;
  if (!arguments.tile.empty()) options.tile = shape_of(arguments.tile, 0);
  return npu::plan(shape_of(arguments.shape, 1), options);
}

// One use of the command. Nothing is written until every stage has passed.
class NpuJob {
 public:
  explicit NpuJob(const NpuArguments& arguments)
      : arguments_(arguments), design_(npu_design_of(arguments)) {
    const auto sizes = [](const npu::Shape& shape) {
      return std::vector{shape.m, shape.k, shape.n};
    };
    report_ = {{"ok", true},
               {"device", design_.device},
               {"cores", design_.cores.size()},
               {"shape", sizes(design_.shape)},
               {"padded", sizes(design_.padded)},
               {"tile", sizes(design_.tile)},
               {"problems", Json::array()}};
    if (const auto problems = npu::check(design_); !problems.empty()) refuse(problems);

    const npu::Estimate estimate = npu::estimate(design_);
    report_["estimate"] = {{"seconds", estimate.seconds},
                           {"stream_seconds", estimate.stream_seconds},
                           {"memory_seconds", estimate.memory_seconds},
                           {"core_seconds", estimate.core_seconds}};
    const auto text = [](const npu::Shape& shape) {
      return fmt::format("{}x{}{}", shape.m, shape.k,
                         shape.n > 1 ? fmt::format("x{}", shape.n) : "");
    };
    summary_ = fmt::format(
        "Design    {} in {} tiles, padded to {}, on {} of {}'s cores\nCheck     passed\n"
        "Estimate  {:.3f} ms on the device (a model, not a measurement)\n",
        text(design_.shape), text(design_.tile), text(design_.padded), design_.cores.size(),
        design_.device, estimate.seconds * 1e3);
    if (!arguments.save.empty()) files_[arguments.save] = design_to_json(design_);
    if (!arguments.svg.empty()) files_[arguments.svg] = draw_design(design_);
  }

  void run() {
    const auto [m, k, n] = design_.shape;
    const auto a = reference::Tensor::random(DType::bf16, {m, k}, 1);
    const auto b = reference::Tensor::random(DType::bf16, {k, n}, 2);
    const reference::Tensor c(DType::f32, {m, n});
    const auto start = std::chrono::steady_clock::now();
    npu::emulate(design_, a, b, c);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

    // Each of the k additions rounds a sum of random terms below 1, which stays near √k.
    const double tolerance = k * std::sqrt(k) * 0x1p-23;
    const reference::Tensor expected = reference::matmul(a, b, c);
    double worst = 0;
    for (Index i = 0; i < m * n; ++i) {
      const double actual = reference::get_at(c, i), wanted = reference::get_at(expected, i);
      if (!(std::abs(actual - wanted) <= tolerance)) {
        refuse({fmt::format("element ({}, {}) of the result is {:.7g}, but should be {:.7g}", i / n,
                            i % n, actual, wanted)});
      }
      worst = std::max(worst, std::abs(actual - wanted));
    }
    report_["max_error"] = worst;
    report_["tolerance"] = tolerance;
    report_["emulation_seconds"] = elapsed.count();
    summary_ += fmt::format("Emulated  in {:.3f} s; off fp64 by at most {:.2g} (allowed: {:.2g})\n",
                            elapsed.count(), worst, tolerance);
  }

  void emit() {
    run();
    const Path folder = arguments_.folder;
    const npu::Form form = arguments_.form == "iron"    ? npu::Form::iron
                           : arguments_.form == "tasks" ? npu::Form::tasks
                                                        : npu::Form::memcpy;
    files_[folder / "design.py"] = npu::emit_python(design_, form);
    files_[folder / "Makefile"] = npu::emit_makefile(design_);
    files_[folder / "design.json"] = design_to_json(design_);
    files_[folder / "array.svg"] = draw_design(design_);
    for (const auto& [name, content] : kNpuSources) files_[folder / name] = content;
    summary_ += "Note      the vendor's tools have not built the emitted files\n";
  }

  void finish() {
    for (const auto& [path, content] : files_) {
      write_text(path, content);
      report_["files"].push_back(path.string());
      summary_ += fmt::format("Wrote     {}\n", path.string());
    }
    arguments_.json ? print_json(report_) : fmt::print("{}", summary_);
  }

 private:
  [[noreturn]] void refuse(const std::vector<std::string>& problems) {
    report_["ok"] = false;
    report_["problems"] = problems;
    if (arguments_.json) print_json(report_);
    std::string message = "npu: the design is refused";
    for (const std::string& problem : problems) message += "\n" + problem;
    throw std::runtime_error(message);
  }

  const NpuArguments& arguments_;
  npu::Design design_;
  Json report_;
  std::string summary_;
  NpuFiles files_;
};

CLI::App* add_npu_action(CLI::App& parent, const char* name, const char* description,
                         const std::shared_ptr<NpuArguments>& arguments, void (NpuJob::*stage)()) {
  CLI::App* action = parent.add_subcommand(name, description);
  CLI::Option* file =
      action->add_option("design", arguments->file, "A saved design, to use in place of a plan");
  file->check(CLI::ExistingFile);
  const auto add_sizes = [&](const char* option, std::vector<Index>& sizes, const char* help) {
    return action->add_option(option, sizes, help)->delimiter('x')->expected(2, 3);
  };
  for (CLI::Option* option :
       {add_sizes("--shape", arguments->shape, "MxK, or MxKxN for a matmul (default: 288x288)"),
        add_sizes("--tile", arguments->tile, "The same for one tile (default: the planner's)"),
        action->add_option("--device", arguments->plan.device, "npu1 (default) or npu2"),
        action->add_option("--cores", arguments->plan.cores, "How many cores (default: 1)")}) {
    option->excludes(file);
  }
  action->add_option("--save", arguments->save, "Write the design to this JSON file");
  action->add_option("--svg", arguments->svg, "Draw the array and its streams in this file");
  action->add_flag("--json", arguments->json, "Print JSON");
  action->callback([arguments, stage] {
    NpuJob job(*arguments);
    if (stage) (job.*stage)();
    job.finish();
  });
  return action;
}

}  // namespace

void add_npu_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("npu", "Design bf16 products for a Ryzen AI NPU");
  command->require_subcommand(1);
  const auto arguments = std::make_shared<NpuArguments>();
  add_npu_action(*command, "check", "Look for broken limits, deadlocks and faulty patterns",
                 arguments, nullptr);
  add_npu_action(*command, "run", "Check, then emulate on random data and compare with fp64",
                 arguments, &NpuJob::run);
  CLI::App* emit = add_npu_action(*command, "emit", "Run, then write a project for mlir-aie",
                                  arguments, &NpuJob::emit);
  emit->add_option("-o,--output", arguments->folder, "The project's folder")->required();
  emit->add_option("--form", arguments->form, "The style of design.py (default: iron)")
      ->check(CLI::IsMember({"memcpy", "tasks", "iron"}));
}

}  // namespace tilewright::cli
