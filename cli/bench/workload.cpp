#include "cli/bench/workload.hpp"

#include <algorithm>
#include <sstream>

#include "base/errors.hpp"

namespace tilewright::cli {

Dims parse_sizes(const std::string& text, int count, const char* pattern) {
  std::string spaced = text;
  std::ranges::replace_if(
      spaced, [](char c) { return c == 'x' || c == 'X' || c == ','; }, ' ');
  std::istringstream stream(spaced);
  Dims sizes;
  for (Index size = 0; sizes.size() < count && stream >> size && size > 0;) sizes.push_back(size);
  if (std::string rest; sizes.size() != count || stream >> rest) {
    fail_value("bench", "the shape '", text, "' is not ", pattern, " with sizes of at least 1");
  }
  return sizes;
}

const char* short_name(DType dtype) {
  constexpr const char* kShortNames[kDTypeCount] = {"fp32",   "fp64",  "bf16",  "fp16",
                                                    "int8",   "int16", "int32", "int64",
                                                    "uint64", "bool",  "c64",   "c128"};
  return kShortNames[static_cast<int>(dtype)];
}

DType parse_dtype(const std::string& text) {
  for (int index = 0; index < kDTypeCount; ++index) {
    const auto dtype = static_cast<DType>(index);
    if (text == name_of(dtype) || text == short_name(dtype)) return dtype;
  }
  fail_type("bench", "'", text, "' is not a type such as fp32, fp64, bf16, fp16 or int8");
}

}  // namespace tilewright::cli
