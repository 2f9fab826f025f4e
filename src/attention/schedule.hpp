// The ways to run an attention problem, and the choice between them.
#pragma once

#include <memory>
#include <string>

#include "attention/problem.hpp"

namespace tilewright {

/// It refers to its problem, which must outlive it.
class AttentionSchedule {
 public:
  virtual ~AttentionSchedule() = default;
  virtual Index scratch_bytes() const = 0;
  virtual std::string describe() const = 0;
  virtual void run(const AttentionArrays& arrays, std::byte* scratch) const = 0;
};

using SchedulePointer = std::unique_ptr<const AttentionSchedule>;

/// Fused, with a lane for each query.
SchedulePointer make_tiled_forward(const AttentionProblem& problem);
/// Fused, for few queries: heads that share K and V read them together, in parts of the keys.
SchedulePointer make_decoding_forward(const AttentionProblem& problem);
SchedulePointer make_unfused_forward(const AttentionProblem& problem);

/// The counterparts of the tiled, the unfused and the decoding forward pass.
enum class BackwardForm { fused, unfused, few_queries };
SchedulePointer make_backward(const AttentionProblem& problem, BackwardForm form);

struct Selection {
  AttentionBackend backend;
  const char* reason;
  SchedulePointer schedule;
};

Selection select_schedule(const AttentionProblem& problem, bool backward);

}  // namespace tilewright
