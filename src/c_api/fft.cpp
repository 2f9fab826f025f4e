#include "tilewright/c/fft.h"

#include "c_api/boundary.hpp"
#include "tilewright/fft.hpp"

using namespace tilewright;
using namespace tilewright::c_api;

struct tw_fft_plan {
  FftPlan plan;
  std::string description = plan.describe();
  std::size_t workspace_bytes = plan.workspace_bytes();
};

namespace {

Dims dims_of(const char* operation, const std::int64_t* values, int count) {
  if (values == nullptr) return {};
  if (count < 1 || count > kMaxRank) {
    fail_value(operation, "axis_count must be from 1 to ", kMaxRank, ", not ", count);
  }
  return Dims(std::span(values, count));
}

FftOptions options_of(const tw_fft_options* given) {
  if (given == nullptr) return {};
  return {.kind = static_cast<FftKind>(given->kind),
          .inverse = given->inverse != 0,
          .norm = static_cast<FftNorm>(given->norm),
          .axes = dims_of("fft", given->axes, given->axis_count),
          .lengths = dims_of("fft", given->lengths, given->axis_count),
          .type = given->type == 0 ? 2 : given->type,
          .orthogonalize =
              given->orthogonalize == 0 ? std::nullopt : std::optional(given->orthogonalize > 0),
          .in_place = given->in_place != 0,
          .split = given->split};
}

}  // namespace

tw_status tw_fft(const tw_view* input, const tw_view* output, const tw_fft_options* options) {
  return guarded("fft", [&] {
    fft(view_of("fft", "input", input), view_of("fft", "output", output), options_of(options));
  });
}

void tw_fft_clear_cache(void) { guarded("fft", clear_fft_cache); }

tw_status tw_fft_plan_create(const tw_view* input, const tw_view* output,
                             const tw_fft_options* options, tw_fft_plan** plan) {
  return guarded("fft", [&] {
    tw_fft_plan*& result = required("fft", "plan", plan);
    result = new tw_fft_plan{FftPlan(view_of("fft", "input", input),
                                     view_of("fft", "output", output), options_of(options))};
  });
}

tw_status tw_fft_plan_run(const tw_fft_plan* plan, const void* input, void* output, void* workspace,
                          size_t workspace_bytes) {
  return guarded("fft", [&] {
    required("fft", "plan", plan).plan.run(input, output, workspace_of(workspace, workspace_bytes));
  });
}

size_t tw_fft_plan_workspace_bytes(const tw_fft_plan* plan) {
  return plan != nullptr ? plan->workspace_bytes : 0;
}

const char* tw_fft_plan_describe(const tw_fft_plan* plan) {
  return plan != nullptr ? plan->description.c_str() : "";
}

void tw_fft_plan_destroy(tw_fft_plan* plan) { delete plan; }

tw_status tw_fft_next_fast_length(int64_t length, int real, int64_t* fast) {
  return guarded("fft",
                 [&] { required("fft", "fast", fast) = next_fast_fft_length(length, real != 0); });
}

tw_status tw_fft_convolve(const tw_view* a, const tw_view* b, const tw_view* output, int mode,
                          int axis_count, const int64_t* axes) {
  constexpr const char* kName = "fft_convolve";
  return guarded(kName, [&] {
    fft_convolve(view_of(kName, "a", a), view_of(kName, "b", b), view_of(kName, "output", output),
                 static_cast<ConvolveMode>(mode), dims_of(kName, axes, axis_count));
  });
}
