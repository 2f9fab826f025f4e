#include "cli/files.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>

namespace tilewright::cli {

void Place::fail(const std::string& cause) const {
  const std::string where = line ? fmt::format("{}:{}", file.string(), line) : file.string();
  throw std::runtime_error(where + ": " + printable(cause));
}

Index Place::count(const std::string& name, const std::string& text, Index limit) const {
  // Spreadsheets and data frames also write 224.0 and 1E+06. But 1.000 could mean a thousand.
  const bool may_be_grouped = text.ends_with(".000");
  double value = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr != end || may_be_grouped ||
      value != std::floor(value) || value < 1 || value > static_cast<double>(limit)) {
    fail(fmt::format("{} is '{:.40}', and must be a whole number from 1 to {}", name, text, limit));
  }
  return static_cast<Index>(value);
}

std::string read_text(const Path& file) {
  constexpr size_t kMaxBytes = 16 << 20;
  std::ifstream stream(file, std::ios::binary);
  if (!stream) Place{file}.fail(std::strerror(errno));
  if (is_directory(file)) Place{file}.fail("this is a folder");
  std::string text;
  for (char block[4096]; stream.read(block, sizeof block).gcount() > 0;) {
    text.append(block, stream.gcount());
    if (text.size() > kMaxBytes) Place{file}.fail("the file is larger than 16 MiB");
  }
  return text;
}

std::vector<std::string> read_lines(const Path& file) {
  std::vector<std::string> lines(1);
  char before = 0;
  for (const char byte : read_text(file)) {
    if (byte == 0) Place{file, lines.size()}.fail("this is not UTF-8 text");
    if (byte != '\r' && byte != '\n') {
      lines.back() += byte;
    } else if (byte == '\r' || before != '\r') {
      lines.emplace_back();
    }
    before = byte;
  }
  if (lines[0].starts_with("\xEF\xBB\xBF")) lines[0].erase(0, 3);
  return lines;
}

void write_text(const Path& file, const std::string& text) {
  if (file.has_parent_path()) create_directories(file.parent_path());
  std::ofstream stream(file, std::ios::binary);
  if (!(stream << text << std::flush)) Place{file}.fail(std::strerror(errno));
}

std::string simplified(const std::string& name) {
  std::string letters;
  for (unsigned char letter : name) {
    if (std::isalnum(letter)) letters += char(std::tolower(letter));
  }
  return letters;
}

std::string printable(std::string text) {
  for (char& letter : text) {
    if (std::iscntrl(static_cast<unsigned char>(letter))) letter = '?';
  }
  return text;
}

}  // namespace tilewright::cli
