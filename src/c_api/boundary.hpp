// What every C entry point needs: exceptions become status codes, and C views become ours.
#pragma once

#include <optional>
#include <string_view>

#include "base/errors.hpp"
#include "tilewright/c/core.h"
#include "tilewright/runtime.hpp"

namespace tilewright::c_api {

/// Call in a catch block. Records the exception as the thread's last error. Exported for
/// tilewright_mpi.
TW_API tw_status status_of_current_exception(const char* operation) noexcept;

template <class Body>
tw_status guarded(const char* operation, const Body& body) noexcept {
  try {
    body();
    return TW_OK;
  } catch (...) {
    return status_of_current_exception(operation);
  }
}

template <class T>
T& required(std::string_view operation, std::string_view name, T* pointer) {
  if (pointer == nullptr) fail_value(operation, name, " is a null pointer");
  return *pointer;
}

MutableView view_of(std::string_view operation, std::string_view name, const tw_view* view);

inline std::optional<MutableView> optional_view_of(std::string_view operation,
                                                   std::string_view name, const tw_view* view) {
  return view != nullptr ? std::optional(view_of(operation, name, view)) : std::nullopt;
}

inline Workspace workspace_of(void* memory, std::size_t bytes) {
  return {static_cast<std::byte*>(memory), memory != nullptr ? bytes : 0};
}

}  // namespace tilewright::c_api
