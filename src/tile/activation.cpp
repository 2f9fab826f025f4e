#include "tilewright/activation.hpp"

#include "base/errors.hpp"

namespace tilewright {

Activation parse_activation(std::string_view operation, std::string_view name) {
  constexpr std::string_view kNames[] = {"none", "relu", "gelu", "gelu_tanh", "silu", "relu6"};
  for (int index = 0; index < std::ssize(kNames); ++index) {
    if (name == kNames[index]) return static_cast<Activation>(index);
  }
  fail_value(operation, "the activation '", name,
             "' is none of relu, relu6, gelu, gelu_tanh and silu");
}

}  // namespace tilewright
