#include "attention/schedule.hpp"

namespace tilewright {
namespace {

// Empirical: from here on a strip of queries and its output no longer fit in cache beside a block
// of keys, and matmul's blocking of the head axis wins.
constexpr Index kWideHeads = 1024;
// The most scores of one head that the selector is willing to store.
constexpr Index kStorableScores = Index{1} << 21;

bool has_few_queries(const AttentionProblem& problem) {
  for (Index sequence = 0; sequence < problem.sequences(); ++sequence) {
    if (problem.queries_of(sequence).size() >= greater(problem.products->lanes, 8)) return false;
  }
  return true;
}

/// Whether the backward pass can follow decoding's: it then holds a head's keys in scratch, and
/// takes each score as one dot product.
bool trains_on_few_queries(const AttentionProblem& problem) {
  constexpr Index kMostQueries = 4, kMostKeys = 1 << 14, kWidestHead = 256;
  return problem.backend == AttentionBackend::automatic && problem.queries <= kMostQueries &&
         problem.keys <= kMostKeys &&
         greater(problem.head_size, problem.value_size) <= kWidestHead &&
         problem.layout(kK).col_stride == 1 && problem.layout(kV).col_stride == 1;
}

}  // namespace

Selection select_schedule(const AttentionProblem& problem, bool backward) {
  using enum AttentionBackend;
  Selection choice{flash, "the scores stay in cache", nullptr};
  // The backward pass must get the very same scores again, so it and the forward pass before it
  // sum them in one order.
  const bool trains = backward || problem.has(kStatistics);
  const bool decodes = trains ? trains_on_few_queries(problem) : has_few_queries(problem);
  if (problem.backend != automatic) {
    choice = {problem.backend, "it was asked for", nullptr};
  } else if (decodes) {
    choice.reason = "few queries read the keys once";
  } else if (problem.head_size + problem.value_size >= kWideHeads && !problem.limits_positions() &&
             problem.queries * problem.keys <= kStorableScores) {
    choice = {math, "the heads are too wide for cache blocks, and the scores are few", nullptr};
  }
  const BackwardForm form = choice.backend == math ? BackwardForm::unfused
                            : decodes              ? BackwardForm::few_queries
                                                   : BackwardForm::fused;
  choice.schedule = backward                 ? make_backward(problem, form)
                    : choice.backend == math ? make_unfused_forward(problem)
                    : decodes                ? make_decoding_forward(problem)
                                             : make_tiled_forward(problem);
  return choice;
}

}  // namespace tilewright
