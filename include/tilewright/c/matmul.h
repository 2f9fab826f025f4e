/* Matrix products: out = activation(alpha*a*b + bias + beta*out), by the rules of numpy.matmul. */
#pragma once

#include "tilewright/c/core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tw_matmul_options {
  double alpha, beta;  /* With beta = 0 the output is never read. */
  int activation;      /* A tw_activation. */
  const tw_view* bias; /* NULL for none. */
} tw_matmul_options;

/* What NULL options mean: alpha = 1 and nothing else. */
TW_API tw_matmul_options tw_matmul_defaults(void);

TW_API tw_status tw_matmul(const tw_view* a, const tw_view* b, const tw_view* out,
                           const tw_matmul_options* options);

/* A copy of a K x N right operand in the order in which the kernels read it. */
typedef struct tw_packed_matrix tw_packed_matrix;
TW_API tw_status tw_pack(const tw_view* b, tw_packed_matrix** packed);
TW_API void tw_packed_matrix_destroy(tw_packed_matrix* packed);
TW_API tw_status tw_matmul_packed(const tw_view* a, const tw_packed_matrix* b, const tw_view* out,
                                  const tw_matmul_options* options);

/* A product that is checked and planned once. Threads can share it. Planning ignores the views'
 * data, and a plan keeps its packed weights alive. */
typedef struct tw_matmul_plan tw_matmul_plan;
TW_API tw_status tw_matmul_plan_create(const tw_view* a, const tw_view* b, const tw_view* out,
                                       const tw_matmul_options* options, tw_matmul_plan** plan);
TW_API tw_status tw_matmul_plan_create_packed(const tw_view* a, const tw_packed_matrix* b,
                                              const tw_view* out, const tw_matmul_options* options,
                                              tw_matmul_plan** plan);
TW_API void tw_matmul_plan_destroy(tw_matmul_plan* plan);
TW_API size_t tw_matmul_plan_workspace_bytes(const tw_matmul_plan* plan);
/* A NULL workspace means the calling thread's own scratch. */
TW_API tw_status tw_matmul_plan_run(const tw_matmul_plan* plan, const void* a, const void* b,
                                    void* out, const void* bias, void* workspace,
                                    size_t workspace_bytes);

#ifdef __cplusplus
}
#endif
