// Failing together. A rank that threw alone would leave the others waiting for it.
#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>

#include "mpi/network.hpp"

namespace tilewright::mpi {

struct Setting {
  const char* name;
  Index value;
};

/// Throws on every rank unless all give the same operation and values.
void check_same(Network& network, std::string_view operation,
                std::initializer_list<Setting> settings);

/// Calls `local`, which must not communicate. If it throws anywhere, every rank throws the error
/// of the lowest such rank.
TW_API void together(Network& network, std::string_view operation,
                     const std::function<void()>& local);

/// Throws on every rank unless each machine has the memory that all its ranks are about to touch.
void check_memory(Network& network, std::string_view operation, Index bytes);

}  // namespace tilewright::mpi
