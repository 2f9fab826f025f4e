// The four-step algorithm for a contiguous line whose copy fits the cache. Between the stages the
// data stays in panels, which saves the shuffles and the strided reads of a trip through the
// output, and the twiddles come from one table.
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
        from_memory_(problem.far && problem.length * machine_.pair <= cpu_info().l2_bytes / 8),
        columns_(planner.passes(q_, problem.sign)),
        rows_(planner.passes(p_, problem.sign, problem.scale)),
        head_(planner.head(problem, q_)),
        rows_panel_((p_ | 1) * machine_.point),
        rows_line_(round_up(ceil_div(q_, machine_.lanes) * rows_panel_, kCacheLineBytes)),
        grain_(greater(1, lesser(problem.count, cpu_info().l1_bytes / 8 / rows_line_))),
        work_bytes_(grain_ * greater(2 * columns_.work_bytes(), rows_.work_bytes())),
        twiddles_(twiddle_panels(machine_, planner.memory, p_, q_, problem.sign)) {}

  void run(Lines in, Lines out, Index count, Team team) const override {
    std::byte* rows = team.scratch;
    const Team workers{rows + grain_ * rows_line_, threaded() ? team.workers : 1};
    for (Index line = 0; line < count; line += grain_) {
      const Index lines = lesser(grain_, count - line), step = p_ * machine_.pair;
      if (head_ != nullptr) {
        head_({in.from(line), lines, p_, rows, rows_panel_, rows_line_, twiddles_.data(),
               inverse_ ? q_ * step : 0, inverse_ ? -step : step,
               from_memory_ ? out.from(line) : Lines{}});
      } else {
        each_panel(p_, workers, [&](Index panel, Index column, std::byte* work) {
          first_stage(in.from(line), lines, panel, column, rows, work);
        });
      }
      each_panel(q_, workers, [&](Index panel, Index column, std::byte* work) {
        std::byte* target = out.from(line).data + column * machine_.pair;
        rows_.run({rows + panel * rows_panel_, machine_.point, rows_line_, false},
                  {target, q_ * machine_.pair, out.pitch, true}, lines, work);
      });
    }
  }

  Index scratch_bytes(int workers) const override {
    return grain_ * rows_line_ + shared_bytes(threaded() ? workers : 1, work_bytes_);
  }
  Index grain() const override { return grain_; }
  bool threaded() const override { return head_ == nullptr && rows_line_ >= kMinThreadedBytes; }
  std::string describe() const override {
    return concat("four-step in cache, P = ", p_, ", Q = ", q_, " [", columns_.describe(), "] [",
                  rows_.describe(), "]");
  }

 private:
  /// The last panel overlaps the one before it, so that all are full.
  Index panel_start(Index next, Index columns) const {
    return lesser(next, columns - machine_.lanes);
  }

  /// Calls `body(panel, first column, work)`. Two panels that overlap go to the same worker.
  template <class Body>
  void each_panel(Index columns, Team team, const Body& body) const {
    const Index lanes = machine_.lanes;
    const auto run_part = [&](Index panel, Index end_column, std::byte* work) {
      for (; panel * lanes < end_column; ++panel) {
        body(panel, panel_start(panel * lanes, columns), work);
      }
    };
    if (team.workers == 1) return run_part(0, columns, team.scratch);
    const Index whole = columns / lanes;
    share(whole, 1, team, work_bytes_, [&](Range part, std::byte* work) {
      run_part(part.begin, part.end == whole ? columns : part.end * lanes, work);
    });
  }

  void first_stage(Lines in, Index lines, Index panel, Index column, std::byte* rows,
                   std::byte* work) const {
    const Index point = machine_.point, panel_bytes = columns_.work_bytes();
    std::byte* panels = work + lines * panel_bytes;
    columns_.run({in.data + column * machine_.pair, p_ * machine_.pair, in.pitch, true},
                 {panels, point, panel_bytes, false}, lines, work);
    const std::byte* twiddles = twiddles_.data() + panel * q_ * point;
    for (Index line = 0; line < lines; ++line) {
      machine_.panels->turn({panels + line * panel_bytes, rows + line * rows_line_ + column * point,
                             q_, rows_panel_, twiddles, nullptr});
    }
  }

  Machine machine_;
  Index p_, q_;
  bool inverse_, from_memory_;
  Passes columns_, rows_;
  HeadKernel head_;
  Index rows_panel_, rows_line_, grain_, work_bytes_;
  Buffer twiddles_;
};

}  // namespace

TransformPointer make_short_line(Planner& planner, const Problem& problem, Index p) {
  return std::make_unique<ShortLine>(planner, problem, p);
}

}  // namespace tilewright::fourier
