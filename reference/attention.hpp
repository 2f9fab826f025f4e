#pragma once

#include <optional>

#include "reference/tensor.hpp"
#include "tilewright/attention.hpp"

namespace tilewright::reference {

/// Results in fp64. The gradients are zero unless `grad_out` is given.
struct AttentionValues {
  Tensor out, lse, grad_q, grad_k, grad_v, grad_mask;
};

struct AttentionExtras {
  std::optional<View> grad_out{}, grad_lse{};
  /// (..., L, S): what dropout multiplies each probability by.
  std::optional<View> dropout_factors{};
  /// Computes only every so many rows, counted through all heads, and leaves the others zero.
  Index row_step = 1;
};

AttentionValues attention(const AttentionInputs& inputs, const AttentionOptions& options,
                          const AttentionExtras& extras = {});

}  // namespace tilewright::reference
