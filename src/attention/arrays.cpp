#include "attention/arrays.hpp"

#include "base/validate.hpp"

namespace tilewright {

const char* name_of(Role role) {
  constexpr const char* kNames[kRoleCount] = {
      "q",        "k",        "v",      "the mask", "out",    "lse",      "statistics",
      "grad_out", "grad_lse", "grad_q", "grad_k",   "grad_v", "grad_mask"};
  return kNames[role];
}

AttentionArrays::AttentionArrays(const AttentionInputs& inputs) : seed(inputs.seed) {
  add(kQ, inputs.q);
  add(kK, inputs.k);
  add(kV, inputs.v);
  add(kMask, inputs.mask);
}

AttentionArrays::AttentionArrays(const AttentionInputs& inputs, const AttentionOutputs& outputs)
    : AttentionArrays(inputs) {
  add(kOut, outputs.out);
  add(kLse, outputs.lse);
  add(kStatistics, outputs.statistics);
}

AttentionArrays::AttentionArrays(const AttentionInputs& inputs, const AttentionUpstream& upstream,
                                 const AttentionGradients& gradients)
    : AttentionArrays(inputs) {
  backward = true;
  add(kOut, upstream.out);
  add(kStatistics, upstream.statistics);
  add(kGradOut, upstream.grad_out);
  add(kGradLse, upstream.grad_lse);
  add(kGradQ, gradients.q);
  add(kGradK, gradients.k);
  add(kGradV, gradients.v);
  add(kGradMask, gradients.mask);
}

void AttentionArrays::check_addresses() const {
  for (int index = 0; index < kRoleCount; ++index) {
    const auto role = static_cast<Role>(index);
    if (layouts[role] == nullptr) continue;
    (is_output(role) ? check_address : check_not_null)(kAttention, name_of(role), *layouts[role],
                                                       data[role]);
    for (int other = 0; other < index && is_output(role); ++other) {
      if (layouts[other] != nullptr &&
          may_overlap(*layouts[role], data[role], *layouts[other], data[other])) {
        fail_value(kAttention, name_of(role), " overlaps ", name_of(static_cast<Role>(other)));
      }
    }
  }
}

}  // namespace tilewright
