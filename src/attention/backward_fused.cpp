// The fused backward pass. For a strip of queries and a block of keys it recomputes the transposed
// scores, and does five products while they are in cache:
//
//   Sᵀ = K·Qᵀ    dPᵀ = V·dOᵀ    dV += Pᵀ·dO    dK += dSᵀ·Q    dQᵀ += Kᵀ·dSᵀ
#include "attention/backward.hpp"

namespace tilewright {
namespace {

// The depth of the products for dK and dV. It is a whole number of panels on every ISA.
constexpr Index kStripQueries = 64;

// Neighbouring blocks fall in different halves, quarters and so on, which balances a causal mask.
constexpr Index kFirstBlockOfClass[kKeyClasses] = {0, 8, 4, 12, 2, 10, 6, 14,
                                                   1, 9, 5, 13, 3, 11, 7, 15};

/// Room for `steps` steps of panels with `cols` columns.
struct PanelsAt {
  PanelsAt(ScratchLayout& layout, const ProductKernels& kernels, Index steps, Index cols)
      : step_stride(kernels.panel_bytes()),
        panel_stride(steps * step_stride),
        offset(layout.add(ceil_div(cols, kernels.panel_cols()), panel_stride)) {}
  Panels in(std::byte* scratch) const { return {scratch + offset, step_stride, panel_stride}; }

  Index step_stride, panel_stride, offset;
};

class FusedBackward final : public BackwardKernel {
 public:
  explicit FusedBackward(const AttentionProblem& problem);

  Index strip_width() const override { return kStripQueries; }
  Index max_queries() const override { return max_strips_ * kStripQueries; }
  Index key_blocks() const override { return ceil_div(problem_.keys, block_keys_); }
  Index scratch_bytes() const override { return worker_.bytes(); }
  void run(const AttentionArrays& arrays, const GradientSums& sums, const BackwardCell& cell,
           std::byte* scratch) const override;

 private:
  struct KeyBlock {
    Range keys;
    Rows k, v, k_transposed;
  };

  void prepare_strip(const AttentionArrays& arrays, Index head, Range queries, std::byte* strip,
                     std::byte* scratch) const;
  KeyBlock prepare_keys(const AttentionArrays& arrays, const BackwardCell& cell, Range keys,
                        std::byte* scratch) const;
  void add_gradients(const BackwardCell& cell, const KeyBlock& block,
                     const ScoreRules::Region& region, std::byte* strip, std::byte* scratch) const;

