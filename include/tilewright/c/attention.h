/* Scaled dot-product attention and its gradients. attention.hpp has the shapes and types. */
#pragma once

#include "tilewright/c/core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tw_attention_backend { TW_AUTOMATIC, TW_FLASH, TW_MATH } tw_attention_backend;

typedef struct tw_attention_options {
  int has_scale; /* If 0, the scale is 1/sqrt(head size). */
  double scale;
  int causal;
  int bottom_right;                  /* Aligns the last query with the last key. */
  int64_t window_left, window_right; /* -1 for no limit. */
  double softcap;                    /* 0 for none. */
  double dropout_p;
  int grouped_heads;
  /* Packed sequences: if `sequences` is not 0, both lists hold sequences + 1 offsets. */
  size_t sequences;
  const int64_t *query_starts, *key_starts;
  int backend; /* A tw_attention_backend. */
} tw_attention_options;

/* What NULL options mean: plain attention. */
TW_API tw_attention_options tw_attention_defaults(void);

/* The forward pass reads q, k, v and the mask, and writes out, lse and statistics. The backward
 * pass reads those except lse, and grad_out and grad_lse, and writes the other gradients. Arrays
 * that are not wanted are NULL. */
typedef struct tw_attention_arrays {
  const tw_view *q, *k, *v, *mask;
  const tw_view *out, *lse, *statistics;
  const tw_view *grad_out, *grad_lse;
  const tw_view *grad_q, *grad_k, *grad_v, *grad_mask;
  uint64_t seed; /* Of the dropout. */
} tw_attention_arrays;

TW_API tw_status tw_attention(const tw_attention_arrays* arrays,
                              const tw_attention_options* options);
TW_API tw_status tw_attention_backward(const tw_attention_arrays* arrays,
                                       const tw_attention_options* options);

/* A pass that is checked and planned once. Threads can share it. Planning ignores the views' data
 * and the seed, and a run must have the planned layouts. */
typedef struct tw_attention_plan tw_attention_plan;
TW_API tw_status tw_attention_plan_create(const tw_attention_arrays* arrays,
                                          const tw_attention_options* options, int backward,
                                          tw_attention_plan** plan);
TW_API void tw_attention_plan_destroy(tw_attention_plan* plan);
TW_API size_t tw_attention_plan_workspace_bytes(const tw_attention_plan* plan);
/* The backend and why it was chosen. The text lives as long as the plan. */
TW_API const char* tw_attention_plan_describe(const tw_attention_plan* plan);
/* A NULL workspace means the calling thread's own scratch. */
TW_API tw_status tw_attention_plan_run(const tw_attention_plan* plan,
                                       const tw_attention_arrays* arrays, void* workspace,
                                       size_t workspace_bytes);

#ifdef __cplusplus
}
#endif
