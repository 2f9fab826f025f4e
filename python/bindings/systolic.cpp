#include "tilewright/systolic.hpp"

#include "native_call.hpp"

namespace tilewright::python {
namespace {

nb::tuple simulate_systolic(nb::handle a_object, nb::handle b_object, Index rows, Index cols) {
  constexpr std::string_view kName = "systolic.matmul";
  const Array a = input_array(kName, "a", a_object), b = input_array(kName, "b", b_object);
  const Array out = new_array(kName, a.is_tensor, systolic::matmul_result(a, b));
  systolic::Simulation run;
  {
    const NativeCall call(a);
    run = systolic::matmul(a, b, out, rows, cols);
  }
  return nb::make_tuple(out.owner, run.cycles, run.last_multiply_cycle, run.utilization,
                        run.a_reads, run.b_reads, run.c_writes);
}

}  // namespace

void bind_systolic(nb::module_& module) {
  module.def("systolic_matmul", &simulate_systolic, nb::arg("a").none(), nb::arg("b").none(),
             nb::arg("rows"), nb::arg("cols"));
}

}  // namespace tilewright::python
