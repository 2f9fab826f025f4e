// The fused forward pass. It works on transposed scores, Sᵀ = K·Qᵀ and Oᵀ = Vᵀ·Pᵀ, so each lane is
// a query: the softmax needs no shuffles, the scores come out as the next product's panel, and
// neither the head size nor the key count has to fill a vector.
#include <bit>
#include <cmath>
#include <cstring>

#include "attention/fetch_queue.hpp"
#include "attention/operands.hpp"
#include "attention/schedule.hpp"
#include "attention/scores.hpp"
#include "parallel/parallel.hpp"

namespace tilewright {
namespace {

class TiledForward final : public AttentionSchedule {
 public:
  explicit TiledForward(const AttentionProblem& problem);

  Index scratch_bytes() const override { return workers_ * worker_bytes_; }
  std::string describe() const override {
    return concat("blocks of ", block_queries_, " queries and ", block_keys_, " keys, ", workers_,
                  " threads");
  }
  void run(const AttentionArrays& arrays, std::byte* scratch) const override {
    parallel_for(problem_.heads * blocks_, workers_, [&](Index task, int worker) {
      run_block(arrays, task, scratch + worker * worker_bytes_);
    });
  }

 private:
  /// What a task's products prefetch: its next keys first, and near its end what follows it.
  struct Fetches {
    FetchQueue next_keys, at_the_end;
    bool near_the_end = false;

    void hand_to(TileProduct& product) {
      if (!next_keys.empty()) return next_keys.hand_to(product);
      if (near_the_end && !at_the_end.empty()) at_the_end.hand_to(product);
    }
  };
  /// One panel of queries, and its running results.
  struct Strip {
    Range queries;
    Panels q;
    Rows statistics;
    Block output;
  };
  /// One block of keys as words. K has a row for each key, and V one for each of its columns.
  struct KeyBlock {
    Range keys;
    Rows k, v_transposed;
    bool v_was_cleared = false;
  };

  Strip strip_at(Range block, Index first, std::byte* scratch) const;
  /// A head's last block goes first: under a causal mask it is the longest.
  Range queries_of(Index task) const {
    const Index first = (blocks_ - 1 - task % blocks_) * block_queries_;
    return {first, lesser(first + block_queries_, problem_.queries)};
  }
  FetchQueue needed_at_the_end(const AttentionArrays& arrays, Index task) const;
  void run_block(const AttentionArrays& arrays, Index task, std::byte* scratch) const;
  KeyBlock prepare_keys(const Matrix& k, const Matrix& v, Range keys, bool reused,
                        std::byte* scratch) const;
  void attend(const Strip& strip, const KeyBlock& block, const ScoreRules& rules,
              const ScoreRules::Region& region, Fetches& fetches, std::byte* scratch) const;
  void add_cleared_values(const Strip& strip, const Matrix& v, Range keys,
                          std::byte* scratch) const;

