#include "fft/lane_batch.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace tilewright::fourier {
namespace {

PanelFft panel_fft_for(Planner& planner, const Problem& problem, bool halved) {
  const Index half = problem.length / 2;
  if (halved) return {planner, half, half, half, problem.sign, problem.scale};
  const double scale = problem.scale * (problem.form == Form::to_real ? 2 : 1);
  const bool to_port = problem.out == Access::across && problem.form == Form::complex;
  const Index step = to_port ? problem.out_step : 0;
  return {planner, problem.length, problem.inputs(), problem.outputs(), problem.sign, scale, step};
}

}  // namespace

// Empirical: memory delivers columns far faster in runs of many cache lines, even if the panels
// then outgrow L2. A group still stays a small part of the batch, for threads to share.
Index panels_in_group(const Machine& machine, const Problem& problem, Index panel_bytes) {
  constexpr Index kLongestRun = 2048, kGroupsWanted = 4;
  Index panels = cpu_info().l1_bytes / 4 / panel_bytes;
  if (problem.in == Access::across || problem.out == Access::across) {
    Index run = 0;
    if (problem.out == Access::across) {
      run = lesser(kLeastRunBytes, std::gcd(problem.out_step, kCacheWayBytes) / 4);
    }
    if (problem.far()) {
      const Index in_l2 = cpu_info().l2_bytes / 4 / panel_bytes * machine.point;
      run = std::clamp(in_l2, kLeastRunBytes, kLongestRun);
    }
    run = lesser(run, greater(problem.count * machine.pair / kGroupsWanted, kLeastRunBytes / 2));
    panels = greater(panels, lesser(run / machine.point, 5 * cpu_info().l2_bytes / panel_bytes));
  }
  panels = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(panels)));
  return std::clamp<Index>(panels, 1, ceil_div(problem.count, machine.lanes));
}

void halve_constant_term(const Machine& machine, std::byte* point, Index lanes) {
  for (Index lane = 0; lane < lanes; ++lane) {
    machine.write_lane(point, 0, lane, {machine.read(point + lane * machine.scalar) / 2, 0});
  }
}

LaneBatch::LaneBatch(Planner& planner, const Problem& problem)
    : machine_(planner.machine),
      problem_(problem),
      halved_(problem.form != Form::complex && problem.length % 2 == 0),
      prefetches_lines_(problem.in == Access::along && problem.very_far()),
      prefetches_columns_(problem.in_memory()),
      streamed_(problem.footprint > cpu_info().l3_bytes),
      fft_(panel_fft_for(planner, problem, halved_)) {
  if (halved_) {
    untangle_.emplace(machine_, planner.memory, problem.length, problem.length / 4, problem.sign,
                      problem.form == Form::to_real);
  }
  // An odd number of cache lines puts the same point of each slot in another set of the cache.
  slot_bytes_ = round_up(fft_.panel_bytes() + machine_.point, kCacheLineBytes) | kCacheLineBytes;
  if (fft_.direct() != nullptr) slot_bytes_ = greater(slot_bytes_, fft_.work_bytes());
  group_ = panels_in_group(machine_, problem, slot_bytes_);
  together_ = std::clamp<Index>(cpu_info().l1_bytes / 4 / slot_bytes_, 1, group_);
  spare_bytes_ = together_ * greater(fft_.work_bytes(), slot_bytes_);
}

std::string LaneBatch::describe() const {
  return concat("across lanes, ", halved_ ? "half length, " : "", fft_.describe());
}

Transfer LaneBatch::transfer(Lines lines, Index count, bool is_input, std::byte* panels) const {
  Transfer job = machine_.transfer(lines, count, is_input ? problem_.inputs() : problem_.outputs(),
                                   panels, slot_bytes_);
  const bool real = problem_.form == (is_input ? Form::from_real : Form::to_real);
  if (real && halved_) {
    job.length /= 2;
    job.imaginary = lines.step;
    job.lines.step *= 2;
  }
  job.real = real && !halved_;
  if (is_input && prefetches_lines_) job.ahead = grain() * lines.pitch;
  return job;
}

