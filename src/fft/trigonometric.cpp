// Cosine and sine transforms, as Fourier transforms with a step before and after.
#include <cstring>

#include "fft/lane_batch.hpp"
#include "fft/staged.hpp"

namespace tilewright::fourier {
namespace {

Problem inner_problem(const Problem& problem, Trigonometric kind) {
  const Index n = problem.length;
  Problem inner{
      .form = Form::from_real, .length = n, .scale = problem.scale, .count = problem.count};
  if (kind.type == 1) inner.length = 2 * (kind.sine ? n + 1 : n - 1);
  if (kind.type == 3) inner.form = Form::to_real, inner.sign = 1;
  if (kind.type == 4) inner.form = Form::complex, inner.length = n % 2 == 0 ? n / 2 : n;
  return inner;
}

std::string name_of(Trigonometric kind) { return concat(kind.sine ? "DST-" : "DCT-", kind.type); }

/// The two steps, on a line or on a panel.
class Steps {
 public:
  Steps(Planner& planner, Index n, Trigonometric kind, const RewriteKernels& kernels,
        Index real_step)
      : kernels_(kernels), job_{kind, n, nullptr, 0, nullptr, real_step, nullptr} {
    if (kind.type == 1) return;
    // Each table holds weight·exp(−πi(step·j + offset)/4n).
    const Roots roots(8 * n, -1);
    const auto table = [&](Index count, Index step, Index offset, double weight) {
      Buffer pairs = planner.memory.allocate(count, planner.machine.pair);
      for (Index j = 0; j < count; ++j) {
        planner.machine.write_pair(pairs.data(), j, roots(step * j + offset) * weight);
      }
      return pairs;
    };
    if (kind.type == 2) after_ = table(n / 2 + 1, 2, 0, 2);
    if (kind.type == 3) before_ = table(n / 2 + 1, 2, 0, 1);
    if (kind.type == 4) {
      before_ = n % 2 == 0 ? table(n / 2, 4, 1, 1) : table(n, 4, 0, 1);
      after_ = n % 2 == 0 ? table(n / 2, 4, 0, 2) : table(n, 2, 1, 2);
    }
  }

  void before(std::byte* line, Index step, std::byte* staged) const {
    kernels_.before(job(line, step, staged, before_));
  }
  void after(std::byte* staged, std::byte* line, Index step) const {
    kernels_.after(job(line, step, staged, after_));
  }

 private:
  Rewrite job(std::byte* line, Index step, std::byte* staged, const Buffer& twiddles) const {
    return {job_.kind, job_.length, line, step, staged, job_.real_step, twiddles.data()};
  }

  RewriteKernels kernels_;
  Rewrite job_;
  Buffer before_, after_;
};

class ByLines final : public Staged {
 public:
  ByLines(Planner& planner, const Problem& problem, Trigonometric kind)
      : Staged(planner, inner_problem(problem, kind), name_of(kind)),
        steps_(planner, problem.length, kind, planner.machine.panels->rewrite_line,
               planner.machine.scalar) {}

 private:
  void load(Lines in, std::byte* staged) const override { steps_.before(in.data, in.step, staged); }
  void store(std::byte* staged, Lines out) const override {
    steps_.after(staged, out.data, out.step);
  }

  Steps steps_;
};

class ByPanels final : public Transform {
 public:
  ByPanels(Planner& planner, const Problem& problem, Trigonometric kind)
      : machine_(planner.machine),
        kind_(kind),
        length_(problem.length),
        inner_(planner, inner_problem(problem, kind)),
        steps_(planner, length_, kind, machine_.panels->rewrite_panel, inner_.real_step()),
        panel_bytes_(round_up(length_ * machine_.point, kCacheLineBytes) | kCacheLineBytes),
        group_(panels_in_group(machine_, problem, panel_bytes_)) {}

  void run(Lines in, Lines out, Index count, Team team) const override {
    const Index point = machine_.point, slot = inner_.slot_bytes(),
                most = inner_.grain() / machine_.lanes;
    std::byte* slots = team.scratch + group_ * panel_bytes_;
    for (Index line = 0; line < count; line += grain()) {
      Transfer job = machine_.transfer(in.from(line), lesser(grain(), count - line), length_,
                                       team.scratch, panel_bytes_);
      job.real = true;
      machine_.panels->gather(job);
      for (Index first = 0; first * machine_.lanes < job.count; first += most) {
        const Index panels = lesser(most, ceil_div(job.count, machine_.lanes) - first);
        std::byte* lines = team.scratch + first * panel_bytes_;
        if (inner_.real_step() == point) std::memset(slots, 0, panels * slot);
        for (Index i = 0; i < panels; ++i)
          steps_.before(lines + i * panel_bytes_, point, slots + i * slot);
        inner_.transform_slots(slots, panels);
        for (Index i = 0; i < panels; ++i)
          steps_.after(slots + i * slot, lines + i * panel_bytes_, point);
      }
      job.lines = out.from(line);
      machine_.panels->scatter(job);
    }
  }

  Index scratch_bytes(int /*workers*/) const override {
    return group_ * panel_bytes_ + inner_.scratch_bytes(1);
  }
  Index grain() const override { return group_ * machine_.lanes; }
  std::string describe() const override { return concat(name_of(kind_), ", ", inner_.describe()); }

 private:
  Machine machine_;
  Trigonometric kind_;
  Index length_;
  LaneBatch inner_;
  Steps steps_;
  Index panel_bytes_, group_;
};

}  // namespace

TransformPointer make_trigonometric(Planner& planner, const Problem& problem, Trigonometric kind) {
  // The steps on a single line are scalar, so even panels that are partly empty beat them.
  const Machine& machine = planner.machine;
  const bool contiguous = problem.contiguous();
  const Index room = cpu_info().l2_bytes * (contiguous ? 1 : 8) / 2;
  if (4 * problem.count >= 3 * machine.lanes && problem.length * machine.point <= room) {
    return std::make_unique<ByPanels>(planner, problem, kind);
  }
  return std::make_unique<ByLines>(planner, problem, kind);
}

}  // namespace tilewright::fourier
