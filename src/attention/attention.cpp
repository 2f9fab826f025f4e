#include "tilewright/attention.hpp"

#include "attention/schedule.hpp"
#include "base/environment.hpp"
#include "base/memory.hpp"

namespace tilewright {
namespace {

/// A checked problem and the way to run it.
class PlannedAttention {
 public:
  PlannedAttention(const AttentionArrays& arrays, const AttentionOptions& options)
      : problem_(arrays, options), backward_(arrays.backward) {
    // Gradients of broadcast inputs must be zeroed even when there are no heads or queries.
    if (backward_ || (problem_.heads > 0 && problem_.queries > 0)) {
      selection_ = select_schedule(problem_, backward_);
    }
    if (verbose()) log_plan(describe());
  }
  PlannedAttention(const PlannedAttention&) = delete;
  PlannedAttention& operator=(const PlannedAttention&) = delete;

  AttentionBackend backend() const { return selection_.backend; }
  Index scratch_bytes() const {
    return selection_.schedule ? selection_.schedule->scratch_bytes() : 0;
  }

  std::string describe() const {
    return concat("attention ", backward_ ? "backward " : "", problem_.input, " ", problem_.heads,
                  " of ", problem_.queries, "x", problem_.keys, "x", problem_.head_size, " on ",
                  name_of(problem_.isa), ": ",
                  backend() == AttentionBackend::math ? "math" : "flash", ", because ",
                  selection_.reason,
                  selection_.schedule ? "; " + selection_.schedule->describe() : "");
  }

  void run(const AttentionArrays& arrays, Workspace workspace) const {
    arrays.check_addresses();
    const Scratch scratch(kAttention, scratch_bytes(), workspace);
    if (selection_.schedule) selection_.schedule->run(arrays, scratch.data());
  }

 private:
  AttentionProblem problem_;
  bool backward_;
  Selection selection_{AttentionBackend::flash, "there is nothing to compute", nullptr};
};

/// Models cut heads out of each token and join them again at once, which is free if the output's
/// axes lie in the order of q's. PyTorch does the same.
Layout ordered_like(const Layout& q, const Dims& shape) {
  Layout out(q.dtype, shape);
  const int last = shape.size() - 1;
  if (q.rank() != out.rank()) return out;
  for (int axis = 0; axis < last; ++axis) {
    if (q.shape[axis] != shape[axis] || (shape[axis] > 1 && q.strides[axis] <= 0)) return out;
  }
  for (int axis = 0; axis < last; ++axis) {
    out.strides[axis] = greater(shape[last], 1);
    for (int other = 0; other < last; ++other) {
      if (std::pair(q.strides[other], axis) < std::pair(q.strides[axis], other)) {
        out.strides[axis] *= greater(shape[other], 1);
      }
    }
  }
  return out;
}

}  // namespace

AttentionResult attention_result(const AttentionInputs& inputs, const AttentionOptions& options) {
  const AttentionShape shape(AttentionArrays(inputs), options);
  const Layout out = ordered_like(inputs.q, shape.with({shape.queries, shape.value_size}));
  return {
      out, {shape.sum, shape.with({shape.queries})}, {shape.sum, shape.with({shape.queries, 2})}};
}

void attention(const AttentionInputs& inputs, const AttentionOutputs& outputs,
               const AttentionOptions& options) {
  const AttentionArrays arrays(inputs, outputs);
  PlannedAttention(arrays, options).run(arrays, {});
}

void attention_backward(const AttentionInputs& inputs, const AttentionUpstream& upstream,
                        const AttentionGradients& gradients, const AttentionOptions& options) {
  const AttentionArrays arrays(inputs, upstream, gradients);
  PlannedAttention(arrays, options).run(arrays, {});
}

struct AttentionPlan::State : PlannedAttention {
  State(const AttentionArrays& arrays, const AttentionOptions& options)
      : PlannedAttention(arrays, options) {
    for (int role = 0; role < kRoleCount; ++role) {
      if (arrays.layouts[role] != nullptr) layouts[role] = *arrays.layouts[role];
    }
  }

  void check_and_run(const AttentionArrays& arrays, Workspace workspace) const {
    for (int role = 0; role < kRoleCount; ++role) {
      const Layout* given = arrays.layouts[role];
      if (given != nullptr ? layouts[role] != *given : layouts[role].has_value()) {
        fail_value(kAttention, name_of(static_cast<Role>(role)), " differs from the plan's");
      }
    }
    run(arrays, workspace);
  }

  std::optional<Layout> layouts[kRoleCount];
};

AttentionPlan::AttentionPlan(const AttentionInputs& inputs, const AttentionOutputs& outputs,
                             const AttentionOptions& options)
    : state_(std::make_shared<State>(AttentionArrays(inputs, outputs), options)) {}

AttentionPlan::AttentionPlan(const AttentionInputs& inputs, const AttentionUpstream& upstream,
                             const AttentionGradients& gradients, const AttentionOptions& options)
    : state_(std::make_shared<State>(AttentionArrays(inputs, upstream, gradients), options)) {}

Index AttentionPlan::workspace_bytes() const noexcept {
  return Scratch::workspace_bytes(state_->scratch_bytes());
}

AttentionBackend AttentionPlan::backend() const noexcept { return state_->backend(); }

std::string AttentionPlan::describe() const { return state_->describe(); }

void AttentionPlan::run(const AttentionInputs& inputs, const AttentionOutputs& outputs,
                        Workspace workspace) const {
  state_->check_and_run({inputs, outputs}, workspace);
}

void AttentionPlan::run(const AttentionInputs& inputs, const AttentionUpstream& upstream,
                        const AttentionGradients& gradients, Workspace workspace) const {
  state_->check_and_run({inputs, upstream, gradients}, workspace);
}

}  // namespace tilewright
