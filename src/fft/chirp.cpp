// Bluestein's algorithm for a line with a large prime factor, vectorised within the line.
//
// The convolution of length P·Q is a four-step transform there and back. It never needs its
// spectrum in order, so the second stage, the product and the stage that undoes it happen to one
// panel at a time, and the data crosses memory three times, not five.
#include <cstring>

#include "fft/lane_batch.hpp"

namespace tilewright::fourier {
namespace {

class Chirp final : public Transform {
 public:
  Chirp(Planner& planner, const Problem& problem, Index p, Index q)
      : machine_(planner.machine),
        problem_(problem),
        p_(p),
        q_(q),
        columns_(planner.passes(q, -1)),
        columns_back_(planner.passes(q, 1)),
        rows_(planner.passes(p, -1)),
        rows_back_(planner.passes(p, 1)),
        grid_(machine_, planner.memory, p, q, -1, TwiddleGrid::storage_for(machine_, p, q)),
        chirp_rows_(ceil_div(problem.length, p)),
        rows_panel_((p | 1) * machine_.point),
        rows_bytes_(round_up(q / machine_.lanes * rows_panel_, kCacheLineBytes)),
        slot_bytes_(round_up((q | 1) * machine_.point, kCacheLineBytes)),
        group_(panels_in_group(
            machine_, {.count = p, .in = Access::across, .footprint = 2 * p * q * machine_.pair},
            slot_bytes_)),
        work_bytes_(greater(columns_.work_bytes(), rows_.work_bytes())),
        worker_bytes_(work_bytes_ + grid_.scratch_bytes() + group_ * slot_bytes_),
        chirp_(planner.memory.allocate(chirp_rows_ * p, machine_.pair)),
        filter_(planner.memory.allocate(p * q, machine_.pair)) {
    prepare_tables();
  }

  void run(Lines in, Lines out, Index count, Team team) const override {
    const Form form = problem_.form;
    for (Index line = 0; line < count; ++line) {
      const Signal source{in.from(line).data, in.step, problem_.inputs(), form == Form::from_real};
      const Signal target{out.from(line).data, out.step, problem_.outputs(), form == Form::to_real};
      columns_forward(source, true, team);
      each_row_panel(team, [&](std::byte* panel, std::byte* filter, std::byte* work) {
        rows_.run_in_place(panel, work);
        machine_.panels->multiply(panel, filter, p_);
        rows_back_.run_in_place(panel, work);
      });
      columns_back(target, team);
    }
  }

  Index scratch_bytes(int workers) const override {
    return rows_bytes_ + shared_bytes(workers, worker_bytes_);
  }
  bool threaded() const override { return true; }
  std::string describe() const override {
    return concat("Bluestein ", p_ * q_, ", P = ", p_, ", Q = ", q_, " [", columns_.describe(),
                  "] [", rows_.describe(), "]");
  }

 private:
  /// A line that is read as rows of P elements, of which the last may be short.
  struct Signal {
    std::byte* data;
    Index step, length;
    bool real;
  };

  /// Copies between some columns of a signal and panels.
  void copy(void (*kernel)(const Transfer&), const Signal& signal, Range columns, std::byte* panels,
            Index panel_bytes) const {
    const Index whole_rows = signal.length / p_;
    Transfer job = machine_.transfer(
        {signal.data + columns.begin * signal.step, p_ * signal.step, signal.step}, columns.size(),
        whole_rows, panels, panel_bytes);
    job.real = signal.real;
    kernel(job);
    job.count = lesser(columns.end, signal.length % p_) - columns.begin;
    job.length = 1;
    job.lines.data += whole_rows * job.lines.step;
    job.panels += whole_rows * machine_.point;
    if (job.count > 0) kernel(job);
  }

  std::byte* chirp_panel(Index column) const {
    return chirp_.data() + column * chirp_rows_ * machine_.pair;
  }

  Turn turn_of(std::byte* panel, Index column, std::byte* rows, std::byte* work) const {
    return {.columns = panel,
            .rows = rows + column * machine_.point,
            .length = q_,
            .rows_panel = rows_panel_,
            .twiddles = grid_.of_panel(column, work + work_bytes_)};
  }

  /// Calls `body(columns, slots, work)` for each group of panels of columns.
  template <class Body>
  void each_column_group(Team team, const Body& body) const {
    const Index width = group_ * machine_.lanes;
    const Team workers = team.after(rows_bytes_);
    share(p_, width, workers, worker_bytes_, [&](Range part, std::byte* work) {
      for (Index column = part.begin; column < part.end; column += width) {
        body(Range{column, lesser(column + width, part.end)},
             work + work_bytes_ + grid_.scratch_bytes(), work);
      }
    });
  }

