#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tilewright/tilewright.h"

static int failures = 0;

#define CHECK(condition) check(condition, #condition, __LINE__)
static void check(int holds, const char* text, int line) {
  if (holds) return;
  printf("line %d: %s (last error: %s)\n", line, text, tw_last_error());
  ++failures;
}

static int says(const char* text) { return strstr(tw_last_error(), text) != NULL; }

static int equals(const float* values, float a, float b, float c, float d) {
  return values[0] == a && values[1] == b && values[2] == c && values[3] == d;
}

static const int64_t kSquare[] = {2, 2};

static tw_view square(const float* data) { return (tw_view){data, TW_F32, 2, kSquare, NULL}; }

static void test_matmul(void) {
  const float left[] = {1, 2, 3, 4}, right[] = {5, 6, 7, 8}, added[] = {-40, 1};
  float result[4] = {0};
  const int64_t by_columns[] = {1, 2};
  const tw_view a = square(left), b = square(right), out = square(result);
  const tw_view b_transposed = {right, TW_F32, 2, kSquare, by_columns};
  const tw_view bias = {added, TW_F32, 1, kSquare, NULL};
  CHECK(tw_matmul(&a, &b_transposed, &out, NULL) == TW_OK && equals(result, 17, 23, 39, 53));

  tw_matmul_options options = tw_matmul_defaults();
  options.bias = &bias;
  options.activation = TW_RELU;
  tw_packed_matrix* packed = NULL;
  CHECK(tw_pack(&b, &packed) == TW_OK);
  CHECK(tw_matmul_packed(&a, packed, &out, &options) == TW_OK && equals(result, 0, 23, 3, 51));

  tw_matmul_plan* plan = NULL;
  CHECK(tw_matmul_plan_create_packed(&a, packed, &out, NULL, &plan) == TW_OK);
  tw_packed_matrix_destroy(packed);
  const size_t bytes = tw_matmul_plan_workspace_bytes(plan);
  void* workspace = malloc(bytes);
  CHECK(tw_matmul_plan_run(plan, left, NULL, result, NULL, workspace, bytes) == TW_OK);
  CHECK(tw_matmul_plan_run(plan, NULL, NULL, result, NULL, NULL, 0) == TW_INVALID_VALUE);
  free(workspace);
  tw_matmul_plan_destroy(plan);

  const tw_view unknown = {left, 99, 2, kSquare, NULL}, deep = {left, TW_F32, 17, kSquare, NULL};
  CHECK(tw_matmul(&a, NULL, &out, NULL) == TW_INVALID_VALUE && says("matmul: b is a null pointer"));
  CHECK(tw_matmul(&unknown, &b, &out, NULL) == TW_INVALID_TYPE && says("a has an unknown type"));
  CHECK(tw_matmul(&deep, &b, &out, NULL) == TW_INVALID_VALUE && says("rank 17"));
  CHECK(tw_matmul(&out, &b, &out, NULL) == TW_INVALID_VALUE && says("overlaps a"));
  CHECK(equals(result, 19, 22, 43, 50));
}

static void test_attention(void) {
  const float zeros[4] = {0}, values[] = {1, 2, 3, 6}, ones[] = {1, 1, 1, 1};
  float result[4] = {0}, saved[4] = {0}, gradient[4] = {0};
  const tw_view q = square(zeros), v = square(values), out = square(result);
  const tw_view statistics = square(saved), grad_out = square(ones), grad_v = square(gradient);
  tw_attention_arrays arrays = {.q = &q, .k = &q, .v = &v, .out = &out, .statistics = &statistics};
  CHECK(tw_attention(&arrays, NULL) == TW_OK && equals(result, 2, 4, 2, 4));

  tw_attention_options options = tw_attention_defaults();
  options.causal = 1;
  tw_attention_plan* plan = NULL;
  CHECK(tw_attention_plan_create(&arrays, &options, 0, &plan) == TW_OK);
  CHECK(strstr(tw_attention_plan_describe(plan), "flash") != NULL);
  CHECK(tw_attention_plan_run(plan, &arrays, NULL, 0) == TW_OK && equals(result, 1, 2, 2, 4));
  tw_attention_plan_destroy(plan);

  CHECK(tw_attention_backward(&arrays, &options) == TW_INVALID_VALUE && says("grad_out is a null"));
  arrays.grad_out = &grad_out;
  arrays.grad_v = &grad_v;
  CHECK(tw_attention_backward(&arrays, &options) == TW_OK &&
        equals(gradient, 1.5f, 1.5f, 0.5f, 0.5f));

  const int64_t starts[] = {0, 1, 2};
  options.sequences = 2;
  options.query_starts = options.key_starts = starts;
  CHECK(tw_attention(&arrays, &options) == TW_OK && equals(result, 1, 2, 3, 6));
}

static void test_settings(void) {
  int threads = 0;
  const char* isa = NULL;
  CHECK(tw_set_num_threads(3) == TW_OK && tw_get_num_threads(&threads) == TW_OK && threads == 3);
  CHECK(tw_set_num_threads(-1) == TW_INVALID_VALUE);
  CHECK(tw_set_max_isa("portable") == TW_OK && tw_get_isa(&isa) == TW_OK &&
        strcmp(isa, "portable") == 0);
}

int main(void) {
  test_matmul();
  test_attention();
  test_settings();
  return failures > 0;
}