  const AttentionProblem& problem_;
  const ProductKernels& kernels_;
  Index head_steps_, value_steps_, block_keys_;
  // In each strip: Q and dO with lanes of queries, and again with steps of queries.
  ScratchLayout strip_{kAttention};
  PanelsAt q_transposed_, grad_out_transposed_, q_, grad_out_;
  RowsAt statistics_;
  // In each worker's scratch. The narrow buffers hold P and dS where words are bf16 pairs.
  ScratchLayout worker_{kAttention};
  ScoreGradients between_;
  RowsAt k_buffer_, v_buffer_, k_transposed_, narrow_rows_;
  PanelsAt narrow_panels_;
  Index max_strips_, strips_offset_;
};

FusedBackward::FusedBackward(const AttentionProblem& problem)
    : problem_(problem),
      kernels_(*problem.products),
      head_steps_(kernels_.steps_for(problem.head_size)),
      value_steps_(kernels_.steps_for(problem.value_size)),
      block_keys_(keys_per_block(problem, kStripQueries * kernels_.word_bytes)),
      q_transposed_(strip_, kernels_, head_steps_, kStripQueries),
      grad_out_transposed_(strip_, kernels_, value_steps_, kStripQueries),
      q_(strip_, kernels_, kernels_.steps_for(kStripQueries), problem.head_size),
      grad_out_(strip_, kernels_, kernels_.steps_for(kStripQueries), problem.value_size),
      statistics_(strip_, kernels_, 3, kStripQueries),
      between_(worker_, problem, block_keys_, kStripQueries),
      k_buffer_(worker_, kernels_, block_keys_, head_steps_),
      v_buffer_(worker_, kernels_, block_keys_, value_steps_),
      k_transposed_(worker_, kernels_, problem.head_size, kernels_.steps_for(block_keys_)),
      narrow_rows_(worker_, kernels_, kernels_.group > 1 ? block_keys_ : 0,
                   kernels_.steps_for(kStripQueries)),
      narrow_panels_(worker_, kernels_, kernels_.group > 1 ? kernels_.steps_for(block_keys_) : 0,
                     kStripQueries),
      // Strips are read in order, so they may well come from L3.
      max_strips_(even_block(ceil_div(problem.queries, kStripQueries),
                             greater(cpu_info().l2_bytes / strip_.bytes(), 4), 1)),
      strips_offset_(worker_.add(max_strips_, strip_.bytes())) {}

void FusedBackward::run(const AttentionArrays& arrays, const GradientSums& sums,
                        const BackwardCell& cell, std::byte* scratch) const {
  const auto for_each_strip = [&](const auto& visit) {
    std::byte* strip = scratch + strips_offset_;
    for (Index first = cell.queries.begin; first < cell.queries.end; first += kStripQueries) {
      visit(Range{first, lesser(first + kStripQueries, cell.queries.end)}, strip);
      strip += strip_.bytes();
    }
  };
  for_each_strip([&](Range queries, std::byte* strip) {
    prepare_strip(arrays, cell.head, queries, strip, scratch);
  });

  const ScoreRules rules = between_.rules(arrays, cell.head, scratch);
  const Range seen = problem_.visible_keys(cell.queries);
  const Index period = kKeyClasses * block_keys_;
  for (Index key_class = cell.key_classes.begin; key_class < cell.key_classes.end; ++key_class) {
    const Index start =
        round_down(seen.begin, period) + kFirstBlockOfClass[key_class] * block_keys_;
    for (Index key = start; key < seen.end; key += period) {
      const Range keys{key, lesser(key + block_keys_, seen.end)};
      KeyBlock block;
      for_each_strip([&](Range queries, std::byte* strip) {
        const ScoreRules::Region region = rules.narrow(queries, keys);
        if (region.keys.empty()) return;
        if (block.keys.empty()) block = prepare_keys(arrays, cell, keys, scratch);
        const Index skipped = region.keys.begin - key,
                    vectors = kernels_.vectors_for(queries.size());
        kernels_.multiply({region.keys.size(),
                           vectors,
                           head_steps_,
                           block.k.from(skipped),
                           q_transposed_.in(strip),
                           {},
                           between_.scores(scratch)});
        kernels_.multiply({region.keys.size(),
                           vectors,
                           value_steps_,
                           block.v.from(skipped),
                           grad_out_transposed_.in(strip),
                           {},
                           between_.gradients(scratch)});
        between_.differentiate(rules, region, statistics_.in(strip), sums, cell.grad_mask, scratch);
        add_gradients(cell, block, region, strip, scratch);
      });
    }
  }
}

void FusedBackward::prepare_strip(const AttentionArrays& arrays, Index head, Range queries,
                                  std::byte* strip, std::byte* scratch) const {
  const Index count = queries.size(), head_size = problem_.head_size,
              value_size = problem_.value_size;
  const Matrix q = problem_.matrix(arrays, kQ, head).at(queries.begin, 0);
  const Matrix grad_out = problem_.matrix(arrays, kGradOut, head).at(queries.begin, 0);
  kernels_.pack_panels(q, count, head_size, q_.in(strip));
  kernels_.pack_panels(q.transposed(), head_size, count, q_transposed_.in(strip));
  kernels_.pack_panels(grad_out, count, value_size, grad_out_.in(strip));
  kernels_.pack_panels(grad_out.transposed(), value_size, count, grad_out_transposed_.in(strip));
  between_.load_statistics(arrays, head, queries, statistics_.in(strip), scratch);
  // A query's NaN reaches the keys that it sees through dS. It must not reach the others.
  if (hides_keys(problem_)) {
    const Index lines =
        ceil_div(head_size, kernels_.panel_cols()) * kernels_.steps_for(kStripQueries);
    problem_.scores->clear_non_finite(
        {{q_.in(strip).data, q_.step_stride}, lines, kernels_.tile_vectors}, kernels_.operand);
  }
}

FusedBackward::KeyBlock FusedBackward::prepare_keys(const AttentionArrays& arrays,
                                                    const BackwardCell& cell, Range keys,
                                                    std::byte* scratch) const {
  const Matrix k = problem_.matrix(arrays, kK, cell.head).at(keys.begin, 0);
  const Matrix v = problem_.matrix(arrays, kV, cell.head).at(keys.begin, 0);
  const Index count = keys.size();
  const KeyBlock block{
      keys, rows_as_words(kernels_, k, count, problem_.head_size, true, k_buffer_.in(scratch)),
      rows_as_words(kernels_, v, count, problem_.value_size, true, v_buffer_.in(scratch)),
      k_transposed_.in(scratch)};
  if (cell.grad_q.data == nullptr) return block;
  kernels_.pack_rows(k.transposed(), problem_.head_size, count, block.k_transposed);
  if (hides_keys(problem_)) {
    const Block words{block.k_transposed, problem_.head_size,
                      kernels_.vectors_for(kernels_.steps_for(count))};
    problem_.scores->clear_non_finite(words, kernels_.operand);
  }
  return block;
}

void FusedBackward::add_gradients(const BackwardCell& cell, const KeyBlock& block,
                                  const ScoreRules::Region& region, std::byte* strip,
                                  std::byte* scratch) const {
  const Index queries = region.queries.size(), keys = region.keys.size();
  const bool pairs = kernels_.group > 1;
  const auto as_words = [&](Rows sums) {
    if (!pairs) return sums;
    const Rows narrow = narrow_rows_.in(scratch);
    problem_.sums->write(sums, keys, queries, kernels_.as_operands(narrow));
    for (Index key = 0; key < keys && queries % 2 != 0; ++key)
      narrow.row<BFloat16>(key)[queries] = {};
    return narrow;
  };
  const auto add_over_queries = [&](Rows target, Rows weights, Panels rows, Index cols) {
    const Rows sums = target.from(region.keys.begin);
    kernels_.multiply(
        {keys, kernels_.vectors_for(cols), kernels_.steps_for(queries), weights, rows, sums, sums});
  };

  if (cell.grad_v.data != nullptr) {
    add_over_queries(cell.grad_v, as_words(between_.scores(scratch)), grad_out_.in(strip),
                     problem_.value_size);
  }
  const Rows gradients = as_words(between_.gradients(scratch));
  if (cell.grad_k.data != nullptr)
    add_over_queries(cell.grad_k, gradients, q_.in(strip), problem_.head_size);
  if (cell.grad_q.data == nullptr) return;
  const Panels panels = pairs ? narrow_panels_.in(scratch) : kernels_.as_panels(gradients);
  if (pairs) kernels_.pack_panels(kernels_.as_operands(gradients), keys, queries, panels);
  const Index skipped = region.keys.begin - block.keys.begin;
  const Rows sums = cell.grad_q.from(0, region.queries.begin * kernels_.word_bytes);
  kernels_.multiply({problem_.head_size, kernels_.vectors_for(queries), kernels_.steps_for(keys),
                     block.k_transposed.from(0, skipped * size_of(kernels_.operand)), panels, sums,
                     sums});
}

}  // namespace

std::unique_ptr<const BackwardKernel> make_fused_backward(const AttentionProblem& problem) {
  return std::make_unique<FusedBackward>(problem);
}

}  // namespace tilewright
