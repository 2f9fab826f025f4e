// Transforms of small matrices' columns, of which there are too few to fill the lanes. Each matrix
// takes one lane instead.
#include "fft/planner.hpp"

namespace tilewright::fourier {
namespace {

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
  return std::make_unique<Braid>(planner, problem);
}

}  // namespace tilewright::fourier
