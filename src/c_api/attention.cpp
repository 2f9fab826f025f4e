#include "tilewright/c/attention.h"

#include "attention/arrays.hpp"
#include "c_api/boundary.hpp"

using namespace tilewright;
using namespace tilewright::c_api;

struct tw_attention_plan {
  AttentionPlan plan;
  bool backward;
  std::string description = plan.describe();
};

namespace {

static_assert(TW_MATH == static_cast<int>(AttentionBackend::math));

AttentionOptions options_of(const tw_attention_options* given) {
  if (given == nullptr) return {};
  AttentionOptions options{
      .causal = given->causal != 0,
      .align = given->bottom_right != 0 ? CausalAlign::bottom_right : CausalAlign::top_left,
      .window_left = given->window_left,
      .window_right = given->window_right,
      .softcap = given->softcap,
      .dropout_p = given->dropout_p,
      .grouped_heads = given->grouped_heads != 0,
      .backend = static_cast<AttentionBackend>(given->backend)};
  if (given->has_scale != 0) options.scale = given->scale;
  if (given->sequences > 0) {
    options.query_starts = {&required(kAttention, "query_starts", given->query_starts),
                            given->sequences + 1};
    options.key_starts = {&required(kAttention, "key_starts", given->key_starts),
                          given->sequences + 1};
  }
  return options;
}

/// Calls `call` with the arrays as the C++ interface groups them for that pass.
template <class Call>
tw_status with_arrays(const tw_attention_arrays* given, bool backward, const Call& call) {
  return guarded("attention", [&] {
    const tw_attention_arrays& arrays = required(kAttention, "arrays", given);
    const auto view = [](Role role, const tw_view* array) {
      return view_of(kAttention, name_of(role), array);
    };
    const auto maybe = [](Role role, const tw_view* array) {
      return optional_view_of(kAttention, name_of(role), array);
    };
    const AttentionInputs inputs{view(kQ, arrays.q), view(kK, arrays.k), view(kV, arrays.v),
                                 maybe(kMask, arrays.mask), arrays.seed};
    const MutableView out = view(kOut, arrays.out);
    if (!backward) {
      return call(inputs, AttentionOutputs{out, maybe(kLse, arrays.lse),
                                           maybe(kStatistics, arrays.statistics)});
    }
    call(inputs,
         AttentionUpstream{out, view(kStatistics, arrays.statistics),
                           view(kGradOut, arrays.grad_out), maybe(kGradLse, arrays.grad_lse)},
         AttentionGradients{maybe(kGradQ, arrays.grad_q), maybe(kGradK, arrays.grad_k),
                            maybe(kGradV, arrays.grad_v), maybe(kGradMask, arrays.grad_mask)});
  });
}

tw_status run_once(const tw_attention_arrays* arrays, const tw_attention_options* options,
                   bool backward) {
  return with_arrays(arrays, backward, [&](const auto&... groups) {
    if constexpr (sizeof...(groups) == 2) {
      attention(groups..., options_of(options));
    } else {
      attention_backward(groups..., options_of(options));
    }
  });
}

}  // namespace

tw_attention_options tw_attention_defaults(void) {
  tw_attention_options options{};
  options.window_left = options.window_right = kUnboundedWindow;
  return options;
}

tw_status tw_attention(const tw_attention_arrays* arrays, const tw_attention_options* options) {
  return run_once(arrays, options, false);
}

tw_status tw_attention_backward(const tw_attention_arrays* arrays,
                                const tw_attention_options* options) {
  return run_once(arrays, options, true);
}

tw_status tw_attention_plan_create(const tw_attention_arrays* arrays,
                                   const tw_attention_options* options, int backward,
                                   tw_attention_plan** plan) {
  return with_arrays(arrays, backward != 0, [&](const auto&... groups) {
    tw_attention_plan*& result = required(kAttention, "plan", plan);
    result = new tw_attention_plan{AttentionPlan(groups..., options_of(options)), backward != 0};
  });
}

void tw_attention_plan_destroy(tw_attention_plan* plan) { delete plan; }

size_t tw_attention_plan_workspace_bytes(const tw_attention_plan* plan) {
  return plan != nullptr ? plan->plan.workspace_bytes() : 0;
}

const char* tw_attention_plan_describe(const tw_attention_plan* plan) {
  return plan != nullptr ? plan->description.c_str() : "";
}

tw_status tw_attention_plan_run(const tw_attention_plan* plan, const tw_attention_arrays* arrays,
                                void* workspace, size_t workspace_bytes) {
  return with_arrays(arrays, plan != nullptr && plan->backward, [&](const auto&... groups) {
    required(kAttention, "plan", plan)
        .plan.run(groups..., workspace_of(workspace, workspace_bytes));
  });
}
