// Each area of the library binds its own functions.
#pragma once

#include <nanobind/nanobind.h>

namespace tilewright::python {

namespace nb = nanobind;

void bind_bigint(nb::module_& module);
void bind_conv(nb::module_& module);
void bind_npu(nb::module_& module);
void bind_runtime(nb::module_& module);
void bind_matmul(nb::module_& module);
void bind_attention(nb::module_& module);
void bind_fft(nb::module_& module);
void bind_systolic(nb::module_& module);

}  // namespace tilewright::python
