#include "tilewright/conv.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "base/errors.hpp"
#include "native_call.hpp"
#include "recent_plans.hpp"

namespace tilewright::python {
namespace {

constexpr std::string_view kConvName = "conv2d";

/// An integer, or a sequence of one or two.
std::array<Index, 2> pair_from(std::string_view name, nb::handle object) {
  std::array<Index, 2> pair{};
  if (PyLong_Check(object.ptr()) && nb::try_cast(object, pair[0])) return {pair[0], pair[0]};
  const bool is_sequence = nb::isinstance<nb::tuple>(object) || nb::isinstance<nb::list>(object);
  const std::size_t count = is_sequence ? nb::len(object) : 1;
  const auto read = [&](std::size_t index, Index& value) {
    return nb::try_cast(is_sequence ? nb::object(object[index]) : nb::borrow(object), value);
  };
  if (count < 1 || count > 2 || !read(0, pair[0]) || !read(count - 1, pair[1])) {
    fail_type(kConvName, "the ", name, " must be an integer or a pair of them, not ",
              nb::repr(object).c_str());
  }
  return pair;
}

/// `settings` has the fields of `Settings` in _conv.py.
ConvOptions conv_options(const nb::tuple& settings) {
  if (settings.size() != 6) fail_type(kConvName, "there must be six settings");
  const nb::handle stride = settings[0], padding = settings[1], dilation = settings[2];
  Index groups = 0;
  std::optional<std::string_view> activation;
  std::string_view algorithm;
  if (!nb::try_cast(settings[3], groups)) fail_type(kConvName, "groups must be an integer");
  if (!nb::try_cast(settings[4], activation) || !nb::try_cast(settings[5], algorithm)) {
    fail_type(kConvName, "the activation and the algorithm must be names");
  }
  ConvOptions options{.stride = pair_from("stride", stride),
                      .dilation = pair_from("dilation", dilation),
                      .groups = groups,
                      .activation = parse_activation(kConvName, activation.value_or("none")),
                      .algorithm = parse_conv_algorithm(algorithm)};
  if (std::string_view word; PyUnicode_Check(padding.ptr()) && nb::try_cast(padding, word)) {
    options.same_padding = word == "same";
    if (word != "same" && word != "valid") {
      fail_value(kConvName, "the padding '", word, "' is neither 'same' nor 'valid'");
    }
  } else {
    options.padding = pair_from("padding", padding);
  }
  return options;
}

/// `out`, or a new array. That is stored like `x`, unless `channels_last` says how.
Array conv_output(const Array& x, Layout layout, nb::handle out,
                  std::optional<bool> channels_last) {
  if (channels_last && layout.rank() == 4) {
    layout = *channels_last ? channels_last_layout(layout.dtype, layout.shape)
                            : Layout(layout.dtype, layout.shape);
  }
  return result_array(kConvName, out, x, layout);
}

nb::object convolve_objects(nb::handle x_object, nb::handle w_object, nb::handle bias_object,
                            const nb::tuple& settings, nb::handle residual_object, nb::handle out,
                            std::optional<bool> channels_last) {
  const ConvOptions options = conv_options(settings);
  const Array x = input_array(kConvName, "x", x_object), w = input_array(kConvName, "w", w_object);
  const auto bias = optional_input_array(kConvName, "bias", bias_object);
  const auto residual = optional_input_array(kConvName, "residual", residual_object);
  const Array result = conv_output(x, conv2d_result(x, w, options), out, channels_last);
  {
    const NativeCall call(kConvName, x, w, bias, residual, result);
    const auto& [stride, padding, dilation, groups, same_padding, activation, algorithm, tile] =
        options;
    thread_local RecentPlans<ConvPlan> plans;
    plans
        .get([&] { return ConvPlan(x, w, result, options, bias, residual); }, x, w, result, bias,
             residual, stride, padding, dilation, groups, same_padding, activation, algorithm, tile)
        ->run(x.data, w.data, result.data, bias ? bias->data : nullptr,
              residual ? residual->data : nullptr);
  }
  return result.owner;
}

void make_conv_layer(Conv2d* self, nb::handle w_object, nb::handle bias_object,
                     const nb::tuple& settings) {
  const ConvOptions options = conv_options(settings);
  const Array w = input_array(kConvName, "w", w_object);
  const auto bias = optional_input_array(kConvName, "bias", bias_object);
  const NativeCall call(w);
  new (self) Conv2d(w, bias, options);
}

nb::object run_conv_layer(const Conv2d& layer, nb::handle x_object, nb::handle residual_object,
                          nb::handle out, std::optional<bool> channels_last) {
  const Array x = input_array(kConvName, "x", x_object);
  const auto residual = optional_input_array(kConvName, "residual", residual_object);
  const Array result = conv_output(x, layer.result(x), out, channels_last);
  {
    const NativeCall call(kConvName, x, residual, result);
    layer(x, result, residual);
  }
  return result.owner;
}

/// Copies of the filters and the bias, which a layer stores without gaps.
nb::tuple conv_parameters(const Conv2d& layer, bool as_tensors) {
  const auto copy = [&](const View& view) {
    const Array array = new_array(kConvName, as_tensors, view);
    std::copy_n(static_cast<const std::byte*>(view.data), view.size() * size_of(view.dtype),
                static_cast<std::byte*>(array.data));
    return array.owner;
  };
  return nb::make_tuple(copy(layer.weights()), layer.bias() ? copy(*layer.bias()) : nb::none());
}

}  // namespace

void bind_conv(nb::module_& module) {
  module.def("check_conv_settings", [](const nb::tuple& settings) { conv_options(settings); });
  nb::class_<Conv2d>(module, "Conv2d")
      .def("__init__", &make_conv_layer, nb::arg("w").none(), nb::arg("bias").none(),
           nb::arg("settings"))
      .def_prop_ro("nbytes", &Conv2d::bytes)
      .def("_run", &run_conv_layer, nb::arg("x").none(), optional_argument("residual"),
           optional_argument("out"), optional_argument("channels_last"))
      .def("_parameters", &conv_parameters);
  module.def("conv2d", &convolve_objects, nb::arg("x").none(), nb::arg("w").none(),
             nb::arg("bias").none(), nb::arg("settings"), optional_argument("residual"),
             optional_argument("out"), optional_argument("channels_last"));
}

}  // namespace tilewright::python
