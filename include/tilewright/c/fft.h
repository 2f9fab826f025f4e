/* Fourier, cosine and sine transforms. See <tilewright/fft.hpp> for the options' meaning. */
#pragma once

#include "tilewright/c/core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tw_fft_kind {
  TW_FFT_COMPLEX,
  TW_FFT_REAL_TO_COMPLEX,
  TW_FFT_COMPLEX_TO_REAL,
  TW_FFT_DCT,
  TW_FFT_DST
} tw_fft_kind;

typedef enum tw_fft_norm { TW_FFT_BACKWARD, TW_FFT_ORTHO, TW_FFT_FORWARD } tw_fft_norm;

/* All zeros, like a NULL pointer to it, means a forward complex transform along every axis. */
typedef struct tw_fft_options {
  int kind; /* A tw_fft_kind. */
  int inverse;
  int norm;               /* A tw_fft_norm. */
  int axis_count;         /* Of `axes` and of `lengths`. */
  const int64_t* axes;    /* NULL means all, or the last ones if `lengths` is given. */
  const int64_t* lengths; /* NULL means the input's. */
  int type;               /* Of a DCT or DST; 0 means 2. */
  int orthogonalize;      /* Positive for yes, negative for no, and 0 to follow the norm. */
  int in_place;           /* Whether a plan's output may start at its input's address. */
  int64_t split;          /* The four-step algorithm's P, or 0. */
} tw_fft_options;

/* Runs a plan from the cache. */
TW_API tw_status tw_fft(const tw_view* input, const tw_view* output, const tw_fft_options* options);
TW_API void tw_fft_clear_cache(void);

/* Immutable, so any number of threads may run it at once. */
typedef struct tw_fft_plan tw_fft_plan;

/* The views' addresses are not used. */
TW_API tw_status tw_fft_plan_create(const tw_view* input, const tw_view* output,
                                    const tw_fft_options* options, tw_fft_plan** plan);
/* A NULL workspace means the calling thread's own scratch. */
TW_API tw_status tw_fft_plan_run(const tw_fft_plan* plan, const void* input, void* output,
                                 void* workspace, size_t workspace_bytes);
/* For the threads that were available when the plan was made. */
TW_API size_t tw_fft_plan_workspace_bytes(const tw_fft_plan* plan);
/* Valid as long as the plan. */
TW_API const char* tw_fft_plan_describe(const tw_fft_plan* plan);
TW_API void tw_fft_plan_destroy(tw_fft_plan* plan);

TW_API tw_status tw_fft_next_fast_length(int64_t length, int real, int64_t* fast);

typedef enum tw_convolve_mode {
  TW_CONVOLVE_FULL,
  TW_CONVOLVE_SAME,
  TW_CONVOLVE_VALID
} tw_convolve_mode;

/* `mode` is a tw_convolve_mode. NULL axes mean all. */
TW_API tw_status tw_fft_convolve(const tw_view* a, const tw_view* b, const tw_view* output,
                                 int mode, int axis_count, const int64_t* axes);

#ifdef __cplusplus
}
#endif