  /// Calls `body(panel, filter, work)` for each panel of rows.
  template <class Body>
  void each_row_panel(Team team, const Body& body) const {
    const Team workers = team.after(rows_bytes_);
    share(q_ / machine_.lanes, 1, workers, worker_bytes_, [&](Range part, std::byte* work) {
      for (Index index = part.begin; index < part.end; ++index) {
        body(team.scratch + index * rows_panel_, filter_.data() + index * p_ * machine_.point,
             work);
      }
    });
  }

  void columns_forward(const Signal& signal, bool chirped, Team team) const {
    const Index whole_rows = signal.length / p_, point = machine_.point;
    each_column_group(team, [&](Range columns, std::byte* panel, std::byte* work) {
      const auto clear_from = [&](std::byte* slot, Index row, Index end) {
        std::memset(slot + row * point, 0, (end - row) * point);
      };
      const Index used_rows = ceil_div(signal.length, p_);
      for (Index index = 0; index * machine_.lanes < columns.size(); ++index) {
        clear_from(panel + index * slot_bytes_, whole_rows, used_rows);
      }
      copy(machine_.panels->gather, signal, columns, panel, slot_bytes_);
      for (Index column = columns.begin; column < columns.end; column += machine_.lanes) {
        if (chirped) {
          if (column == 0 && problem_.form == Form::to_real)
            halve_constant_term(machine_, panel, 1);
          machine_.panels->multiply(panel, chirp_panel(column), used_rows);
        }
        clear_from(panel, used_rows, q_);
        columns_.run_in_place(panel, work);
        machine_.panels->turn(turn_of(panel, column, team.scratch, work));
        panel += slot_bytes_;
      }
    });
  }

  void columns_back(const Signal& signal, Team team) const {
    each_column_group(team, [&](Range columns, std::byte* slots, std::byte* work) {
      std::byte* panel = slots;
      for (Index column = columns.begin; column < columns.end; column += machine_.lanes) {
        machine_.panels->turn_back(turn_of(panel, column, team.scratch, work));
        columns_back_.run_in_place(panel, work);
        machine_.panels->multiply(panel, chirp_panel(column), ceil_div(signal.length, p_));
        panel += slot_bytes_;
      }
      copy(machine_.panels->scatter, signal, columns, slots, slot_bytes_);
    });
  }

  void prepare_tables() {
    const Index padded = p_ * q_, length = problem_.length, pair = machine_.pair;
    const int workers = workers_for(static_cast<double>(padded));
    const Scratch scratch(kOperation, scratch_bytes(workers));
    const Team team{scratch.data(), workers};

    std::byte* chirp = team.scratch;
    write_chirp(machine_, length, problem_.sign, chirp);
    std::memset(chirp + length * pair, 0, (chirp_rows_ * p_ - length) * pair);
    const Index width = group_ * machine_.lanes;
    for (Index column = 0; column < p_; column += width) {
      copy(machine_.panels->gather, {chirp, pair, chirp_rows_ * p_, false},
           {column, lesser(column + width, p_)}, chirp_panel(column), chirp_rows_ * machine_.point);
    }

    const double scale = problem_.scale * (problem_.form == Form::to_real ? 2 : 1) / padded;
    write_chirp_filter(machine_, chirp, problem_.inputs(), problem_.outputs(), padded, scale,
                       filter_.data());
    columns_forward({filter_.data(), pair, padded, false}, false, team);
    each_row_panel(team, [&](std::byte* panel, std::byte* filter, std::byte* work) {
      rows_.run({panel, machine_.point, 0, false}, {filter, machine_.point, 0, false}, 1, work);
    });
  }

  Machine machine_;
  Problem problem_;
  Index p_, q_;
  Passes columns_, columns_back_, rows_, rows_back_;
  TwiddleGrid grid_;
  Index chirp_rows_, rows_panel_, rows_bytes_, slot_bytes_, group_, work_bytes_, worker_bytes_;
  Buffer chirp_, filter_;  ///< As panels of columns, and of rows.
};

}  // namespace

TransformPointer make_chirp(Planner& planner, const Problem& problem, Index p, Index q) {
  return std::make_unique<Chirp>(planner, problem, p, q);
}

}  // namespace tilewright::fourier
