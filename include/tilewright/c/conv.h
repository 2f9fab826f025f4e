/* Two-dimensional convolution: out = activation(x * w + bias + residual). See tilewright/conv.hpp
 * for the shapes and types. */
#pragma once

#include "tilewright/c/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Pairs are {height, width}. Start from TW_CONV_DEFAULTS; NULL options mean the same. */
typedef struct tw_conv_options {
  int64_t stride[2], padding[2], dilation[2];
  int64_t groups;
  int same_padding;       /* If not 0, pads so that the output is as large as the input. */
  const char* activation; /* NULL, "relu", "relu6", "gelu", "gelu_tanh" or "silu". */
  const char* algorithm;  /* NULL, "auto", "direct" or "winograd". */
} tw_conv_options;

#define TW_CONV_DEFAULTS \
  { {1, 1}, {0, 0}, {1, 1}, 1, 0, NULL, NULL }

/* Writes the output's x->rank sizes to `shape`. Reads no data. */
TW_API tw_status tw_conv2d_shape(const tw_view* x, const tw_view* w, const tw_conv_options* options,
                                 int64_t* shape);

/* `bias` and `residual` may be NULL. */
TW_API tw_status tw_conv2d(const tw_view* x, const tw_view* w, const tw_view* bias,
                           const tw_view* residual, const tw_view* out,
                           const tw_conv_options* options);

/* A layer that copies its filters and bias, and transforms them only once. Threads can share it. */
typedef struct tw_conv_layer tw_conv_layer;

TW_API tw_status tw_conv_layer_create(const tw_view* w, const tw_view* bias,
                                      const tw_conv_options* options, tw_conv_layer** layer);
TW_API tw_status tw_conv_layer_run(const tw_conv_layer* layer, const tw_view* x,
                                   const tw_view* residual, const tw_view* out);
TW_API void tw_conv_layer_destroy(tw_conv_layer* layer);

#ifdef __cplusplus
}
#endif
