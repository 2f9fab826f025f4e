#include <cstring>

#include "attention/backward.hpp"

namespace tilewright {
namespace {

// Rows of out and of its gradient that are widened at a time.
constexpr Index kDotRows = 16;

}  // namespace

ScoreGradients::ScoreGradients(ScratchLayout& layout, const AttentionProblem& problem, Index keys,
                               Index queries)
    : problem_(problem),
      scores_(layout, *problem.products, keys, queries),
      gradients_(layout, *problem.products, keys, queries),
      slopes_(layout, *problem.products, problem.softcap > 0 ? keys : 0, queries),
      out_(layout, *problem.products, kDotRows, problem.value_size),
      grad_out_(layout, *problem.products, kDotRows, problem.value_size),
      rules_scratch_(layout, problem, keys, scores_.stride, queries) {}

void ScoreGradients::load_statistics(const AttentionArrays& arrays, Index head, Range queries,
                                     Rows statistics, std::byte* scratch) const {
  const SumKernels& sums = *problem_.sums;
  const auto rows_from = [&](Role role) {
    return problem_.matrix(arrays, role, head).at(queries.begin, 0);
  };
  sums.read(rows_from(kStatistics).transposed(), problem_.statistics_are_lse ? 1 : 2,
            queries.size(), statistics);
  if (problem_.statistics_are_lse) {
    // With the log-sum-exp as the maximum, the sum is 1.
    if (!problem_.scales_scores)
      sums.scale_add(statistics, 1, queries.size(), 1 / problem_.scale, 0, {});
    for (Index i = 0; i < queries.size(); ++i) set_sum(problem_.sum, statistics.from(1).data, i, 1);
  }
  const Rows dots = statistics.from(2);
  std::memset(dots.data, 0, dots.stride);
  if (problem_.has(kGradLse))
    sums.scale_add(dots, 1, queries.size(), 1, -1, rows_from(kGradLse).transposed());

  const Matrix out = rows_from(kOut), grad_out = rows_from(kGradOut);
  for (Index row = 0; row < queries.size(); row += kDotRows) {
    const Index count = lesser(kDotRows, queries.size() - row), cols = problem_.value_size;
    sums.read(out.at(row, 0), count, cols, out_.in(scratch));
    sums.read(grad_out.at(row, 0), count, cols, grad_out_.in(scratch));
    problem_.scores->add_line_dots({out_.in(scratch), count, problem_.products->vectors_for(cols)},
                                   grad_out_.in(scratch), dots.data + row * size_of(problem_.sum));
  }
}

void ScoreGradients::differentiate(const ScoreRules& rules, const ScoreRules::Region& region,
                                   Rows statistics, const GradientSums& sums, Rows grad_mask,
                                   std::byte* scratch) const {
  const Block block{scores(scratch), region.keys.size(),
                    problem_.products->vectors_for(region.queries.size())};
  const Rows slopes = problem_.softcap > 0 ? slopes_.in(scratch) : Rows{};
  rules.apply(block, LaneAxis::queries, region, slopes);
  problem_.scores->gradient_step({block, gradients(scratch), statistics,
                                  rules.dropout_factors(block, LaneAxis::queries, region),
                                  ScoreRules::rate(problem_)});
  if (grad_mask.data != nullptr)
    sums.add_to_mask(grad_mask, gradients(scratch), region.queries, region.keys);
  if (slopes.data != nullptr)
    problem_.scores->apply_slopes({gradients(scratch), block.lines, block.vectors}, slopes);
}

}  // namespace tilewright
