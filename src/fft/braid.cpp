// Transforms of the columns of many small matrices, which a call for each matrix would leave mostly
// overhead and idle lanes.
#include "fft/planner.hpp"

namespace tilewright::fourier {
namespace {

/// For columns that fill whole vectors. The passes take the same vector of several matrices.
class WideBraid final : public Transform {
 public:
  WideBraid(Planner& planner, const Problem& problem)
      : point_(planner.machine.point),
        strands_(problem.braid),
        row_bytes_(strands_ * planner.machine.pair),
        passes_(planner.passes(problem.length, problem.sign, problem.scale)),
        grain_(greater(1, cpu_info().l1_bytes / 4 / (problem.length * row_bytes_))) {}

  void run(Lines in, Lines out, Index count, Team team) const override {
    for (Index line = 0; line < count; line += grain_) {
      for (Index offset = 0; offset < row_bytes_; offset += point_) {
        passes_.run({in.from(line).data + offset, row_bytes_, in.pitch, true},
                    {out.from(line).data + offset, row_bytes_, out.pitch, true},
                    lesser(count - line, grain_), team.scratch);
      }
    }
  }

  Index scratch_bytes(int /*workers*/) const override { return grain_ * passes_.work_bytes(); }
  Index grain() const override { return grain_; }
  std::string describe() const override {
    return concat("wide braids of ", strands_, ", ", passes_.describe());
  }

 private:
  Index point_, strands_, row_bytes_;
  Passes passes_;
  Index grain_;
};

/// For any other columns. Each matrix takes one lane.
class Braid final : public Transform {
 public:
  Braid(Planner& planner, const Problem& problem)
      : machine_(planner.machine),
        strands_(problem.braid),
        passes_(planner.passes(problem.length, problem.sign, problem.scale)),
        panel_bytes_(round_up(problem.length * strands_ * machine_.point, kCacheLineBytes)) {}

  void run(Lines in, Lines out, Index count, Team team) const override {
    const Port columns{team.scratch, strands_ * machine_.point, machine_.point, false};
    in.step = out.step = machine_.pair;
    for (Index line = 0; line < count; line += grain()) {
      Transfer job = machine_.transfer(in.from(line), lesser(count - line, grain()),
                                       passes_.length() * strands_, team.scratch);
      machine_.panels->gather(job);
      passes_.run(columns, columns, strands_, team.scratch + panel_bytes_);
      job.lines = out.from(line);
      machine_.panels->scatter(job);
    }
  }

  Index scratch_bytes(int /*workers*/) const override {
    return panel_bytes_ + strands_ * passes_.work_bytes();
  }
  Index grain() const override { return machine_.lanes; }
  std::string describe() const override {
    return concat("across lanes, braids of ", strands_, ", ", passes_.describe());
  }

 private:
  Machine machine_;
  Index strands_;
  Passes passes_;
  Index panel_bytes_;
};

}  // namespace

TransformPointer make_braid(Planner& planner, const Problem& problem) {
  if (problem.braid % planner.machine.lanes == 0)
    return std::make_unique<WideBraid>(planner, problem);
  return std::make_unique<Braid>(planner, problem);
}

}  // namespace tilewright::fourier
