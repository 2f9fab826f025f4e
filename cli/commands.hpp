// The subcommands. Each reports a failure by throwing: main prints the message and exits with 1.
#pragma once

#include <CLI/App.hpp>

namespace tilewright::cli {

}  // namespace tilewright::cli
