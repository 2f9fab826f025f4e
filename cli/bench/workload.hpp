// What an operation gives `tilewright bench`.
#pragma once

#include <CLI/App.hpp>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tilewright/view.hpp"

namespace tilewright::cli {

/// One timed call, holding its data.
struct Workload {
  std::function<void()> run;
  /// After a run, the relative error against the reference.
  std::function<double()> error;
  double tolerance = 0;
  /// For the rate, and with `peak_type` for the limit. Either may be 0.
  double operations = 0, bytes = 0;
  /// The type whose peak bounds the operations, or none if no limit is known.
  std::optional<DType> peak_type{};
};

/// Data is made only when a workload's turn comes.
struct NamedWorkload {
  std::string name;
  std::function<Workload()> make;
};

/// Gives the workloads that the parsed options ask for, or the built-in ones if there are none.
using WorkloadSource = std::function<std::vector<NamedWorkload>()>;

struct BenchOperation {
  const char *name, *summary;
  /// Adds the operation's own options to its subcommand.
  WorkloadSource (*add_options)(CLI::App& command);
};

/// Reads sizes such as "64x128x32". Throws unless there are `count`, each at least 1.
Dims parse_sizes(const std::string& text, int count, const char* pattern);

/// Reads a type by NumPy's name or its short form, such as "bf16".
DType parse_dtype(const std::string& text);
const char* short_name(DType dtype);

WorkloadSource add_bigint_options(CLI::App& command);
WorkloadSource add_matmul_options(CLI::App& command);
WorkloadSource add_attention_options(CLI::App& command);
WorkloadSource add_fft_options(CLI::App& command);
WorkloadSource add_conv_options(CLI::App& command);

inline constexpr BenchOperation kBenchOperations[] = {
    {"matmul", "Matrix products", add_matmul_options},
    {"attention", "Attention, forward and backward", add_attention_options},
    {"bigint", "Products of big integers", add_bigint_options},
    {"fft", "Fourier transforms", add_fft_options},
    {"conv", "Convolutions: the layers of VGG-16", add_conv_options},
};

}  // namespace tilewright::cli
