#include "tilewright/c/matmul.h"

#include "c_api/boundary.hpp"
#include "tilewright/matmul.hpp"

using namespace tilewright;
using namespace tilewright::c_api;

struct tw_packed_matrix {
  PackedMatrix matrix;
};

struct tw_matmul_plan {
  MatmulPlan plan;
};

namespace {

constexpr const char* kMatmul = "matmul";
static_assert(TW_RELU6 == static_cast<int>(Activation::relu6));

MatmulOptions options_of(const tw_matmul_options* options) {
  if (options == nullptr) return {};
  return {options->alpha, options->beta, static_cast<Activation>(options->activation),
          optional_view_of(kMatmul, "bias", options->bias)};
}

MutableView right_operand(const tw_view* b) { return view_of(kMatmul, "b", b); }
const PackedMatrix& right_operand(const tw_packed_matrix* b) {
  return required(kMatmul, "b", b).matrix;
}

template <class Right>
tw_status multiply(const tw_view* a, const Right* b, const tw_view* out,
                   const tw_matmul_options* options) {
  return guarded(kMatmul, [&] {
    matmul(view_of(kMatmul, "a", a), right_operand(b), view_of(kMatmul, "out", out),
           options_of(options));
  });
}

template <class Right>
tw_status create_plan(const tw_view* a, const Right* b, const tw_view* out,
                      const tw_matmul_options* options, tw_matmul_plan** plan) {
  return guarded(kMatmul, [&] {
    tw_matmul_plan*& result = required(kMatmul, "plan", plan);
    result = new tw_matmul_plan{{view_of(kMatmul, "a", a), right_operand(b),
                                 view_of(kMatmul, "out", out), options_of(options)}};
  });
}

}  // namespace

tw_matmul_options tw_matmul_defaults(void) { return {1, 0, TW_NO_ACTIVATION, nullptr}; }

tw_status tw_matmul(const tw_view* a, const tw_view* b, const tw_view* out,
                    const tw_matmul_options* options) {
  return multiply(a, b, out, options);
}

tw_status tw_matmul_packed(const tw_view* a, const tw_packed_matrix* b, const tw_view* out,
                           const tw_matmul_options* options) {
  return multiply(a, b, out, options);
}

tw_status tw_pack(const tw_view* b, tw_packed_matrix** packed) {
  return guarded("pack", [&] {
    tw_packed_matrix*& result = required("pack", "packed", packed);
    result = new tw_packed_matrix{PackedMatrix(view_of("pack", "b", b))};
  });
}

void tw_packed_matrix_destroy(tw_packed_matrix* packed) { delete packed; }

tw_status tw_matmul_plan_create(const tw_view* a, const tw_view* b, const tw_view* out,
                                const tw_matmul_options* options, tw_matmul_plan** plan) {
  return create_plan(a, b, out, options, plan);
}

tw_status tw_matmul_plan_create_packed(const tw_view* a, const tw_packed_matrix* b,
                                       const tw_view* out, const tw_matmul_options* options,
                                       tw_matmul_plan** plan) {
  return create_plan(a, b, out, options, plan);
}

void tw_matmul_plan_destroy(tw_matmul_plan* plan) { delete plan; }

size_t tw_matmul_plan_workspace_bytes(const tw_matmul_plan* plan) {
  return plan != nullptr ? plan->plan.workspace_bytes() : 0;
}

tw_status tw_matmul_plan_run(const tw_matmul_plan* plan, const void* a, const void* b, void* out,
                             const void* bias, void* workspace, size_t workspace_bytes) {
  return guarded(kMatmul, [&] {
    required(kMatmul, "plan", plan)
        .plan.run(a, b, out, bias, workspace_of(workspace, workspace_bytes));
  });
}
