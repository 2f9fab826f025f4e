#include "tilewright/bigint.hpp"

#include <nanobind/stl/string.h>

#include "base/available_memory.hpp"
#include "base/memory.hpp"
#include "base/validate.hpp"
#include "bigint/transform.hpp"
#include "native_call.hpp"
#include "python_int.hpp"

namespace tilewright::python {
namespace {

using bigint::kLimbBytes;
using bigint::Limb;

/// A product of fewer limbs is over before another thread could have taken the GIL.
constexpr Index kLimbsWorthUnlocking = 512;

nb::object multiply_ints(nb::handle a_object, nb::handle b_object) {
  const IntDigits a(a_object), b(b_object);
  const bool square = a_object.is(b_object);
  const Index a_size = a.limb_count(), b_size = b.limb_count(), size = a_size + b_size;
  const Index total = size + (square ? a_size : size);

  Limb on_stack[2 * kLimbsWorthUnlocking];
  Buffer on_heap;
  const bool small = size <= kLimbsWorthUnlocking;
  if (!small) {
    check_available_memory(bigint::kOperation, total * kLimbBytes);
    on_heap = Buffer(bigint::kOperation, total * kLimbBytes);
  }
  Limb *const product = small ? on_stack : on_heap.data<Limb>(), *const a_limbs = product + size;
  Limb* const b_limbs = square ? a_limbs : a_limbs + a_size;
  {
    std::optional<WithoutGil> unlocked;
    if (!small) unlocked.emplace();
    a.to_limbs(a_limbs);
    if (!square) b.to_limbs(b_limbs);
    bigint::multiply(product, a_limbs, a_size, b_limbs, b_size);
  }
  return int_from_limbs({product, size}, a.negative() != b.negative());
}

void check_limb_array(std::string_view name, const Array& array) {
  if (array.dtype != DType::u64) {
    fail_type(bigint::kOperation, name, " must hold uint64 limbs, not ", array.dtype);
  }
  if (array.rank() != 1) {
    fail_value(bigint::kOperation, name, " must have one axis, but has shape ", array.shape);
  }
}

bool has_gaps(const Array& limbs) { return limbs.shape[0] > 1 && limbs.strides[0] != 1; }

Array limb_array(std::string_view name, nb::handle object) {
  Array array = input_array(bigint::kOperation, name, object);
  check_limb_array(name, array);
  if (!has_gaps(array)) return array;
  check_available_memory(bigint::kOperation, array.shape[0] * kLimbBytes);
  Array copy = new_array(bigint::kOperation, array.is_tensor, {DType::u64, array.shape});
  for (Index i = 0; i < array.shape[0]; ++i) {
    static_cast<Limb*>(copy.data)[i] = static_cast<const Limb*>(array.data)[i * array.strides[0]];
  }
  return copy;
}

nb::object multiply_limb_arrays(nb::handle a_object, nb::handle b_object, nb::handle out_object) {
  const Array a = limb_array("a", a_object);
  const Array b = a_object.is(b_object) ? a : limb_array("b", b_object);
  const Dims shape{a.shape[0] + b.shape[0]};
  const Array out = result_array(bigint::kOperation, out_object, a, {DType::u64, shape});
  check_limb_array("out", out);
  check_output_layout(bigint::kOperation, "out", out, shape);
  if (has_gaps(out)) fail_value(bigint::kOperation, "out must be contiguous");
  {
    const NativeCall call(a);
    bigint::multiply(static_cast<Limb*>(out.data), static_cast<const Limb*>(a.data), a.shape[0],
                     static_cast<const Limb*>(b.data), b.shape[0]);
  }
  return out.owner;
}

nb::object multiply_numbers(nb::handle a, nb::handle b, nb::handle out) {
  const bool a_is_int = PyLong_Check(a.ptr()), b_is_int = PyLong_Check(b.ptr());
  if (!a_is_int && !b_is_int) return multiply_limb_arrays(a, b, out);
  if (a_is_int != b_is_int) {
    fail_type(bigint::kOperation, "takes two ints or two limb arrays, not ",
              Py_TYPE(a.ptr())->tp_name, " and ", Py_TYPE(b.ptr())->tp_name);
  }
  if (!out.is_none()) fail_type(bigint::kOperation, "out is only for limb arrays");
  return multiply_ints(a, b);
}

}  // namespace

void bind_bigint(nb::module_& module) {
  module.def("bigint_multiply", multiply_numbers, nb::arg("a").none(), nb::arg("b").none(),
             nb::arg("out").none());
  module.def("bigint_describe",
             [](Index a_size, Index b_size) { return bigint::Plan(a_size, b_size).describe(); });
  module.def("bigint_workspace_bytes", [](Index a_size, Index b_size) {
    return bigint::Plan(a_size, b_size).workspace_bytes();
  });
}

}  // namespace tilewright::python
