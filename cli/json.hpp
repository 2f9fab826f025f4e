#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace tilewright::cli {

using Json = nlohmann::ordered_json;

// A report can quote users' files, whose bytes need not be UTF-8.
inline void print_json(const Json& report) {
  fmt::print("{}\n", report.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace tilewright::cli
