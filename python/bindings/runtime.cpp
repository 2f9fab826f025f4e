#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "array.hpp"
#include "limits/limits.hpp"
#include "tilewright/runtime.hpp"

namespace tilewright::python {

void bind_runtime(nb::module_& module) {
  module.attr("__version__") = version();
  module.def("get_num_threads", &get_num_threads, "The number of threads used on NumPy arrays.");
  module.def("set_num_threads", &set_num_threads, nb::arg("threads"),
             "Set the number of threads used on NumPy arrays. Tensors use PyTorch's threads.");
  module.def(
      "set_max_isa", [](std::string_view name) { set_max_isa(parse_isa(name)); }, nb::arg("name"),
      "Cap the instruction set: 'portable', 'avx2', 'avx512' or 'avx512_bf16'.");
  module.def("release_scratch", &release_scratch, "Free the scratch that this thread keeps.");
  // For the benchmarks.
  module.def("measure_peak", [](std::string_view name) {
    const auto found =
        find_dtype([&](DType dtype, int /*index*/) { return name == name_of(dtype); });
    if (!found) fail_type("measure_peak", name, " is not a type");
    return measure_peak(*found);
  });
  module.def("measure_read_bandwidth", &measure_read_bandwidth);
  module.def(
      "cpu_info",
      [] {
        const CpuInfo& cpu = cpu_info();
        nb::dict info;
        info["name"] = cpu.name;
        info["isa"] = name_of(active_isa());
        info["best_isa"] = name_of(cpu.best_isa);
        info["cores"] = cpu.cores;
        info["threads"] = get_num_threads();
        info["l1_bytes"] = cpu.l1_bytes;
        info["l2_bytes"] = cpu.l2_bytes;
        info["l3_bytes"] = cpu.l3_bytes;
        return info;
      },
      "The CPU's name, instruction sets, cores and cache sizes, and the thread count.");
}

}  // namespace tilewright::python
