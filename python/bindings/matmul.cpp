#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "base/errors.hpp"
#include "native_call.hpp"
#include "tilewright/matmul.hpp"

namespace tilewright::python {
namespace {

constexpr std::string_view kMatmulName = "matmul";

Array product_output(const Array& a, const Layout& b, nb::handle out, nb::handle out_dtype) {
  if (out.is_none()) {
    Layout layout = matmul_result(a, b);
    if (!out_dtype.is_none()) layout.dtype = dtype_from(kMatmulName, out_dtype);
    return new_array(kMatmulName, a.is_tensor, layout);
  }
  Array result = output_array(kMatmulName, "out", out);
  if (!out_dtype.is_none() && dtype_from(kMatmulName, out_dtype) != result.dtype) {
    fail_type(kMatmulName, "out is ", result.dtype, ", which is not out_dtype");
  }
  return result;
}

nb::object matmul_objects(nb::handle a_object, nb::handle b_object, nb::handle bias_object,
                          nb::handle out, nb::handle out_dtype, double alpha, double beta,
                          std::optional<std::string_view> activation) {
  if (out.is_none() && beta != 0) fail_value(kMatmulName, "beta needs out");
  const Array a = input_array(kMatmulName, "a", a_object);
  const PackedMatrix* packed = nullptr;
  if (nb::isinstance<PackedMatrix>(b_object)) packed = &nb::cast<const PackedMatrix&>(b_object);
  const auto b =
      packed != nullptr ? std::nullopt : std::optional(input_array(kMatmulName, "b", b_object));
  const auto bias = optional_input_array(kMatmulName, "bias", bias_object);
  const MatmulOptions options{
      alpha, beta, activation ? parse_activation(kMatmulName, *activation) : Activation::none,
      bias};
  const Array result = b ? product_output(a, *b, out, out_dtype)
                         : product_output(a, {packed->dtype(), packed->shape()}, out, out_dtype);
  {
    const NativeCall call(kMatmulName, a, b, bias, result);
    if (b) {
      matmul(a, *b, result, options);
    } else {
      matmul(a, *packed, result, options);
    }
  }
  // As in NumPy, the product of two vectors is a scalar.
  const bool is_scalar = result.rank() == 0 && out.is_none() && !result.is_tensor;
  return is_scalar ? nb::object(result.owner[nb::tuple()]) : result.owner;
}

void pack_object(PackedMatrix* self, nb::handle b_object) {
  const Array b = input_array("pack", "b", b_object);
  const NativeCall call(b);
  new (self) PackedMatrix(b);
}

nb::object unpack_object(const PackedMatrix& packed, bool as_tensor) {
  const Array result = new_array("unpack", as_tensor, {packed.dtype(), packed.shape()});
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
      .def("_unpack", &unpack_object);
  module.def("matmul", &matmul_objects, nb::arg("a").none(), nb::arg("b").none(),
             optional_argument("bias"), optional_argument("out"), optional_argument("out_dtype"),
             nb::arg("alpha") = 1.0, nb::arg("beta") = 0.0, optional_argument("activation"));
}

}  // namespace tilewright::python
