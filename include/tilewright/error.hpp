#pragma once

#include <stdexcept>
#include <string>

#include "tilewright/export.h"

namespace tilewright {

enum class ErrorCode { invalid_value = 1, invalid_type, out_of_memory };

/// What every operation throws. The message names the operation and the cause, and the outputs
/// are untouched.
class TW_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace tilewright
