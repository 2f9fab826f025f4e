// Forward passes with a row of scores for each query, between two ordinary matrix products.
//
// Decoding takes the few queries of all the heads that share K and V as the rows, and a part of
// the keys for each task; the parts are merged afterwards. The unfused backend is the same with a
// whole head as one task.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "attention/operands.hpp"
#include "attention/schedule.hpp"
#include "attention/scores.hpp"
#include "parallel/parallel.hpp"
#include "tile/block_product.hpp"

namespace tilewright {
namespace {

// Parts fix the order of sums. These are long enough to stream well, and many enough to share out.
constexpr Index kPartKeys = 1024, kMostDecodingRows = 32;

/// Takes `preferred` where B's layout allows both ways of reading it once.
Method method_for(const Matrix& b, Method preferred, bool decoding) {
  if (!decoding || (b.row_stride != 1 && b.col_stride != 1)) return Method::packed;
  return b.row_stride != 1 ? Method::streamed : b.col_stride != 1 ? Method::dots : preferred;
}

/// The most neighbouring heads that share K and V, and fit the rows of a task.
Index heads_per_group(const AttentionProblem& problem, Index queries) {
  const int axis = problem.batch.size() - 1;
  if (axis < 0) return 1;
  const Index sharing = std::gcd(problem.repeats(kK, axis), problem.repeats(kV, axis));
  Index heads = std::clamp<Index>(kMostDecodingRows / queries, 1, sharing);
  while (sharing % heads != 0) --heads;
  return heads;
}

class RowwiseForward final : public AttentionSchedule {
 public:
  RowwiseForward(const AttentionProblem& problem, bool decoding);

  Index scratch_bytes() const override { return bytes_; }
  std::string describe() const override {
    return concat("rows of ", group_heads_, " heads, ", first_part_.back(), " parts of the keys, ",
                  workers_, " threads");
  }
  void run(const AttentionArrays& arrays, std::byte* scratch) const override;

 private:
  /// The rows of one sequence in one group of heads, head by head.
  struct Group {
    Index first_head;
    Range queries;
  };
  /// What a part leaves: a row of weighted values for each query, and lines of maxima and sums.
  struct Partial {
    Rows output, statistics;
  };

  Partial partial_at(std::byte* start) const {
    return {partial_output_.in(start), partial_statistics_.in(start)};
  }
  Range keys_of(Index sequence) const {
    const Range queries = problem_.queries_of(sequence);
    return queries.empty() ? Range{} : problem_.visible_keys(queries);
  }
  void attend(const AttentionArrays& arrays, const Group& group, Range keys, const Partial& partial,
              std::byte* scratch) const;
  void weigh_values(const Matrix& v, Index rows, Index keys, Rows output, std::byte* scratch) const;
  void merge(const Partial& total, const Partial& part, Index rows) const;
  void finish(const AttentionArrays& arrays, const Group& group, const Partial& total,
              std::byte* scratch) const;

