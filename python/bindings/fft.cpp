#include "tilewright/fft.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "base/errors.hpp"
#include "native_call.hpp"
#include "parallel/pool.hpp"

namespace tilewright::python {
namespace {

Dims dims_from_tuple(const nb::tuple& values) {
  Dims dims;
  for (const nb::handle value : values) {
    // Values past 64 bits are clipped, and then refused as too large.
    const Py_ssize_t number = PyNumber_AsSsize_t(value.ptr(), nullptr);
    if (number == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
    dims.push_back(number);
  }
  return dims;
}

FftNorm norm_from(nb::handle norm) {
  if (norm.is_none()) return FftNorm::backward;
  std::string_view name;
  return nb::try_cast(norm, name) ? parse_fft_norm(name) : parse_fft_norm(nb::repr(norm).c_str());
}

nb::object fft_of(nb::handle x, nb::handle out, int kind, bool inverse, const nb::tuple& lengths,
                  const nb::tuple& axes, nb::handle norm, int workers, int type,
                  std::optional<bool> orthogonalize) {
  const FftOptions options{.kind = static_cast<FftKind>(kind),
                           .inverse = inverse,
                           .norm = norm_from(norm),
                           .axes = dims_from_tuple(axes),
                           .lengths = dims_from_tuple(lengths),
                           .type = type,
                           .orthogonalize = orthogonalize};
  const Array input = input_array("fft", "x", x);
  const Array output = result_array("fft", out, input, fft_output_layout(input, options));
  {
    const NativeCall call("fft", input, output);
    std::optional<ExecutorScope> chosen_threads;
    if (workers > 0 && !input.is_tensor) {
      const auto on_pool = [](void* /*context*/, int jobs, Executor::Job job, void* argument) {
        run_on_pool(jobs, job, argument);
      };
      chosen_threads.emplace(Executor{std::min(workers, kMaxThreads), on_pool, nullptr});
    }
    fft(input, output, options);
  }
  return output.owner;
}

nb::object fft_convolve_of(nb::handle in1, nb::handle in2, nb::handle out,
                           std::string_view mode_name, const nb::tuple& axis_list) {
  constexpr const char* kName = "fft_convolve";
  const Array a = input_array(kName, "in1", in1), b = input_array(kName, "in2", in2);
  const ConvolveMode mode = parse_convolve_mode(mode_name);
  const Dims axes = dims_from_tuple(axis_list);
  const Array output = result_array(kName, out, a, fft_convolve_layout(a, b, mode, axes));
  {
    const NativeCall call(kName, a, b, output);
    fft_convolve(a, b, output, mode, axes);
  }
  return output.owner;
}

}  // namespace

void bind_fft(nb::module_& module) {
  module.def("fft", &fft_of, nb::arg("x").none(), nb::arg("out").none(), nb::arg("kind"),
             nb::arg("inverse"), nb::arg("lengths"), nb::arg("axes"), nb::arg("norm").none(),
             nb::arg("workers"), nb::arg("type"), nb::arg("orthogonalize").none());
  module.def("fft_convolve", &fft_convolve_of, nb::arg("in1"), nb::arg("in2"),
             nb::arg("out").none(), nb::arg("mode"), nb::arg("axes"));
  module.def("next_fast_fft_length", &next_fast_fft_length);
  module.def("clear_fft_cache", &clear_fft_cache, "Drop every cached FFT plan.");
  module.def(
      "fft_cache_info",
      [] {
        const FftCacheInfo cache = fft_cache_info();
        nb::dict info;
        info["plans"] = cache.plans;
        info["bytes"] = cache.bytes;
        return info;
      },
      "The number of cached FFT plans, and the bytes that they hold.");
}

}  // namespace tilewright::python
