#pragma once

#include <optional>

#include "array.hpp"
#include "tilewright/runtime.hpp"

namespace tilewright::python {

/// Releases the GIL while it lives. Unlike nanobind's, it is safe in a daemon thread at exit.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* state_;
};

/// For tensors it borrows PyTorch's threads, since two pools in one process would fight for cores.
class ThreadsFor {
 public:
  explicit ThreadsFor(const Array& input);

 private:
  std::optional<ExecutorScope> torch_threads_;
};

/// Surrounds planning and running. It picks the threads and releases the GIL.
class NativeCall {
 public:
  explicit NativeCall(const Array& input) : threads_(input), unlocked_(std::in_place) {}

  /// Given all arrays of a call, it refuses a mix of kinds, and keeps the GIL if they are small.
  template <class... Others>
  NativeCall(std::string_view operation, const Array& first, const Others&... others)
      : threads_(first) {
    double elements = first.elements;
    for (const Array* other : {pointer_to(others)...}) {
      if (other == nullptr) continue;
      if (other->is_tensor != first.is_tensor)
        fail_type(operation, "arrays and tensors do not mix");
      elements += other->elements;
    }
    if (elements > kElementsUnderGil) unlocked_.emplace();
  }

 private:
  // Such calls take microseconds, and getting the GIL back from another thread takes milliseconds.
  static constexpr double kElementsUnderGil = 4096;

  static const Array* pointer_to(const Array& array) { return &array; }
  static const Array* pointer_to(const std::optional<Array>& array) {
    return array ? &*array : nullptr;
  }

  ThreadsFor threads_;
  std::optional<WithoutGil> unlocked_;
};

}  // namespace tilewright::python
