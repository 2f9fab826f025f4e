// The four-step algorithm for a contiguous line that fits the cache, vectorised within the line.
// Between the stages the data stays in panels, and the twiddles come from one table.
#include "fft/planner.hpp"

namespace tilewright::fourier {
namespace {

class ShortLine final : public Transform {
 public:
  ShortLine(Planner& planner, const Problem& problem, Index p)
      : machine_(planner.machine),
        p_(p),
        q_(problem.length / p),
        inverse_(problem.sign > 0),
        columns_(planner.passes(q_, problem.sign)),
        rows_(planner.passes(p_, problem.sign)),
        head_(q_ <= kMaxUnrolledRadix ? machine_.passes->radix[q_].head : nullptr),
        twiddles_(planner.memory.allocate(ceil_div(p_, machine_.lanes) * q_, machine_.point)),
        rows_panel_((p_ | 1) * machine_.point),
        rows_line_(round_up(ceil_div(q_, machine_.lanes) * rows_panel_, kCacheLineBytes)),
        grain_(greater(1, lesser(problem.count, cpu_info().l1_bytes / 8 / rows_line_))) {
    const Roots roots(problem.length, problem.sign);
    for (Index next = 0, entry = 0; next < p_; next += machine_.lanes) {
      for (Index k = 0; k < q_; ++k, ++entry) {
        for (Index lane = 0; lane < machine_.lanes; ++lane) {
          const Index column = panel_start(next, p_) + machine_.panels->line_in_lane[lane];
          machine_.write_lane(twiddles_.data(), entry, lane, roots(column * k) * problem.scale);
        }
      }
    }
  }

  void run(Lines in, Lines out, Index count, Team team) const override {
    std::byte* rows = team.scratch;
    std::byte* work = rows + grain_ * rows_line_;
    for (Index line = 0; line < count; line += grain_) {
      const Index lines = lesser(grain_, count - line);
      first_stage(in.from(line), lines, rows, work);
      std::byte* panel = rows;
      for (Index next = 0; next < q_; next += machine_.lanes, panel += rows_panel_) {
        std::byte* target = out.from(line).data + panel_start(next, q_) * machine_.pair;
        rows_.run({panel, machine_.point, rows_line_, false},
                  {target, q_ * machine_.pair, out.pitch, true}, lines, work);
      }
    }
  }

  Index scratch_bytes(int /*workers*/) const override {
    return grain_ * (rows_line_ + greater(2 * columns_.work_bytes(), rows_.work_bytes()));
  }
  Index grain() const override { return grain_; }
  std::string describe() const override {
    return concat("within the line, P = ", p_, ", Q = ", q_, " [", columns_.describe(), "] [",
                  rows_.describe(), "]");
  }

 private:
  /// The last panel overlaps the one before it, so that all are full.
  Index panel_start(Index next, Index lines) const { return lesser(next, lines - machine_.lanes); }

  void first_stage(Lines in, Index lines, std::byte* rows, std::byte* work) const {
    const Index step = p_ * machine_.pair, point = machine_.point;
    std::byte* twiddles = twiddles_.data();
    if (head_ != nullptr) {
      return head_({in, lines, p_, rows, rows_panel_, rows_line_, twiddles,
                    inverse_ ? q_ * step : 0, inverse_ ? -step : step});
    }
    const Index panel_bytes = columns_.work_bytes();
    std::byte* panels = work + lines * panel_bytes;
    for (Index next = 0; next < p_; next += machine_.lanes, twiddles += q_ * point) {
      const Index column = panel_start(next, p_);
      columns_.run({in.data + column * machine_.pair, step, in.pitch, true},
                   {panels, point, panel_bytes, false}, lines, work);
      for (Index line = 0; line < lines; ++line) {
        machine_.panels->turn({panels + line * panel_bytes,
                               rows + line * rows_line_ + column * point, q_, rows_panel_, twiddles,
                               nullptr});
      }
    }
  }

  Machine machine_;
  Index p_, q_;
  bool inverse_;
  Passes columns_, rows_;
  void (*head_)(const Head&);
  Buffer twiddles_;
  Index rows_panel_, rows_line_, grain_;
};

}  // namespace

TransformPointer make_short_line(Planner& planner, const Problem& problem, Index p) {
  return std::make_unique<ShortLine>(planner, problem, p);
}

}  // namespace tilewright::fourier