  const AttentionProblem& problem_;
  const ProductKernels& kernels_;
  Index group_heads_ = 1;
  std::vector<Index> first_part_{0};  ///< Of each sequence, and then their total.
  bool merges_ = false;
  int workers_ = 1;
  BlockProduct score_product_, value_product_;
  RowsAt q_, scores_, narrow_weights_, partial_output_, partial_statistics_;
  ScoreScratch rules_scratch_;
  Index product_offset_ = 0, worker_bytes_ = 0, partial_bytes_ = 0, partials_offset_ = 0,
        bytes_ = 0;
};

RowwiseForward::RowwiseForward(const AttentionProblem& problem, bool decoding)
    : problem_(problem), kernels_(*problem.products) {
  Index queries = 1, keys = 1, all_keys = 0;
  for (Index sequence = 0; sequence < problem.sequences(); ++sequence) {
    const Index seen = keys_of(sequence).size();
    const Index parts = decoding ? greater(ceil_div(seen, kPartKeys), 1) : 1;
    first_part_.push_back(first_part_.back() + parts);
    merges_ |= parts > 1;
    queries = greater(queries, problem.queries_of(sequence).size());
    keys = greater(keys, split_range(seen, parts, 0, 64).size());
    all_keys += seen;
  }
  if (decoding) group_heads_ = heads_per_group(problem, queries);
  const Index rows = group_heads_ * queries, groups = problem.heads / group_heads_;
  const Index tasks = checked_product(kAttention, groups, first_part_.back());
  const double vectors =
      static_cast<double>(groups) * static_cast<double>(all_keys + 32) *
      static_cast<double>(kernels_.vectors_for(problem.head_size + problem.value_size));
  workers_ =
      static_cast<int>(lesser(tasks, workers_for(0.2 * vectors * static_cast<double>(rows + 3))));

  const bool cold = vectors * static_cast<double>(kernels_.vector_bytes()) > 256 << 10;
  score_product_ = {problem.isa,
                    method_for(problem.layout(kK).transposed(), Method::dots, decoding),
                    {problem.input, rows, problem.head_size, keys, cold}};
  value_product_ = {problem.isa,
                    method_for(problem.layout(kV), Method::streamed, decoding),
                    {problem.input, rows, keys, greater(problem.value_size, 1), cold}};

  ScratchLayout worker(kAttention), partial(kAttention), whole(kAttention);
  product_offset_ =
      worker.add(greater(score_product_.scratch_bytes(), value_product_.scratch_bytes()), 1);
  q_ = {worker, kernels_, rows, kernels_.steps_for(problem.head_size)};
  scores_ = {worker, kernels_, rows, keys};
  narrow_weights_ = {worker, kernels_, kernels_.group > 1 ? rows : 0, kernels_.steps_for(keys)};
  rules_scratch_ = {worker, problem, rows, scores_.stride, queries};
  worker_bytes_ = worker.bytes();
  partial_output_ = {partial, kernels_, rows, problem.value_size};
  partial_statistics_ = {partial, kernels_, 2, rows};
  // A head's statistics start inside a vector, so reading whole ones goes past the last row.
  partial.add(1, kCacheLineBytes);
  partial_bytes_ = partial.bytes();
  whole.add(workers_, worker_bytes_);
  partials_offset_ = whole.add(merges_ ? tasks : workers_, partial_bytes_);
  bytes_ = whole.bytes();
}

void RowwiseForward::run(const AttentionArrays& arrays, std::byte* scratch) const {
  const Index parts = first_part_.back(), groups = problem_.heads / group_heads_;
  const auto partial = [&](Index index) {
    return partial_at(scratch + partials_offset_ + index * partial_bytes_);
  };
  parallel_for(groups * parts, workers_, [&](Index task, int worker) {
    const Index part = task % parts;
    const Index sequence = std::ranges::upper_bound(first_part_, part) - first_part_.begin() - 1;
    const Group group{task / parts * group_heads_, problem_.queries_of(sequence)};
    if (group.queries.empty()) return;
    const Range seen = keys_of(sequence);
    const Range share = split_range(seen.size(), first_part_[sequence + 1] - first_part_[sequence],
                                    part - first_part_[sequence], 64);
    std::byte* own = scratch + worker * worker_bytes_;
    attend(arrays, group, {seen.begin + share.begin, seen.begin + share.end},
           partial(merges_ ? task : worker), own);
    if (!merges_) finish(arrays, group, partial(worker), own);
  });
  if (!merges_) return;

  const Index sequences = problem_.sequences();
  const int workers = static_cast<int>(
      lesser(workers_, workers_for(static_cast<double>(groups * parts * partial_bytes_) / 16)));
  parallel_for(groups * sequences, workers, [&](Index task, int worker) {
    const Index sequence = task % sequences, start = task / sequences * parts;
    const Group group{task / sequences * group_heads_, problem_.queries_of(sequence)};
    const Partial total = partial(start + first_part_[sequence]);
    for (Index part = first_part_[sequence] + 1; part < first_part_[sequence + 1]; ++part) {
      merge(total, partial(start + part), group_heads_ * group.queries.size());
    }
    finish(arrays, group, total, scratch + worker * worker_bytes_);
  });
}

void RowwiseForward::attend(const AttentionArrays& arrays, const Group& group, Range keys,
                            const Partial& partial, std::byte* scratch) const {
  const Index queries = group.queries.size(), rows = group_heads_ * queries;
  const auto rules_of = [&](Index member) {
    return ScoreRules(problem_, arrays, group.first_head + member, rules_scratch_, scratch);
  };
  // A mask that the group shares can shorten the part, as it does for a cache that is not full.
  const int head_axis = problem_.batch.size() - 1;
  const bool shares_mask =
      group_heads_ == 1 || !problem_.has(kMask) || problem_.batch_stride(kMask, head_axis) == 0;
  ScoreRules::Region region = shares_mask ? rules_of(0).narrow(group.queries, keys)
                                          : ScoreRules::Region{group.queries, keys, keys};
  if (region.keys.empty()) region = {group.queries, {keys.begin, keys.begin}, {}};
  const Index count = region.keys.size(), vectors = kernels_.vectors_for(count);

  const Rows q = q_.in(scratch), scores = scores_.in(scratch);
  for (Index member = 0; member < group_heads_; ++member) {
    const Matrix own =
        problem_.matrix(arrays, kQ, group.first_head + member).at(group.queries.begin, 0);
    kernels_.pack_rows(own, queries, problem_.head_size, q.from(member * queries));
  }
  const Matrix k = problem_.matrix(arrays, kK, group.first_head).at(region.keys.begin, 0);
  score_product_.run_whole(
      {.a = kernels_.as_operands(q), .b = k.transposed(), .out = kernels_.as_matrix(scores)}, rows,
      problem_.head_size, count, scratch + product_offset_);

  for (Index member = 0; member < group_heads_; ++member) {
    const ScoreRules rules = rules_of(member);
    const Block block{scores.from(member * queries), queries, vectors};
    const Rows statistics = partial.statistics.from(0, member * queries * kernels_.word_bytes);
    rules.apply(block, LaneAxis::keys, region);
    problem_.scores->softmax_lines(block, rules.dropout_factors(block, LaneAxis::keys, region),
                                   ScoreRules::rate(problem_), statistics.data,
                                   statistics.from(1).data);
  }
  weigh_values(problem_.matrix(arrays, kV, group.first_head).at(region.keys.begin, 0), rows, count,
               partial.output, scratch);
}

void RowwiseForward::weigh_values(const Matrix& v, Index rows, Index keys, Rows output,
                                  std::byte* scratch) const {
  const Rows scores = scores_.in(scratch);
  const Index cols = problem_.value_size;
  Matrix weights = kernels_.as_matrix(scores);
  if (kernels_.group > 1) {
    weights = kernels_.as_operands(narrow_weights_.in(scratch));
    problem_.sums->write(scores, rows, keys, weights);
  }
  const ProductOperands product{.a = weights, .b = v, .out = kernels_.as_matrix(output)};
  value_product_.run_whole(product, rows, keys, cols, scratch + product_offset_);
  if (!hides_keys(problem_)) return;

  // A hidden key's NaN may have spread through its weight of 0. That is rare, so such a row is
  // just summed again without the keys that have no weight.
  for (Index row = 0; row < rows; ++row) {
    const Rows line = output.from(row);
    const Index vectors = kernels_.vectors_for(cols);
    std::memset(line.data + cols * kernels_.word_bytes, 0,
                (vectors * kernels_.lanes - cols) * kernels_.word_bytes);
    if (!problem_.scores->clear_non_finite({line, 1, vectors}, problem_.sum)) continue;
    std::memset(line.data, 0, line.stride);
    for (Index key = 0; key < keys; ++key) {
      const double weight = sum_at(problem_.sum, scores.from(row).data, key);
      if (weight != 0) problem_.sums->scale_add(line, 1, cols, 1, weight, v.at(key, 0));
    }
  }
}

void RowwiseForward::merge(const Partial& total, const Partial& part, Index rows) const {
  const DType sum = problem_.sum;
  for (Index row = 0; row < rows; ++row) {
    const double own = sum_at(sum, total.statistics.data, row),
                 other = sum_at(sum, part.statistics.data, row);
    const double maximum = std::max(own, other);
    const auto decay = [&](double value) {
      return value == maximum ? 1 : std::exp2((value - maximum) * ScoreRules::rate(problem_));
    };
    const double kept = decay(own), added = decay(other);
    std::byte* sums = total.statistics.from(1).data;
    set_sum(sum, total.statistics.data, row, maximum);
    set_sum(sum, sums, row,
            kept * sum_at(sum, sums, row) + added * sum_at(sum, part.statistics.from(1).data, row));
    problem_.sums->scale_add(total.output.from(row), 1, problem_.value_size, kept, added,
                             kernels_.as_matrix(part.output.from(row)));
  }
}

void RowwiseForward::finish(const AttentionArrays& arrays, const Group& group, const Partial& total,
                            std::byte* scratch) const {
  const Index queries = group.queries.size(), cols = problem_.value_size;
  for (Index row = 0; row < group_heads_ * queries; ++row) {
    const double sum = sum_at(problem_.sum, total.statistics.from(1).data, row);
    problem_.sums->scale_add(total.output.from(row), 1, cols, sum == 0 ? 0 : 1 / sum, 0, {});
  }
  for (Index member = 0; member < group_heads_; ++member) {
    const Index head = group.first_head + member;
    problem_.sums->write(total.output.from(member * queries), queries, cols,
                         problem_.matrix(arrays, kOut, head).at(group.queries.begin, 0));
    ScoreRules(problem_, arrays, head, rules_scratch_, scratch)
        .write_statistics(total.statistics.from(0, member * queries * kernels_.word_bytes),
                          group.queries);
  }
}

}  // namespace

SchedulePointer make_decoding_forward(const AttentionProblem& problem) {
  return std::make_unique<RowwiseForward>(problem, true);
}

SchedulePointer make_unfused_forward(const AttentionProblem& problem) {
  return std::make_unique<RowwiseForward>(problem, false);
}

}  // namespace tilewright
