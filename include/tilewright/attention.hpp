// Scaled dot-product attention: out = dropout(softmax(cap(scale·q·kᵀ) + mask))·v, and its
// gradients.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "tilewright/runtime.hpp"
#include "tilewright/view.hpp"

namespace tilewright {

/// Where query i stands among the keys: at i, or at i + keys − queries.
enum class CausalAlign : int { top_left, bottom_right };

/// `flash` never stores the scores. `math` stores those of one head for each thread.
enum class AttentionBackend : int { automatic, flash, math };

inline constexpr Index kUnboundedWindow = -1;

struct AttentionOptions {
  std::optional<double> scale{};  ///< 1/√E by default.
  bool causal = false;
  CausalAlign align = CausalAlign::top_left;  ///< For `causal` and the window.
  /// How many keys before and after its own position a query sees.
  Index window_left = kUnboundedWindow, window_right = kUnboundedWindow;
  double softcap = 0;  ///< If positive, a score s becomes softcap·tanh(s/softcap).
  double dropout_p = 0;
  /// Whether k and v may have fewer heads (axis −3) than q, each shared by neighbouring heads.
  bool grouped_heads = false;
  /// Packed sequences: sequence i is queries [query_starts[i], query_starts[i + 1]), and sees the
  /// like range of keys. Both lists rise from 0 to the length of their axis.
  std::span<const Index> query_starts{}, key_starts{};
  AttentionBackend backend = AttentionBackend::automatic;
};

/// q is (..., L, E), k is (..., S, E) and v is (..., S, Ev), of one floating type. The batch axes
/// broadcast. The *sum type* is fp64 for fp64 inputs, and else fp32.
struct AttentionInputs {
  View q, k, v;
  /// Broadcasts to (..., L, S). Boolean, where true lets a key in; or added to the scores, and of
  /// the inputs' type or fp32.
  std::optional<View> mask{};
  std::uint64_t seed = 0;  ///< Of the dropout. Give the backward pass the same.
};

struct AttentionOutputs {
  MutableView out;                   ///< (..., L, Ev), of the inputs' type.
  std::optional<MutableView> lse{};  ///< (..., L), of the sum type: each row's log-sum-exp.
  /// (..., L, 2), of the sum type: each row's maximum and sum, in the backward pass's own units.
  std::optional<MutableView> statistics{};
};

/// What the backward pass needs from the forward one, and the gradients of its results. `lse` can
/// stand in for `statistics`, at the price of accuracy where scores are huge.
struct AttentionUpstream {
  View out, statistics, grad_out;
  std::optional<View> grad_lse{};
};

/// The wanted gradients, each with the shape and type of its input. They are overwritten.
struct AttentionGradients {
  std::optional<MutableView> q{}, k{}, v{}, mask{};
};

/// The layouts of the three outputs, without gaps. The axes of `out` lie in the order of q's.
struct AttentionResult {
  Layout out, lse, statistics;
};
TW_API AttentionResult attention_result(const AttentionInputs& inputs,
                                        const AttentionOptions& options = {});

TW_API void attention(const AttentionInputs& inputs, const AttentionOutputs& outputs,
                      const AttentionOptions& options = {});

TW_API void attention_backward(const AttentionInputs& inputs, const AttentionUpstream& upstream,
                               const AttentionGradients& gradients,
                               const AttentionOptions& options = {});

/// A forward or backward pass that is checked and planned once. It is immutable, so threads can
/// share it. Planning ignores addresses and the seed, and a run must have the planned layouts.
class TW_API AttentionPlan {
 public:
  AttentionPlan(const AttentionInputs& inputs, const AttentionOutputs& outputs,
                const AttentionOptions& options = {});
  AttentionPlan(const AttentionInputs& inputs, const AttentionUpstream& upstream,
                const AttentionGradients& gradients, const AttentionOptions& options = {});

  Index workspace_bytes() const noexcept;
  /// `flash` or `math`.
  AttentionBackend backend() const noexcept;
  /// The backend, why it was chosen, and the block sizes.
  std::string describe() const;

  void run(const AttentionInputs& inputs, const AttentionOutputs& outputs,
           Workspace workspace = {}) const;
  void run(const AttentionInputs& inputs, const AttentionUpstream& upstream,
           const AttentionGradients& gradients, Workspace workspace = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace tilewright