bool LaneBatch::is_port(const Transfer& transfer) const {
  return problem_.form == Form::complex && fft_.direct() != nullptr &&
         transfer.lines.pitch == machine_.pair && transfer.count % machine_.lanes == 0;
}

Port LaneBatch::port(const Transfer& transfer) const {
  const Lines& lines = transfer.lines;
  return {lines.data, lines.step, machine_.point, true};
}

void LaneBatch::transform_slots(std::byte* slots, Index panels) const {
  std::byte* spare = slots + group_ * slot_bytes_;
  const auto untangle = [&](Index first, Index count) {
    Untangle job = untangle_->job(nullptr, nullptr, {1, problem_.length / 4 + 1});
    for (Index index = first; index < first + count; ++index) {
      job.in = job.out = slots + index * slot_bytes_;
      machine_.panels->untangle_panel(job);
    }
  };
  for (Index first = 0; first < panels; first += together_) {
    const Index count = lesser(together_, panels - first);
    if (problem_.form == Form::to_real && halved_) untangle(first, count);
    for (Index index = first; problem_.form == Form::to_real && !halved_ && index < first + count;
         ++index) {
      halve_constant_term(machine_, slots + index * slot_bytes_, machine_.lanes);
    }
    fft_.run(slots + first * slot_bytes_, slot_bytes_, count, spare);
    if (problem_.form == Form::from_real && halved_) untangle(first, count);
  }
}

void LaneBatch::scatter_panel(Runs points, Transfer target) const {
  target.length = points.bytes / machine_.point;
  target.streamed = streamed_;
  for (Index run = 0; run < points.count; ++run) {
    target.panels = const_cast<std::byte*>(points.data) + run * points.step;
    machine_.panels->scatter(target);
    target.lines.data += target.length * target.lines.step;
    target.first_twiddle += target.length;
  }
}

void LaneBatch::run_twiddled(Lines in, Lines out, Index count, std::byte* scratch,
                             const TwiddleGrid* grid, Index first_column) const {
  const Index lanes = machine_.lanes, point = machine_.point, length = problem_.length;
  const Passes* passes = fft_.direct();
  const auto panel_target = [&](Index line) {
    Transfer target = transfer(out.from(line), lesser(count - line, lanes), false, nullptr);
    if (grid != nullptr) {
      target.twiddles = grid->of_panel(first_column + line, scratch + scratch_bytes(1)).points;
    }
    return target;
  };
  for (Index line = 0, lines = 0; line < count; line += lines) {
    // A last panel that is not full goes by itself, so that the others can be ports.
    lines = lesser(count - line, group_ * lanes);
    if (lines > lanes) lines = round_down(lines, lanes);
    const Index panels = ceil_div(lines, lanes);
    const Transfer source = transfer(in.from(line), lines, true, scratch);
    const Transfer target = transfer(out.from(line), lines, false, scratch);
    if (!is_port(source)) {
      machine_.panels->gather(source);
      transform_slots(scratch, panels);
      if (grid == nullptr) machine_.panels->scatter(target);
      for (Index index = 0; grid != nullptr && index < panels; ++index) {
        scatter_panel({scratch + index * slot_bytes_, 1, 0, length * point},
                      panel_target(line + index * lanes));
      }
      continue;
    }
    Runs next_group;
    if (prefetches_columns_) {
      next_group = {in.from(line + lines).data + kCacheLineBytes - 1, length, in.step,
                    panels * point};
    }
    if (grid == nullptr && is_port(target)) {
      passes->run(port(source), port(target), panels, scratch, next_group);
      continue;
    }
    passes->start(port(source), panels, scratch, next_group);
    for (Index index = 0; index < panels; ++index) {
      const Transfer rows = panel_target(line + index * lanes);
      Runs rows_ahead;
      if (prefetches_columns_ && !streamed_ && out.pitch == length * machine_.pair) {
        rows_ahead = {rows.lines.data, length, point, point};
      }
      scatter_panel(passes->finish_in_place(scratch + index * passes->work_bytes(), rows_ahead),
                    rows);
    }
  }
}

}  // namespace tilewright::fourier
