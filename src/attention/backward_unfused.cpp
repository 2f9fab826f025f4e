// The unfused backward pass: five ordinary matrix products around a whole head's stored scores.
// Few queries are the rows of their products, as in decoding, and else the lanes.
#include "attention/backward.hpp"
#include "tile/block_product.hpp"

namespace tilewright {
namespace {

class UnfusedBackward final : public BackwardKernel {
 public:
  UnfusedBackward(const AttentionProblem& problem, bool few_queries);

  Index strip_width() const override { return problem_.queries; }
  Index max_queries() const override { return problem_.queries; }
  Index key_blocks() const override { return 1; }
  Index scratch_bytes() const override { return layout_.bytes(); }
  void run(const AttentionArrays& arrays, const GradientSums& sums, const BackwardCell& cell,
           std::byte* scratch) const override;

 private:
  BlockProduct plan(Method method, DType input, Index rows, Index depth, Index cols) {
    const BlockProduct product(problem_.isa, method,
                               {input, greater(rows, 1), depth, greater(cols, 1)});
    product_bytes_ = greater(product_bytes_, product.scratch_bytes());
    return product;
  }
  /// A product with a column for each query, and how it runs.
  BlockProduct plan_by_queries(Method for_few, DType input, Index rows, Index depth) {
    return few_queries_ ? plan(for_few, input, problem_.queries, depth, rows)
                        : plan(Method::packed, input, rows, depth, problem_.queries);
  }
  void run_by_queries(const BlockProduct& product, ProductOperands operands, Index rows,
                      Index depth, std::byte* scratch) const {
    if (!few_queries_) return product.run_whole(operands, rows, depth, problem_.queries, scratch);
    operands = {.a = operands.b.transposed(),
                .b = operands.a.transposed(),
                .out = operands.out.transposed(),
                .beta = operands.beta};
    product.run_whole(operands, problem_.queries, depth, rows, scratch);
  }

  const AttentionProblem& problem_;
  const ProductKernels& kernels_;
  bool few_queries_;
  Index product_bytes_ = 0;
  // The last three multiply by stored sums, so their other operand is widened to match.
  BlockProduct for_scores_, for_probabilities_, for_v_, for_k_, for_q_;
  ScratchLayout layout_{kAttention};
  Index product_offset_;
  ScoreGradients between_;
  RowsAt statistics_, widened_;
};

UnfusedBackward::UnfusedBackward(const AttentionProblem& problem, bool few_queries)
    : problem_(problem),
      kernels_(*problem.products),
      few_queries_(few_queries),
      for_scores_(plan_by_queries(Method::dots, problem.input, problem.keys, problem.head_size)),
      for_probabilities_(
          plan_by_queries(Method::dots, problem.input, problem.keys, problem.value_size)),
      for_v_(plan(Method::packed, problem.sum, problem.keys, problem.queries, problem.value_size)),
      for_k_(plan(Method::packed, problem.sum, problem.keys, problem.queries, problem.head_size)),
      for_q_(plan_by_queries(Method::streamed, problem.sum, problem.head_size, problem.keys)),
      product_offset_(layout_.add(product_bytes_, 1)),
      between_(layout_, problem, problem.keys, problem.queries),
      statistics_(layout_, kernels_, 3, problem.queries),
      widened_(layout_, kernels_, greater(problem.queries, problem.keys),
               greater(problem.head_size, problem.value_size)) {}

void UnfusedBackward::run(const AttentionArrays& arrays, const GradientSums& sums,
                          const BackwardCell& cell, std::byte* scratch) const {
  const Index queries = problem_.queries, keys = problem_.keys;
  const Index head_size = problem_.head_size, value_size = problem_.value_size;
  const auto input = [&](Role role) { return problem_.matrix(arrays, role, cell.head); };
  const auto widened = [&](Role role, Index rows, Index cols) {
    const Rows buffer = widened_.in(scratch);
    problem_.sums->read(input(role), rows, cols, buffer);
    if (role != kGradOut && hides_keys(problem_)) {
      problem_.scores->clear_non_finite({buffer, rows, kernels_.vectors_for(cols)}, problem_.sum);
    }
    return kernels_.as_matrix(buffer);
  };
  const auto add_to = [&](Rows target, const Matrix& a, const Matrix& b) {
    return ProductOperands{.a = a, .b = b, .out = kernels_.as_matrix(target), .beta = 1};
  };
  const Matrix scores = kernels_.as_matrix(between_.scores(scratch));
  const Matrix gradients = kernels_.as_matrix(between_.gradients(scratch));
  std::byte* work = scratch + product_offset_;

  run_by_queries(for_scores_, {.a = input(kK), .b = input(kQ).transposed(), .out = scores}, keys,
                 head_size, work);
  run_by_queries(for_probabilities_,
                 {.a = input(kV), .b = input(kGradOut).transposed(), .out = gradients}, keys,
                 value_size, work);
  between_.load_statistics(arrays, cell.head, cell.queries, statistics_.in(scratch), scratch);
  const Range all{0, keys};
  between_.differentiate(between_.rules(arrays, cell.head, scratch),
                         {cell.queries, all, problem_.has(kMask) ? all : Range{}},
                         statistics_.in(scratch), sums, cell.grad_mask, scratch);
  if (cell.grad_v.data != nullptr) {
    for_v_.run_whole(add_to(cell.grad_v, scores, widened(kGradOut, queries, value_size)), keys,
                     queries, value_size, work);
  }
  if (cell.grad_k.data != nullptr) {
    for_k_.run_whole(add_to(cell.grad_k, gradients, widened(kQ, queries, head_size)), keys, queries,
                     head_size, work);
  }
  if (cell.grad_q.data != nullptr) {
    run_by_queries(for_q_,
                   add_to(cell.grad_q, widened(kK, keys, head_size).transposed(), gradients),
                   head_size, keys, work);
  }
}

}  // namespace

std::unique_ptr<const BackwardKernel> make_unfused_backward(const AttentionProblem& problem,
                                                            bool few_queries) {
  return std::make_unique<UnfusedBackward>(problem, few_queries);
}

}  // namespace tilewright
