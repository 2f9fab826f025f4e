#pragma once

#include <string_view>

#include "tilewright/export.h"

namespace tilewright {

/// A function applied to each result before it is rounded. `gelu` is the exact form.
enum class Activation : int { none, relu, gelu, gelu_tanh, silu, relu6 };

/// Takes an enumerator's name. Throws for any other, naming `operation`.
TW_API Activation parse_activation(std::string_view operation, std::string_view name);

}  // namespace tilewright
