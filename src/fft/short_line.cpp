// The four-step algorithm for a contiguous line whose copy fits the cache. Between the stages the
// data stays in panels, which saves the shuffles and the strided reads of a trip through the
// output, and the twiddles are worked out beforehand.
#include "fft/lane_batch.hpp"

namespace tilewright::fourier {
namespace {

class ShortLine final : public Transform {
 public:
  ShortLine(Planner& planner, const Problem& problem, Index p)
      : machine_(planner.machine),
        p_(p),
        q_(problem.length / p),
        inverse_(problem.sign > 0),
        from_memory_(problem.very_far()),
        columns_(planner.passes(q_, problem.sign)),
        rows_(planner.passes(p_, problem.sign, problem.scale, q_ * machine_.pair)),
        head_(planner.head(problem, q_)),
        rows_panel_((p_ | 1) * machine_.point),
        rows_line_(round_up(ceil_div(q_, machine_.lanes) * rows_panel_, kCacheLineBytes)),
        grain_(greater(1, lesser(problem.count, cpu_info().l1_bytes / 5 / rows_line_))),
        grid_(machine_, planner.memory, p_, q_, problem.sign,
              TwiddleGrid::storage_for(machine_, p_, q_)),
        group_(grain_ > 1 ? 1 : panels_in_group(machine_, row_problem(), rows_.work_bytes())),
        work_bytes_(greater(2 * grain_ * columns_.work_bytes() + grid_.scratch_bytes(),
                            grain_ * group_ * rows_.work_bytes())) {}

  void run(Lines in, Lines out, Index count, Team team) const override {
    std::byte* rows = team.scratch;
    const Team workers = team.after(grain_ * rows_line_, threaded());
    for (Index line = 0; line < count; line += grain_) {
      const Index lines = lesser(grain_, count - line);
      first_stage(in.from(line), lines, rows, out.from(line).data, workers);
      second_stage(rows, out.from(line), lines, in.from(line + lines).data, workers);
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
  Problem row_problem() const {
    return {.count = q_, .out = Access::across, .out_step = q_ * machine_.pair};
  }

  /// The stages visit memory in strides, which the CPU does not prefetch. So each fetches what the
  /// next one needs: with some of its columns, as large a part of that line.
  Runs part_of(const std::byte* line, Range columns, Index length) const {
    if (!from_memory_ || head_ != nullptr) return {};
    const Index point = machine_.point;
    return {line + columns.begin * length * machine_.pair,
            length * columns.size() * machine_.pair / point, point, point};
  }

  void first_stage(const Lines& in, Index lines, std::byte* rows, const std::byte* target,
                   const Team& team) const {
    const Index point = machine_.point, step = p_ * machine_.pair;
    if (head_ != nullptr) {
      return head_({in.from(0), lines, p_, rows, rows_panel_, rows_line_,
                    grid_.of_panel(0, nullptr).points, inverse_ ? q_ * step : 0,
                    inverse_ ? -step : step, from_memory_ ? lines * in.pitch : 0});
    }
    const auto run_panel = [&](Index /*panel*/, Range columns, std::byte* work) {
      const Index column = columns.begin, panel_bytes = columns_.work_bytes();
      std::byte* panels = work + lines * panel_bytes;
      columns_.run({in.data + column * machine_.pair, step, in.pitch, true},
                   {panels, point, panel_bytes, false}, lines, work, part_of(target, columns, q_));
      const Twiddles twiddles = grid_.of_panel(column, panels + lines * panel_bytes);
      for (Index line = 0; line < lines; ++line) {
        machine_.panels->turn({panels + line * panel_bytes,
                               rows + line * rows_line_ + column * point, q_, rows_panel_,
                               twiddles});
      }
    };
    share_panels(p_, machine_.lanes, 1, team, work_bytes_, run_panel);
  }

  void second_stage(std::byte* rows, const Lines& out, Index lines, const std::byte* next_source,
                    const Team& team) const {
    const Index point = machine_.point;
    const auto run_group = [&](Index panel, Range columns, std::byte* work) {
      // The passes take either several lines or several panels.
      const bool of_lines = group_ == 1;
      rows_.run({rows + panel * rows_panel_, point, of_lines ? rows_line_ : rows_panel_, false},
                {out.data + columns.begin * machine_.pair, q_ * machine_.pair,
                 of_lines ? out.pitch : point, true},
                of_lines ? lines : columns.size() / machine_.lanes, work,
                part_of(next_source, columns, p_));
    };
    share_panels(q_, machine_.lanes, group_, team, work_bytes_, run_group);
  }

  Machine machine_;
  Index p_, q_;
  bool inverse_, from_memory_;
  Passes columns_, rows_;
  HeadKernel head_;
  Index rows_panel_, rows_line_, grain_;
  TwiddleGrid grid_;
  Index group_, work_bytes_;
};

}  // namespace

TransformPointer make_short_line(Planner& planner, const Problem& problem, Index p) {
  return std::make_unique<ShortLine>(planner, problem, p);
}

}  // namespace tilewright::fourier
