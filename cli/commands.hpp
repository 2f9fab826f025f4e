// The subcommands. Each reports a failure by throwing: main prints the message and exits with 1.
#pragma once

#include <CLI/App.hpp>

namespace tilewright::cli {

void add_info_command(CLI::App& app);
void add_systolic_command(CLI::App& app);
void add_bench_command(CLI::App& app);
void add_npu_command(CLI::App& app);

}  // namespace tilewright::cli
