#include "fft/four_step.hpp"

namespace tilewright::fourier {

FourStep::FourStep(Planner& planner, const Problem& problem, Index p)
    : machine_(planner.machine),
      p_(p),
      q_(problem.length / p),
      grid_(machine_, planner.memory, p_, q_, problem.sign, TwiddleGrid::shifted),
      first_(planner.build_twiddled(planner.first_stage(problem, p))),
      second_(planner.build(planner.second_stage(problem, p))),
      first_in_lanes_(dynamic_cast<const LaneBatch*>(first_.get())),
      copy_bytes_(problem.in_place || problem.out != Access::along
                      ? round_up(problem.length * machine_.pair, kCacheLineBytes)
                      : 0),
      worker_bytes_(
          greater(first_->scratch_bytes(1) + grid_.scratch_bytes(), second_->scratch_bytes(1))) {}

void FourStep::twiddle_rows(Lines rows, Range columns) const {
  for (Index column = columns.begin; column < columns.end; ++column) {
    std::byte* row = rows.from(column - columns.begin).data;
    for (Index k = 1; k < q_; ++k) {
      machine_.write_pair(row, k, machine_.read_pair(row, k) * grid_.at(column, k));
    }
  }
}

void FourStep::first_stage(Lines in, Lines out, Range columns, Team team) const {
  share(columns.size(), first_->grain(), team, worker_bytes_, [&](Range part, std::byte* scratch) {
    const Lines source = in.from(part.begin), rows = out.from(part.begin);
    const Index first = columns.begin + part.begin;
    if (first_in_lanes_ != nullptr) {
      return first_in_lanes_->run_twiddled(source, rows, part.size(), scratch, &grid_, first);
    }
    first_->run(source, rows, part.size(), {scratch, 1});
    twiddle_rows(rows, {first, first + part.size()});
  });
}

void FourStep::second_stage(Lines in, Lines out, Index count, Team team) const {
  share(count, second_->grain(), team, worker_bytes_, [&](Range part, std::byte* scratch) {
    second_->run(in.from(part.begin), out.from(part.begin), part.size(), {scratch, 1});
  });
}

void FourStep::run(Lines in, Lines out, Index count, Team team) const {
  const Team stages = team.after(copy_bytes_);
  const Index pair = machine_.pair;
  for (Index line = 0; line < count; ++line) {
    std::byte* target = out.from(line).data;
    std::byte* rows = copy_bytes_ > 0 ? team.scratch : target;
    first_stage({in.from(line).data, p_ * in.step, in.step}, {rows, pair, q_ * pair}, {0, p_},
                stages);
    second_stage({rows, q_ * pair, pair}, {target, q_ * out.step, out.step}, q_, stages);
  }
}

std::string FourStep::describe() const {
  return concat("four-step, P = ", p_, ", Q = ", q_, " [", first_->describe(), "] [",
                second_->describe(), "]");
}

}  // namespace tilewright::fourier