  const AttentionProblem& problem_;
  const ProductKernels& kernels_;
  Index block_keys_, block_queries_ = 0, blocks_ = 0;
  int workers_;
  bool prefetches_ = false;
  Index strip_bytes_, strips_offset_ = 0, scores_offset_ = 0, worker_bytes_ = 0;
  RowsAt k_buffer_, v_buffer_, one_value_;
  ScoreScratch rules_scratch_;
};

TiledForward::TiledForward(const AttentionProblem& problem)
    : problem_(problem),
      kernels_(*problem.products),
      block_keys_(keys_per_block(problem, kernels_.panel_bytes())),
      workers_(workers_for(problem.nanoseconds(problem.head_size + problem.value_size))),
      strip_bytes_((kernels_.steps_for(problem.head_size) + 2 + problem.value_size) *
                   kernels_.panel_bytes()) {
  // Many strips share the cost of preparing K and V, as long as they fit in half of L2 and leave
  // enough tasks to balance.
  const Index width = kernels_.panel_cols(), strips = ceil_div(problem.queries, width);
  Index most = greater((cpu_info().l2_bytes / 2 + (16 << 10)) / strip_bytes_, 128 / width);
  if (workers_ > 1) {
    const Index wanted_blocks = ceil_div(workers_ * (strips * width > 256 ? 20 : 1), problem.heads);
    most = lesser(most, greater(ceil_div(strips, wanted_blocks), 64 / width));
  }
  block_queries_ = even_block(strips, most, 1) * width;
  blocks_ = ceil_div(problem.queries, block_queries_);
  workers_ = static_cast<int>(lesser(workers_, problem.heads * blocks_));
  const double elements = static_cast<double>(problem.heads) *
                          static_cast<double>(problem.queries + problem.keys) *
                          static_cast<double>(problem.head_size + problem.value_size);
  prefetches_ = elements * static_cast<double>(size_of(problem.input)) >
                static_cast<double>(cpu_info().l2_bytes);

  ScratchLayout layout(kAttention);
  scores_offset_ = layout.add(block_keys_, kernels_.panel_bytes());
  strips_offset_ = layout.add(block_queries_ / width, strip_bytes_);
  k_buffer_ = {layout, kernels_, block_keys_, kernels_.steps_for(problem.head_size)};
  v_buffer_ = {layout, kernels_, problem.value_size, kernels_.steps_for(block_keys_)};
  one_value_ = {layout, kernels_, 1, problem.value_size};
  rules_scratch_ = {layout, problem, block_keys_, kernels_.panel_bytes(), width};
  worker_bytes_ = layout.bytes();
}

TiledForward::Strip TiledForward::strip_at(Range block, Index first, std::byte* scratch) const {
  const Index width = kernels_.panel_cols();
  const Range queries{first, lesser(first + width, block.end)};
  const Index index = (first - block.begin) >> std::countr_zero<std::size_t>(width);
  const Rows lines{scratch + strips_offset_ + index * strip_bytes_, kernels_.panel_bytes()};
  const Rows statistics = lines.from(kernels_.steps_for(problem_.head_size));
  return {queries,
          kernels_.as_panels(lines),
          statistics,
          {statistics.from(2), problem_.value_size, kernels_.vectors_for(queries.size())}};
}

/// The task's output, and the start of the task that its thread is likely to take next.
FetchQueue TiledForward::needed_at_the_end(const AttentionArrays& arrays, Index task) const {
  FetchQueue queue;
  queue.add(problem_.matrix(arrays, kOut, task / blocks_), queries_of(task), problem_.value_size);
  task += workers_;
  if (task >= problem_.heads * blocks_) return queue;
  const Range seen = problem_.visible_keys(queries_of(task));
  const Range keys{seen.begin, lesser(seen.begin + block_keys_, seen.end)};
  queue.add(problem_.matrix(arrays, kV, task / blocks_), keys, problem_.value_size);
  queue.add(problem_.matrix(arrays, kQ, task / blocks_), queries_of(task), problem_.head_size);
  queue.add(problem_.matrix(arrays, kK, task / blocks_), keys, problem_.head_size);
  return queue;
}

void TiledForward::run_block(const AttentionArrays& arrays, Index task, std::byte* scratch) const {
  const Index width = kernels_.panel_cols(), head = task / blocks_;
  const Range block = queries_of(task);
  const ScoreRules rules(problem_, arrays, head, rules_scratch_, scratch);
  const Matrix q = problem_.matrix(arrays, kQ, head), k = problem_.matrix(arrays, kK, head);
  const Matrix v = problem_.matrix(arrays, kV, head), out = problem_.matrix(arrays, kOut, head);

  for (Index first = block.begin; first < block.end; first += width) {
    const Strip strip = strip_at(block, first, scratch);
    kernels_.pack_panels(q.at(first, 0).transposed(), problem_.head_size, strip.queries.size(),
                         strip.q);
    for (Index lane = 0; lane < width; ++lane)
      set_sum(problem_.sum, strip.statistics.data, lane, -HUGE_VAL);
    std::memset(strip.statistics.from(1).data, 0,
                (1 + problem_.value_size) * kernels_.panel_bytes());
  }

  const Range seen = problem_.visible_keys(block);
  Fetches fetches;
  if (prefetches_) fetches.at_the_end = needed_at_the_end(arrays, task);
  for (Index key = round_down(seen.begin, block_keys_); key < seen.end; key += block_keys_) {
    const Range keys{key, lesser(key + block_keys_, seen.end)};
    if (prefetches_) {
      const Range next{keys.end, lesser(keys.end + block_keys_, seen.end)};
      fetches.next_keys = {};
      fetches.next_keys.add(k, next, problem_.head_size);
      fetches.next_keys.add(v, next, problem_.value_size);
      fetches.near_the_end = keys.end + 3 * block_keys_ >= seen.end;
    }
    KeyBlock prepared;
    for (Index first = block.begin; first < block.end; first += width) {
      const Strip strip = strip_at(block, first, scratch);
      const ScoreRules::Region region = rules.narrow(strip.queries, keys);
      if (region.keys.empty()) continue;
      if (prepared.keys.empty())
        prepared = prepare_keys(k, v, keys, block.end - first > width, scratch);
      attend(strip, prepared, rules, region, fetches, scratch);
      if (prepared.v_was_cleared) add_cleared_values(strip, v, region.keys, scratch);
    }
  }

  for (Index first = block.begin; first < block.end; first += width) {
    const Strip strip = strip_at(block, first, scratch);
    problem_.scores->normalize(strip.output, strip.statistics.from(1).data);
    problem_.sums->write(strip.output, problem_.value_size, strip.queries.size(),
                         out.at(first, 0).transposed());
    rules.write_statistics(strip.statistics, strip.queries);
  }
}

TiledForward::KeyBlock TiledForward::prepare_keys(const Matrix& k, const Matrix& v, Range keys,
                                                  bool reused, std::byte* scratch) const {
  KeyBlock block{keys,
                 rows_as_words(kernels_, k.at(keys.begin, 0), keys.size(), problem_.head_size,
                               reused, k_buffer_.in(scratch)),
                 v_buffer_.in(scratch)};
  kernels_.pack_rows(v.at(keys.begin, 0).transposed(), problem_.value_size, keys.size(),
                     block.v_transposed);
  if (hides_keys(problem_)) {
    const Block words{block.v_transposed, problem_.value_size,
                      kernels_.vectors_for(kernels_.steps_for(keys.size()))};
    block.v_was_cleared = problem_.scores->clear_non_finite(words, kernels_.operand);
  }
  return block;
}

void TiledForward::attend(const Strip& strip, const KeyBlock& block, const ScoreRules& rules,
                          const ScoreRules::Region& region, Fetches& fetches,
                          std::byte* scratch) const {
  const Index skipped = region.keys.begin - block.keys.begin;
  const Block scores{
      {scratch + scores_offset_, kernels_.panel_bytes()}, region.keys.size(), strip.output.vectors};
  const auto multiply = [&](TileProduct&& product) {
    fetches.hand_to(product);
    kernels_.multiply(product);
  };
  multiply({.rows = scores.lines,
            .vectors = scores.vectors,
            .steps = kernels_.steps_for(problem_.head_size),
            .a = block.k.from(skipped),
            .b = strip.q,
            .out = scores});
  rules.apply(scores, LaneAxis::queries, region);
  problem_.scores->softmax_step({scores, strip.statistics, strip.output,
                                 rules.dropout_factors(scores, LaneAxis::queries, region),
                                 ScoreRules::rate(problem_), kernels_.group == 2});
  multiply({.rows = problem_.value_size,
            .vectors = scores.vectors,
            .steps = kernels_.steps_for(scores.lines),
            .a = block.v_transposed.from(0, skipped * size_of(kernels_.operand)),
            .b = kernels_.as_panels(scores),
            .addend = strip.output,
            .out = strip.output});
}

/// The product saw zeros for V's NaN and infinities. This hands them to the queries that gave
/// their key a weight.
void TiledForward::add_cleared_values(const Strip& strip, const Matrix& v, Range keys,
                                      std::byte* scratch) const {
  const DType sum = problem_.sum;
  const Rows weights{scratch + scores_offset_, kernels_.panel_bytes()},
      value = one_value_.in(scratch);
  for (Index key = 0; key < keys.size(); ++key) {
    problem_.sums->read(v.at(keys.begin + key, 0), 1, problem_.value_size, value);
    if (!problem_.scores->clear_non_finite({value, 1, kernels_.vectors_for(problem_.value_size)},
                                           sum))
      continue;
    problem_.sums->read(v.at(keys.begin + key, 0), 1, problem_.value_size, value);
    for (Index lane = 0; lane < strip.queries.size(); ++lane) {
      const bool weighs = kernels_.group == 2
                              ? weights.row<std::uint16_t>(key / 2)[2 * lane + key % 2] != 0
                              : sum_at(sum, weights.from(key).data, lane) != 0;
      for (Index col = 0; weighs && col < problem_.value_size; ++col) {
        const double element = sum_at(sum, value.data, col);
        std::byte* line = strip.output.from(col).data;
        if (!std::isfinite(element)) set_sum(sum, line, lane, sum_at(sum, line, lane) + element);
      }
    }
  }
}

}  // namespace

SchedulePointer make_tiled_forward(const AttentionProblem& problem) {
  return std::make_unique<TiledForward>(problem);
}

}  // namespace tilewright
