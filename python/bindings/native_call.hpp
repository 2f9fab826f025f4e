#pragma once

#include <optional>

#include "array.hpp"
#include "tilewright/runtime.hpp"

namespace tilewright::python {

/// Surrounds planning and running. It releases the GIL, and for tensors it borrows PyTorch's
/// threads, since two pools in one process would fight for the cores.
class NativeCall {
 public:
  explicit NativeCall(const Array& input);

 private:
  std::optional<ExecutorScope> torch_threads_;
  std::optional<nb::gil_scoped_release> unlocked_;
};

}  // namespace tilewright::python
