// Convolution in C: the library's own interface, and FALCON's.
#include "tilewright/c/conv.h"

#include <cstdio>

#include "c_api/boundary.hpp"
#include "tilewright/conv.hpp"
#include "tilewright/falcon.h"

using namespace tilewright;
using namespace tilewright::c_api;

struct tw_conv_layer {
  Conv2d layer;
};

namespace {

constexpr const char* kConv = "conv2d";

ConvOptions conv_options_of(const tw_conv_options* given) {
  if (given == nullptr) return {};
  return {.stride = std::to_array(given->stride),
          .padding = std::to_array(given->padding),
          .dilation = std::to_array(given->dilation),
          .groups = given->groups,
          .same_padding = given->same_padding != 0,
          .activation = parse_activation(kConv, given->activation ? given->activation : "none"),
          .algorithm = parse_conv_algorithm(given->algorithm ? given->algorithm : "auto")};
}

/// FALCON's functions return nothing, so they print their errors.
template <class Body>
void reporting(const char* function, const Body& body) {
  if (guarded(function, body) != TW_OK) std::fprintf(stderr, "%s: %s\n", function, tw_last_error());
}

}  // namespace

tw_status tw_conv2d_shape(const tw_view* x, const tw_view* w, const tw_conv_options* options,
                          int64_t* shape) {
  return guarded(kConv, [&] {
    const Layout result =
        conv2d_result(view_of(kConv, "x", x), view_of(kConv, "w", w), conv_options_of(options));
    std::copy(result.shape.begin(), result.shape.end(), &required(kConv, "shape", shape));
  });
}

tw_status tw_conv2d(const tw_view* x, const tw_view* w, const tw_view* bias,
                    const tw_view* residual, const tw_view* out, const tw_conv_options* options) {
  return guarded(kConv, [&] {
    conv2d(view_of(kConv, "x", x), view_of(kConv, "w", w), view_of(kConv, "out", out),
           conv_options_of(options), optional_view_of(kConv, "bias", bias),
           optional_view_of(kConv, "residual", residual));
  });
}

tw_status tw_conv_layer_create(const tw_view* w, const tw_view* bias,
                               const tw_conv_options* options, tw_conv_layer** layer) {
  return guarded(kConv, [&] {
    tw_conv_layer*& created = required(kConv, "layer", layer);
    created = new tw_conv_layer{Conv2d(
        view_of(kConv, "w", w), optional_view_of(kConv, "bias", bias), conv_options_of(options))};
  });
}

tw_status tw_conv_layer_run(const tw_conv_layer* layer, const tw_view* x, const tw_view* residual,
                            const tw_view* out) {
  return guarded(kConv, [&] {
    required(kConv, "layer", layer)
        .layer(view_of(kConv, "x", x), view_of(kConv, "out", out),
               optional_view_of(kConv, "residual", residual));
  });
}

void tw_conv_layer_destroy(tw_conv_layer* layer) { delete layer; }

void falcon_init_lib(void) {
  reporting("falcon_init_lib", [] {
    active_isa();
    get_num_threads();
  });
}

void falcon_free_lib(void) { release_scratch(); }

void fal_conv(int M, float* image, int irows, int C, float* filter, int K, int N, float* out) {
  reporting("fal_conv", [&] {
    const View x(image, merged_layout(DType::f32, {N, C, irows, irows}, M));
    const View w(filter, {K, C, 3, 3});
    const Index side = conv2d_result(x, w).shape.from_end(1);
    conv2d(x, w, {out, merged_layout(DType::f32, {N, K, side, side}, M)});
  });
}
