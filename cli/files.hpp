// Reading and writing text files, with errors that say where.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tilewright/dtype.hpp"

namespace tilewright::cli {

using Path = std::filesystem::path;

struct Place {
  Path file;
  size_t line = 0;  // From 1; 0 means the whole file.

  [[noreturn]] void fail(const std::string& cause) const;
  // `text` as a whole number from 1 to `limit`.
  Index count(const std::string& name, const std::string& text, Index limit) const;
};

// Of a file of at most 16 MiB.
std::string read_text(const Path& file);
// Takes any line ending, and drops a byte-order mark.
std::vector<std::string> read_lines(const Path& file);
void write_text(const Path& file, const std::string& text);

// Letters and digits alone, in lower case, for comparing names.
std::string simplified(const std::string& name);
// Control characters as '?', so that a file cannot steer the terminal.
std::string printable(std::string text);

}  // namespace tilewright::cli
