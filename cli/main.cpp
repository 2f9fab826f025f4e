#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "tilewright/runtime.hpp"

int main(int argc, char** argv) {
  using namespace tilewright;
  CLI::App app("Fast compute kernels for CPUs, and the same tiled product for hardware.",
               "tilewright");
  app.set_version_flag("--version", version());
  app.require_subcommand(1);
  cli::add_info_command(app);
  cli::add_systolic_command(app);
  cli::add_bench_command(app);
  cli::add_npu_command(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  } catch (const std::exception& error) {
    fmt::print(stderr, "tilewright: {}\n", error.what());
    return 1;
  }
  return 0;
}
