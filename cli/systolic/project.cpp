#include "cli/systolic/project.hpp"

#include <fmt/core.h>

namespace tilewright::systolic::cli {
namespace {

constexpr std::pair<const char*, const char*> kProjectFiles[] = {
#include "systolic_project.inc"
};

// The embedded files are a working project for the default design. These lines define it.
std::array<std::string, 6> defining_lines(const Design& design) {
  return {fmt::format("parameter ROWS = {},", design.rows),
          fmt::format("parameter COLS = {},", design.cols),
          fmt::format("parameter WIDTH = {}  //", design.operand_bits()),
          fmt::format("int kRows = {};", design.rows),
          fmt::format("int kCols = {};", design.cols),
          fmt::format("Operand = std::{}_t;", design.dtype)};
}

}  // namespace

std::vector<std::string> write_project(const Design& design, const Path& folder, bool overwrite) {
  std::vector<std::string> names;
  for (const auto& [name, content] : kProjectFiles) {
    if (!overwrite && exists(symlink_status(folder / name))) {
      Place{folder / name}.fail("the file exists; --force overwrites it");
    }
    names.emplace_back(name);
  }
  const auto defaults = defining_lines({}), chosen = defining_lines(design);
  for (const auto& [name, content] : kProjectFiles) {
    std::string text = content;
    for (size_t i = 0; i < chosen.size(); ++i) {
      const size_t at = text.find(defaults[i]);
      if (at != std::string::npos) text.replace(at, defaults[i].size(), chosen[i]);
    }
    write_text(folder / name, text);
  }
  return names;
}

}  // namespace tilewright::systolic::cli
