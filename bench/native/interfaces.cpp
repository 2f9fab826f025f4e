// The C++ and C interfaces as calls without arguments, so that the sweep can time them in turns
// with peers that live in Python. Each function here binds one call's arguments beforehand.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <functional>
#include <stdexcept>

#include "tilewright/attention.hpp"
#include "tilewright/bigint.hpp"
#include "tilewright/conv.hpp"
#include "tilewright/fft.hpp"
#include "tilewright/matmul.hpp"
#include "tilewright/tilewright.h"

namespace nb = nanobind;

namespace tilewright {
namespace {

struct BoundCall {
  std::function<void()> run;
};

/// One array in the form of each interface. Python keeps its memory alive.
struct BoundArray : MutableView {
  BoundArray(std::uintptr_t address, int type, const std::vector<Index>& extents,
             const std::vector<Index>& steps)
      : MutableView(reinterpret_cast<void*>(address),
                    {static_cast<DType>(type), Dims(extents), Dims(steps)}) {}

  tw_view in_c() const {
    return {data, static_cast<int>(dtype), rank(), shape.begin(), strides.begin()};
  }
};

void require_ok(tw_status status) {
  if (status != TW_OK) throw std::runtime_error(tw_last_error());
}

BoundCall bind_matmul(bool in_c, const BoundArray& a, const BoundArray& b, const BoundArray& out) {
  if (!in_c) return {[=] { matmul(a, b, out); }};
  return {[=] {
    const tw_view views[] = {a.in_c(), b.in_c(), out.in_c()};
    require_ok(tw_matmul(&views[0], &views[1], &views[2], nullptr));
  }};
}

BoundCall bind_attention(bool in_c, const BoundArray& q, const BoundArray& k, const BoundArray& v,
                         const std::optional<BoundArray>& mask, const BoundArray& out,
                         bool causal) {
  if (!in_c) {
    return {[=] { attention({q, k, v, mask}, {out}, {.causal = causal, .grouped_heads = true}); }};
  }
  tw_attention_options options = tw_attention_defaults();
  options.causal = causal;
  options.grouped_heads = 1;
  return {[=] {
    const tw_view views[] = {q.in_c(), k.in_c(), v.in_c(), out.in_c(),
                             mask ? mask->in_c() : tw_view{}};
    tw_attention_arrays arrays{};
    arrays.q = &views[0];
    arrays.k = &views[1];
    arrays.v = &views[2];
    arrays.out = &views[3];
    arrays.mask = mask ? &views[4] : nullptr;
    require_ok(tw_attention(&arrays, &options));
  }};
}

BoundCall bind_conv2d(bool in_c, const BoundArray& x, const BoundArray& w, const BoundArray& bias,
                      const BoundArray& out, std::array<Index, 4> geometry, bool prepared) {
  const Index stride = geometry[0], padding = geometry[1], dilation = geometry[2];
  const ConvOptions options{
      {stride, stride}, {padding, padding}, {dilation, dilation}, geometry[3]};
  if (!in_c && prepared) return {[=, layer = Conv2d(w, bias, options)] { layer(x, out); }};
  if (!in_c) return {[=] { conv2d(x, w, out, options, bias); }};

  const tw_conv_options c_options{
      {stride, stride}, {padding, padding}, {dilation, dilation}, geometry[3], 0, nullptr, nullptr};
  tw_conv_layer* created = nullptr;
  const tw_view filters[] = {w.in_c(), bias.in_c()};
  if (prepared) require_ok(tw_conv_layer_create(&filters[0], &filters[1], &c_options, &created));
  const std::shared_ptr<tw_conv_layer> layer(created, tw_conv_layer_destroy);
  return {[=] {
    const tw_view views[] = {x.in_c(), w.in_c(), bias.in_c(), out.in_c()};
    require_ok(layer ? tw_conv_layer_run(layer.get(), &views[0], nullptr, &views[3])
                     : tw_conv2d(&views[0], &views[1], &views[2], nullptr, &views[3], &c_options));
  }};
}

BoundCall bind_fft(bool in_c, const BoundArray& x, const BoundArray& out,
                   const std::vector<Index>& axes) {
  const FftOptions options{
      .kind = x.dtype == out.dtype ? FftKind::complex : FftKind::real_to_complex,
      .axes = Dims(axes)};
  if (!in_c) return {[=] { fft(x, out, options); }};
  return {[=] {
    const tw_view views[] = {x.in_c(), out.in_c()};
    tw_fft_options c_options{};
    c_options.kind = static_cast<int>(options.kind);
    c_options.axis_count = options.axes.size();
    c_options.axes = options.axes.begin();
    require_ok(tw_fft(&views[0], &views[1], &c_options));
  }};
}

BoundCall bind_product(bool in_c, const BoundArray& a, const BoundArray& b, const BoundArray& out) {
  const auto limbs = [](const BoundArray& array) { return static_cast<bigint::Limb*>(array.data); };
  if (!in_c) {
    return {[=] { bigint::multiply(limbs(out), limbs(a), a.shape[0], limbs(b), b.shape[0]); }};
  }
  return {[=] {
    require_ok(tw_bigint_multiply(limbs(out), limbs(a), a.shape[0], limbs(b), b.shape[0]));
  }};
}

}  // namespace

NB_MODULE(_interfaces, module) {
  nb::class_<BoundCall>(module, "Call").def("run", [](const BoundCall& call) { call.run(); });
  nb::class_<BoundArray>(module, "Array")
      .def(nb::init<std::uintptr_t, int, const std::vector<Index>&, const std::vector<Index>&>());
  module.def("set_num_threads", set_num_threads);
  module.def("matmul", bind_matmul);
  module.def("attention", bind_attention, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none(), nb::arg(), nb::arg());
  module.def("conv2d", bind_conv2d);
  module.def("fft", bind_fft);
  module.def("multiply", bind_product);
}

}  // namespace tilewright
