#include <ini.h>

#include <map>

#include "cli/systolic/scalesim.hpp"

namespace tilewright::systolic::cli {
namespace {

struct Setting {
  std::string section, key, value;
  size_t line;
};

// Hands inih a line at a time, so that each setting knows its line.
struct IniReader {
  std::vector<std::string> lines;
  size_t line = 0;
  std::vector<Setting> settings{};

  static char* next_line(char* buffer, int size, void* self) {
    auto& reader = *static_cast<IniReader*>(self);
    if (reader.line == reader.lines.size()) return nullptr;
    // Indented text would continue the value before. Only names and comments can be long enough
    // to be cut.
    const std::string& text = reader.lines[reader.line++];
    const size_t start = std::min(text.find_first_not_of(" \t"), text.size());
    buffer[text.copy(buffer, size / 2, start)] = 0;
    return buffer;
  }

  static int add(void* self, const char* section, const char* key, const char* value) {
    auto& reader = *static_cast<IniReader*>(self);
    reader.settings.push_back({section, key, value ? value : "", reader.line});
    return 1;
  }
};

}  // namespace

Config read_config(const Path& file) {
  IniReader reader{read_lines(file)};
  if (const int line = ini_parse_stream(IniReader::next_line, &reader, IniReader::add, &reader)) {
    Place{file, size_t(line)}.fail("expected '[section]' or 'name: value'");
  }
  Config config;
  std::map<std::string, Setting> presets;
  for (const Setting& setting : reader.settings) {
    const std::string key = simplified(setting.key);
    if (simplified(setting.section) == "architecturepresets" &&
        (key == "arrayheight" || key == "arraywidth" || key == "dataflow")) {
      if (!presets.emplace(key, setting).second) {
        Place{file, setting.line}.fail(setting.key + " is set twice");
      }
    } else if (key != "runname") {
      config.unmodelled.push_back(setting.key);
    }
  }
  const auto preset = [&](const std::string& key) {
    const auto found = presets.find(simplified(key));
    if (found == presets.end()) Place{file}.fail("[architecture_presets] has no " + key);
    return found->second;
  };
  const auto side = [&](const std::string& key) {
    const Setting setting = preset(key);
    return Place{file, setting.line}.count(key, setting.value, kMaxSide);
  };
  config.array = {side("ArrayHeight"), side("ArrayWidth")};
  const Setting dataflow = preset("Dataflow");
  const auto* name =
      std::find(std::begin(kDataflowNames), std::end(kDataflowNames), simplified(dataflow.value));
  if (name == std::end(kDataflowNames)) {
    Place{file, dataflow.line}.fail("Dataflow is '" + dataflow.value +
                                    "', and must be os, ws or is");
  }
  config.array.dataflow = Dataflow(name - kDataflowNames);
  return config;
}

}  // namespace tilewright::systolic::cli
