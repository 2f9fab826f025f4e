// Shares the backward pass out over threads, with the same bits for any number of them.
//
// With enough units, each is one task. With few, the cells of a unit run as a pipeline: in round t,
// part p of the keys meets block t − p of the queries. Cells of a round touch different sums, and
// every sum still gets its terms in the serial order.
#include "attention/backward.hpp"

#include "attention/schedule.hpp"
#include "parallel/parallel.hpp"

namespace tilewright {
namespace {

class Backward final : public AttentionSchedule {
 public:
  Backward(const AttentionProblem& problem, BackwardForm form);

  Index scratch_bytes() const override { return bytes_; }
  std::string describe() const override {
    return concat(sums_.units(), " units, blocks of ", block_queries_, " queries, ", key_parts_,
                  " parts of the keys, ", workers_, " threads");
  }
  void run(const AttentionArrays& arrays, std::byte* scratch) const override;

 private:
  void choose_pipeline();
  /// `step` counts the blocks of queries through all the heads of the unit.
  void run_cell(const AttentionArrays& arrays, Index unit, Index step, Index part,
                std::byte* unit_memory, std::byte* scratch) const;
  Index steps_for(Index block_queries) const {
    return sums_.heads_per_unit() * ceil_div(problem_.queries, block_queries);
  }

  const AttentionProblem& problem_;
  std::unique_ptr<const BackwardKernel> kernel_;
  GradientSums sums_;
  int workers_;
  Index block_queries_, key_parts_ = 1, sums_offset_ = 0, bytes_ = 0;
};

Backward::Backward(const AttentionProblem& problem, BackwardForm form)
    : problem_(problem),
      kernel_(form == BackwardForm::fused
                  ? make_fused_backward(problem)
                  : make_unfused_backward(problem, form == BackwardForm::few_queries)),
      sums_(problem, kernel_->strip_width()),
      workers_(workers_for(problem.nanoseconds(3 * problem.head_size + 2 * problem.value_size))),
      block_queries_(kernel_->max_queries()) {
  if (workers_ > 1 && sums_.keys_are_independent()) choose_pipeline();
  workers_ = static_cast<int>(lesser(workers_, sums_.units() * key_parts_));
  ScratchLayout layout(kAttention);
  layout.add(workers_, kernel_->scratch_bytes());
  sums_offset_ = layout.add(key_parts_ > 1 ? sums_.units() : workers_, sums_.bytes());
  bytes_ = layout.bytes();
}

/// Weighs idle threads against the pipeline's filling and the packing that smaller cells repeat.
void Backward::choose_pipeline() {
  const auto real = [](Index value) { return static_cast<double>(value); };
  const auto time = [&](Index parts, Index queries) {
    const double cell = real(queries + 8) * (real(problem_.keys) / real(parts) + 16);
    return cell * real(steps_for(queries) + parts - 1) *
           real(ceil_div(sums_.units() * parts, workers_));
  };
  // The pipeline's sums leave the cache between rounds, so it has to promise a clear gain.
  double best = 0.93 * time(1, block_queries_);
  for (Index parts = 2; parts <= lesser(kKeyClasses, kernel_->key_blocks()); parts *= 2) {
    for (Index queries = kernel_->max_queries(); queries > 0; queries -= kernel_->strip_width()) {
      if (time(parts, queries) >= best) continue;
      best = time(parts, queries);
      key_parts_ = parts;
      block_queries_ = queries;
    }
  }
}

void Backward::run_cell(const AttentionArrays& arrays, Index unit, Index step, Index part,
                        std::byte* unit_memory, std::byte* scratch) const {
  const Index blocks = ceil_div(problem_.queries, block_queries_);
  const Index member = step / blocks, first = step % blocks * block_queries_;
  const auto rows = [&](Role gradient) {
    return sums_.rows(arrays, gradient, unit, member, unit_memory);
  };
  kernel_->run(arrays, sums_,
               {sums_.head_of(unit, member),
                {first, lesser(first + block_queries_, problem_.queries)},
                split_range(kKeyClasses, key_parts_, part),
                rows(kGradQ),
                rows(kGradK),
                rows(kGradV),
                rows(kGradMask)},
               scratch);
}

void Backward::run(const AttentionArrays& arrays, std::byte* scratch) const {
  const Index units = sums_.units(), steps = steps_for(block_queries_);
  const auto memory = [&](Index slot) { return scratch + sums_offset_ + slot * sums_.bytes(); };
  const auto own = [&](int worker) { return scratch + worker * kernel_->scratch_bytes(); };
  if (key_parts_ == 1) {
    return parallel_for(units, workers_, [&](Index unit, int worker) {
      sums_.clear(arrays, unit, memory(worker));
      for (Index step = 0; step < steps; ++step)
        run_cell(arrays, unit, step, 0, memory(worker), own(worker));
      sums_.finish(arrays, unit, memory(worker));
    });
  }
  parallel_for(units, workers_, [&](Index unit, int) { sums_.clear(arrays, unit, memory(unit)); });
  for (Index round = 0; round < steps + key_parts_ - 1; ++round) {
    parallel_for(units * key_parts_, workers_, [&](Index task, int worker) {
      const Index unit = task / key_parts_, part = task % key_parts_, step = round - part;
      if (step >= 0 && step < steps) run_cell(arrays, unit, step, part, memory(unit), own(worker));
    });
  }
  parallel_for(units, workers_, [&](Index unit, int) { sums_.finish(arrays, unit, memory(unit)); });
}

/// With no scores there is nothing to add up.
class NoScores final : public AttentionSchedule {
 public:
  Index scratch_bytes() const override { return 0; }
  std::string describe() const override { return "no scores"; }
  void run(const AttentionArrays& arrays, std::byte* /*scratch*/) const override {
    zero_gradients(arrays);
  }
};

}  // namespace

SchedulePointer make_backward(const AttentionProblem& problem, BackwardForm form) {
  if (problem.heads == 0 || problem.queries == 0 || problem.keys == 0)
    return std::make_unique<NoScores>();
  return std::make_unique<Backward>(problem, form);
}

}  // namespace tilewright
