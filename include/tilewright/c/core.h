/* Status codes, views and run-time settings of the C interface. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "tilewright/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/* After any status but TW_OK the outputs are untouched, and tw_last_error() gives the cause. */
typedef enum tw_status {
  TW_OK = 0,
  TW_INVALID_VALUE,
  TW_INVALID_TYPE,
  TW_OUT_OF_MEMORY,
  TW_INTERNAL_ERROR
} tw_status;

/* The calling thread's latest error message, valid until its next failed call. */
TW_API const char* tw_last_error(void);

typedef enum tw_dtype {
  TW_F32,
  TW_F64,
  TW_BF16,
  TW_F16,
  TW_I8,
  TW_I16,
  TW_I32,
  TW_I64,
  TW_U64,
  TW_BOOL,
  TW_C64,
  TW_C128
} tw_dtype;

/* Applied to each result before it is rounded. TW_GELU is the exact form. */
typedef enum tw_activation {
  TW_NO_ACTIVATION,
  TW_RELU,
  TW_GELU,
  TW_GELU_TANH,
  TW_SILU,
  TW_RELU6
} tw_activation;

/* An array that the caller owns. Strides count elements; NULL means row-major without gaps. */
typedef struct tw_view {
  const void* data; /* Written to only where a function names the view as an output. */
  int dtype;        /* A tw_dtype. */
  int rank;
  const int64_t* shape;
  const int64_t* strides;
} tw_view;

TW_API const char* tw_version(void);

/* "portable", "avx2", "avx512" or "avx512_bf16". */
TW_API tw_status tw_get_isa(const char** name);
TW_API tw_status tw_set_max_isa(const char* name);

TW_API tw_status tw_get_num_threads(int* threads);
TW_API tw_status tw_set_num_threads(int threads);

/* Frees the scratch that the calling thread keeps. */
TW_API void tw_release_scratch(void);

#ifdef __cplusplus
}
#endif
