#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "base/errors.hpp"
#include "native_call.hpp"
#include "tilewright/matmul.hpp"

namespace tilewright::python {
namespace {

constexpr std::string_view kMatmulName = "matmul";

Array new_product(const Array& a, const Layout& b, nb::handle out_dtype) {
  Layout layout = matmul_result(a, b);
  if (!out_dtype.is_none()) layout.dtype = dtype_from(kMatmulName, out_dtype);
  return new_array(kMatmulName, a, layout);
}

template <class Right>
nb::object multiply_arrays(const Array& a, const Right& b, const Layout& b_layout, nb::handle out,
                           nb::handle out_dtype, const MatmulOptions& options) {
  if (out.is_none() && options.beta != 0) fail_value(kMatmulName, "beta needs out");
  const Array result =
      out.is_none() ? new_product(a, b_layout, out_dtype) : output_array(kMatmulName, "out", out);
  if (!out.is_none() && !out_dtype.is_none() &&
      dtype_from(kMatmulName, out_dtype) != result.dtype) {
    fail_type(kMatmulName, "out is ", result.dtype, ", which is not out_dtype");
  }
  {
    const NativeCall call(a);
    matmul(a, b, result, options);
  }
  // As in NumPy, the product of two vectors is a scalar.
  const bool is_scalar = result.rank() == 0 && out.is_none() && !result.is_tensor;
  return is_scalar ? nb::object(result.owner[nb::tuple()]) : result.owner;
}

nb::object matmul_objects(nb::handle a_object, nb::handle b_object, nb::handle bias_object,
                          nb::handle out, nb::handle out_dtype, double alpha, double beta,
                          std::optional<std::string_view> activation) {
  const Array a = input_array(kMatmulName, "a", a_object);
  const std::optional<Array> bias = optional_input_array(kMatmulName, "bias", bias_object);
  MatmulOptions options{alpha, beta};
  if (activation) options.activation = parse_activation(kMatmulName, *activation);
  if (bias) options.bias = *bias;
  if (nb::isinstance<PackedMatrix>(b_object)) {
    const auto& packed = nb::cast<const PackedMatrix&>(b_object);
    return multiply_arrays(a, packed, {packed.dtype(), packed.shape()}, out, out_dtype, options);
  }
  const Array b = input_array(kMatmulName, "b", b_object);
  return multiply_arrays(a, View(b), b, out, out_dtype, options);
}

void pack_object(PackedMatrix* self, nb::handle b_object) {
  const Array b = input_array("pack", "b", b_object);
  const NativeCall call(b);
  new (self) PackedMatrix(b);
}

nb::object unpack_like(const PackedMatrix& packed, bool as_tensor) {
  Array like;
  like.is_tensor = as_tensor;
  const Array result = new_array("unpack", like, {packed.dtype(), packed.shape()});
  packed.unpack(result);
  return result.owner;
}

}  // namespace

void bind_matmul(nb::module_& module) {
  nb::class_<PackedMatrix>(module, "PackedMatrix")
      .def("__init__", &pack_object)
      .def_prop_ro("shape",
                   [](const PackedMatrix& b) { return nb::make_tuple(b.shape()[0], b.shape()[1]); })
      .def_prop_ro("dtype", [](const PackedMatrix& b) { return name_of(b.dtype()); })
      .def_prop_ro("nbytes", &PackedMatrix::bytes)
      .def("_unpack", &unpack_like);
  const auto optional = [](const char* name) { return nb::arg(name).none() = nb::none(); };
  module.def("matmul", &matmul_objects, nb::arg("a").none(), nb::arg("b").none(), optional("bias"),
             optional("out"), optional("out_dtype"), nb::arg("alpha") = 1.0, nb::arg("beta") = 0.0,
             optional("activation"));
}

}  // namespace tilewright::python
