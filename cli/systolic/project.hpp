// The hardware project: writing it out, and checking it with Verilator and Yosys.
#pragma once

#include <array>

#include "cli/files.hpp"
#include "cli/json.hpp"

namespace tilewright::systolic::cli {

using namespace tilewright::cli;

struct Design {
  int rows = 16, cols = 16;
  std::string dtype = "int8";

  int operand_bits() const { return std::stoi(dtype.substr(3)); }
};

struct Checks {
  unsigned seed = 1;
  int random_trials = 32;
  std::vector<std::array<int, 3>> shapes;
  std::string vcd, resources;  // Files to write, if not empty.
};

// Returns the files' names. Unless `overwrite`, it writes none if one exists.
std::vector<std::string> write_project(const Design& design, const Path& folder, bool overwrite);

// Throws at the first difference.
Json verify(const Design& design, const Checks& checks);

}  // namespace tilewright::systolic::cli
