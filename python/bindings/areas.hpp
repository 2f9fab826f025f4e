// Each area of the library binds its own functions.
#pragma once

#include <nanobind/nanobind.h>

namespace tilewright::python {

namespace nb = nanobind;

/// Owns the result of a function of Python's C interface, or throws its error.
inline nb::object checked(void* new_reference) {
  if (new_reference == nullptr) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(new_reference));
}

/// An argument that is None unless it is given.
inline auto optional_argument(const char* name) { return nb::arg(name).none() = nb::none(); }

void bind_bigint(nb::module_& module);
void bind_conv(nb::module_& module);
void bind_npu(nb::module_& module);
void bind_runtime(nb::module_& module);
void bind_matmul(nb::module_& module);
void bind_attention(nb::module_& module);
void bind_fft(nb::module_& module);
void bind_systolic(nb::module_& module);

}  // namespace tilewright::python
