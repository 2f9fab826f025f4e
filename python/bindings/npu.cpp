#include "tilewright/npu.hpp"

#include <nanobind/stl/string.h>

#include "base/errors.hpp"
#include "native_call.hpp"

namespace tilewright::python {
namespace {

nb::tuple emulate_matvec(nb::handle a_object, nb::handle x_object, const std::string& device,
                         Index cores, Index tile_m, Index tile_k) {
  constexpr std::string_view kName = "npu.matvec";
  const Array a = input_array(kName, "a", a_object), x = input_array(kName, "x", x_object);
  if (a.dtype != DType::bf16 || x.dtype != DType::bf16) {
    fail_type(kName, "a and x must be bfloat16, but are ", a.dtype, " and ", x.dtype);
  }
  if (a.rank() != 2 || x.shape != Dims{a.shape[1]}) {
    fail_value(kName, "a must be M×K and x of length K, but they are ", a.shape, " and ", x.shape);
  }
  const npu::Design design = npu::plan({a.shape[0], a.shape[1]}, {device, cores, {tile_m, tile_k}});
  const Array y = new_array(kName, a.is_tensor, {DType::f32, {a.shape[0]}});
  npu::Estimate estimate;
  {
    const NativeCall call(a);
    estimate = npu::emulate(design, a, x, y);
  }
  return nb::make_tuple(y.owner, estimate.seconds, nb::make_tuple(design.tile.m, design.tile.k));
}

}  // namespace

void bind_npu(nb::module_& module) {
  module.def("npu_matvec", &emulate_matvec, nb::arg("a").none(), nb::arg("x").none(),
             nb::arg("device"), nb::arg("cores"), nb::arg("tile_m"), nb::arg("tile_k"));
}

}  // namespace tilewright::python
