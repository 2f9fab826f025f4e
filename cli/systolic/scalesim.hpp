// SCALE-Sim's input files, and reports on the networks that they describe.
#pragma once

#include "cli/files.hpp"
#include "tilewright/systolic.hpp"

namespace tilewright::systolic::cli {

using namespace tilewright::cli;

// In the order of Dataflow.
inline constexpr const char* kDataflowNames[] = {"os", "ws", "is"};

struct Config {
  Array array;
  std::vector<std::string> unmodelled;
};

struct Topology {
  std::vector<std::string> names;
  std::vector<Product> products;
  std::vector<std::string> unmodelled;
};

Config read_config(const Path& file);
// The schedule decides how a convolution's output size is rounded.
Topology read_topology(const Path& file, Schedule schedule);

std::string compute_report(const Topology& topology, const std::vector<Cost>& costs);
std::string utilization_chart(const std::string& title, const Topology& topology,
                              const std::vector<Cost>& costs);

}  // namespace tilewright::systolic::cli
