// The backward pass for some queries of one head, in its fused and its unfused form.
#pragma once

#include <memory>

#include "attention/gradient_sums.hpp"
#include "attention/operands.hpp"
#include "attention/scores.hpp"

namespace tilewright {

/// Blocks of keys are dealt out in turn to this many classes, which every cell visits in one order.
/// A cell takes a run of classes, so the order of sums does not depend on how many cells there are.
inline constexpr Index kKeyClasses = 16;

/// What one task adds to the gradients.
struct BackwardCell {
  Index head;
  Range queries, key_classes;
  Rows grad_q, grad_k, grad_v, grad_mask;  ///< From `GradientSums::rows`; empty if not wanted.
};

class BackwardKernel {
 public:
  virtual ~BackwardKernel() = default;
  /// Cells start at multiples of `strip_width()` and have at most `max_queries()` queries.
  virtual Index strip_width() const = 0;
  virtual Index max_queries() const = 0;
  /// How many blocks the keys come in.
  virtual Index key_blocks() const = 0;
  virtual Index scratch_bytes() const = 0;
  virtual void run(const AttentionArrays& arrays, const GradientSums& sums,
                   const BackwardCell& cell, std::byte* scratch) const = 0;
};

std::unique_ptr<const BackwardKernel> make_fused_backward(const AttentionProblem& problem);
std::unique_ptr<const BackwardKernel> make_unfused_backward(const AttentionProblem& problem,
                                                            bool few_queries);

/// What both forms do between their products, on transposed scores of at most `keys`×`queries`.
class ScoreGradients {
 public:
  ScoreGradients(ScratchLayout& layout, const AttentionProblem& problem, Index keys, Index queries);

  Rows scores(std::byte* scratch) const { return scores_.in(scratch); }
  Rows gradients(std::byte* scratch) const { return gradients_.in(scratch); }
  ScoreRules rules(const AttentionArrays& arrays, Index head, std::byte* scratch) const {
    return {problem_, arrays, head, rules_scratch_, scratch};
  }

  /// Fills the three lines of `GradientStep::statistics`.
  void load_statistics(const AttentionArrays& arrays, Index head, Range queries, Rows statistics,
                       std::byte* scratch) const;

  /// Turns K·Qᵀ into probabilities, and V·dOᵀ into the gradient of the scaled K·Qᵀ. Adds to the
  /// mask's gradient on the way.
  void differentiate(const ScoreRules& rules, const ScoreRules::Region& region, Rows statistics,
                     const GradientSums& sums, Rows grad_mask, std::byte* scratch) const;

 private:
  const AttentionProblem& problem_;
  RowsAt scores_, gradients_, slopes_, out_, grad_out_;
  ScoreScratch rules_scratch_;
};

}  // namespace tilewright
