// The part of DLPack's C exchange interface (version 1) that reads a tensor without owning it.
// Debian's dlpack.h and nanobind's both predate it.
#pragma once

#include <nanobind/ndarray.h>

#include <cstdint>

namespace tilewright::python {

struct DlpackExchange {
  std::uint32_t major_version, minor_version;
  const void* older_interface;
  const void* owning_functions[3];
  int (*borrow_tensor)(void* python_object, nanobind::dlpack::dltensor* tensor);
};

}  // namespace tilewright::python
