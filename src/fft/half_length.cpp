// A real transform of a contiguous line of even length, as a complex one of half the length.
#include "fft/planner.hpp"

namespace tilewright::fourier {
namespace {

// Longer lines reuse a table of this many weights, rotated.
constexpr Index kWeightsKept = 1024;

class HalfLength final : public Transform {
 public:
  HalfLength(Planner& planner, const Problem& problem)
      : untangle_lines_(planner.machine.panels->untangle_lines),
        to_real_(problem.form == Form::to_real),
        quarter_(problem.length / 4),
        parts_(ceil_div(quarter_, kWeightsKept)),
        pair_(planner.machine.pair),
        inner_(planner.build(half_length_problem(problem))),
        table_(planner.machine, planner.memory, problem.length, lesser(quarter_, kWeightsKept),
               problem.sign, to_real_),
        roots_(parts_ > 1 ? problem.length : 1, problem.sign, &planner.memory) {}

  void run(Lines in, Lines out, Index count, Team team) const override {
    in.step = out.step = pair_;
    const Index most = grain();
    for (Index line = 0; line < count; line += most) {
      const Index lines = lesser(most, count - line);
      const Lines source = in.from(line), target = out.from(line);
      if (to_real_) untangle(source, target, lines, team);
      inner_->run(to_real_ ? target : source, target, lines, team);
      if (!to_real_) untangle(target, target, lines, team);
    }
  }

  Index scratch_bytes(int workers) const override { return inner_->scratch_bytes(workers); }
  Index grain() const override { return inner_->grain(); }
  bool threaded() const override { return inner_->threaded(); }
  std::string describe() const override { return "half length, " + inner_->describe(); }

 private:
  void untangle(const Lines& in, const Lines& out, Index count, const Team& team) const {
    share(parts_, 1, team, 0, [&](Range parts, std::byte* /*scratch*/) {
      for (Index part = parts.begin; part < parts.end; ++part) {
        const Index skipped = part * kWeightsKept;
        Untangle job = table_.job(in.data, out.data,
                                  {skipped + 1, lesser(skipped + kWeightsKept, quarter_) + 1});
        job.count = count;
        job.in_pitch = in.pitch;
        job.out_pitch = out.pitch;
        double rotation[2];
        if (part > 0) {
          const Pair root = roots_(skipped);
          rotation[0] = root.re;
          rotation[1] = root.im;
          job.rotation = rotation;
        }
        untangle_lines_(job);
      }
    });
  }

  void (*untangle_lines_)(const Untangle&);
  bool to_real_;
  Index quarter_, parts_, pair_;
  TransformPointer inner_;
  UntangleTable table_;
  Roots roots_;
};

}  // namespace

Problem half_length_problem(const Problem& real) {
  Problem half = real;
  half.form = Form::complex;
  half.length /= 2;
  half.in_place = real.form == Form::to_real;
  return half;
}

TransformPointer make_half_length(Planner& planner, const Problem& problem) {
  return std::make_unique<HalfLength>(planner, problem);
}

}  // namespace tilewright::fourier
