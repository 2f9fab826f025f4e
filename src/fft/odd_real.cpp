// The four-step algorithm for a contiguous real line of odd length P·Q.
//
// Its columns are real, so two go through each lane as the parts of one complex column. Only the
// first Q/2 + 1 values of their spectra go on to the second stage, whose results are either in the
// lower half of the line's spectrum or the conjugates of what is missing there. A transform to real
// values takes the same steps backwards.
#include "fft/panel_fft.hpp"

namespace tilewright::fourier {
namespace {

class OddReal final : public Transform {
 public:
  OddReal(Planner& planner, const Problem& problem, Index p)
      : machine_(planner.machine),
        to_real_(problem.form == Form::to_real),
        p_(p),
        q_(problem.length / p),
        half_(q_ / 2 + 1),
        columns_(planner, q_, q_, q_, problem.sign, 1),
        rows_(planner, p_, p_, p_, problem.sign, problem.scale / (to_real_ ? 1 : 2)),
        grid_(machine_, planner.memory, p_, half_, to_real_ ? -problem.sign : problem.sign,
              TwiddleGrid::storage_for(machine_, p_, half_), problem.length),
        rows_panel_(rows_.panel_bytes() | kCacheLineBytes),
        rows_bytes_(ceil_div(half_, machine_.lanes) * rows_panel_),
        // The two half spectra use the work area of the columns.
        work_bytes_(
            greater(columns_.work_bytes(), round_up(2 * half_ * machine_.point, kCacheLineBytes))),
        worker_bytes_(greater(columns_.panel_bytes() + work_bytes_ + grid_.scratch_bytes(),
                              rows_.work_bytes())) {}

  void run(Lines in, Lines out, Index count, Team team) const override {
    const Team workers = team.after(rows_bytes_, threaded());
    for (Index line = 0; line < count; ++line) {
      std::byte *source = in.from(line).data, *target = out.from(line).data;
      if (to_real_) {
        each_row_panel(source, team.scratch, workers);
        each_column_panel(target, team.scratch, workers);
      } else {
        each_column_panel(source, team.scratch, workers);
        each_row_panel(target, team.scratch, workers);
        machine_.write(target + machine_.scalar, 0);
      }
    }
  }

  Index scratch_bytes(int workers) const override {
    return rows_bytes_ + shared_bytes(threaded() ? workers : 1, worker_bytes_);
  }
  bool threaded() const override { return rows_bytes_ >= kMinThreadedBytes; }
  std::string describe() const override {
    return concat("real four-step, P = ", p_, ", Q = ", q_, " [", columns_.describe(), "] [",
                  rows_.describe(), "]");
  }

 private:
  void each_column_panel(std::byte* signal, std::byte* rows, Team team) const {
    const Index lanes = machine_.lanes, scalar = machine_.scalar;
    share_panels(p_, 2 * lanes, 1, team, worker_bytes_, [&](Index index, Range, std::byte* panel) {
      const Index first[2] = {lesser(2 * index * lanes, p_ - lanes),
                              lesser((2 * index + 1) * lanes, p_ - lanes)};
      std::byte* work = panel + columns_.panel_bytes();
      Transfer reals =
          machine_.transfer({signal + first[0] * scalar, p_ * scalar, scalar}, lanes, q_, panel);
      reals.imaginary = (first[1] - first[0]) * scalar;
      const auto turn_both = [&](void (*kernel)(const Turn&)) {
        for (const Index part : {0, 1}) {
          kernel({work + part * half_ * machine_.point, rows + first[part] * machine_.point, half_,
                  rows_panel_, grid_.of_panel(first[part], work + work_bytes_)});
        }
      };
      const PanelKernels& kernels = *machine_.panels;
      if (to_real_) {
        turn_both(kernels.turn_back);
        kernels.join(work, q_, panel);
        columns_.run(panel, 0, 1, work);
        kernels.scatter(reals);
      } else {
        kernels.gather(reals);
        columns_.run(panel, 0, 1, work);
        kernels.separate(panel, q_, work);
        turn_both(kernels.turn);
      }
    });
  }

  void each_row_panel(std::byte* spectrum, std::byte* rows, Team team) const {
    share_panels(half_, machine_.lanes, 1, team, worker_bytes_,
                 [&](Index index, Range columns, std::byte* work) {
                   const Fold fold{rows + index * rows_panel_, spectrum, p_, q_, columns.begin};
                   if (to_real_) {
                     machine_.panels->unfold(fold);
                     // The constant term's imaginary part counts for nothing, even if it is NaN.
                     if (columns.begin == 0) machine_.write(fold.panel + machine_.point / 2, 0);
                   }
                   rows_.run(fold.panel, 0, 1, work);
                   if (!to_real_) machine_.panels->fold(fold);
                 });
  }

  Machine machine_;
  bool to_real_;
  Index p_, q_, half_;
  PanelFft columns_, rows_;
  TwiddleGrid grid_;
  Index rows_panel_, rows_bytes_, work_bytes_, worker_bytes_;
};

}  // namespace

TransformPointer make_odd_real(Planner& planner, const Problem& problem, Index p) {
  return std::make_unique<OddReal>(planner, problem, p);
}

}  // namespace tilewright::fourier
