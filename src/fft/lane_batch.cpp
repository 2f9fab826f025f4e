#include "fft/lane_batch.hpp"

#include <algorithm>
#include <bit>

namespace tilewright::fourier {
namespace {

PanelFft panel_fft_for(Planner& planner, const Problem& problem, bool halved) {
  const Index half = problem.length / 2;
  if (halved) return {planner, half, half, half, problem.sign, problem.scale};
  const double scale = problem.scale * (problem.form == Form::to_real ? 2 : 1);
  return {planner, problem.length, problem.inputs(), problem.outputs(), problem.sign, scale};
}

}  // namespace

// Empirical: memory delivers columns far faster in runs of many cache lines, even if the panels
// then outgrow L2. A group still stays a small part of the batch, for threads to share.
Index panels_in_group(const Machine& machine, const Problem& problem, Index panel_bytes) {
  constexpr Index kShortestRun = 256, kLongestRun = 1024, kGroupsWanted = 32;
  Index panels = cpu_info().l1_bytes / 4 / panel_bytes;
  if (problem.far && (problem.in == Access::across || problem.out == Access::across)) {
    const Index run =
        std::clamp(problem.count * machine.pair / kGroupsWanted, kShortestRun, kLongestRun);
    panels = lesser(run / machine.point, 5 * cpu_info().l2_bytes / panel_bytes);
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
      fft_(panel_fft_for(planner, problem, halved_)) {
  if (halved_) {
    untangle_.emplace(machine_, planner.memory, problem.length, problem.length / 4, problem.sign,
                      problem.form == Form::to_real);
  }
  // An odd number of cache lines puts the same point of each slot in another set of the cache.
  slot_bytes_ = round_up(fft_.panel_bytes() + machine_.point, kCacheLineBytes) | kCacheLineBytes;
  if (fft_.direct() != nullptr) slot_bytes_ = greater(slot_bytes_, fft_.work_bytes());
  spare_bytes_ = greater(fft_.work_bytes(), slot_bytes_);

  group_ = panels_in_group(machine_, problem, slot_bytes_);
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

void LaneBatch::prepare(std::byte* panel) const {
  if (problem_.form != Form::to_real) return;
  if (!untangle_) return halve_constant_term(machine_, panel, machine_.lanes);
  machine_.panels->untangle_panel(untangle_->job(panel, panel, {1, problem_.length / 4 + 1}));
}

void LaneBatch::conclude(std::byte* panel) const {
  if (problem_.form != Form::from_real || !untangle_) return;
  machine_.panels->untangle_panel(untangle_->job(panel, panel, {1, problem_.length / 4 + 1}));
}

void LaneBatch::run_twiddled(Lines in, Lines out, Index count, std::byte* scratch,
                             const TwiddleGrid* grid, Index first_column) const {
  const Index lanes = machine_.lanes;
  std::byte* spare = scratch + group_ * slot_bytes_;
  const Passes* passes = fft_.direct();
  for (Index line = 0, lines = 0; line < count; line += lines) {
    // A last panel that is not full goes by itself, so that the others can be ports.
    lines = lesser(count - line, group_ * lanes);
    if (lines > lanes) lines = round_down(lines, lanes);
    const Index panels = ceil_div(lines, lanes);
    const Transfer source = transfer(in.from(line), lines, true, scratch);
    const Transfer target = transfer(out.from(line), lines, false, scratch);
    const bool from_port = is_port(source);
    if (from_port && grid == nullptr && is_port(target)) {
      passes->run(port(source), port(target), panels, scratch);
      continue;
    }
    from_port ? passes->start(port(source), panels, scratch) : machine_.panels->gather(source);
    const bool scatter_each = from_port || grid != nullptr;
    for (Index index = 0; index < panels; ++index) {
      std::byte* panel = from_port ? spare : scratch + index * slot_bytes_;
      if (from_port) {
        passes->finish(scratch + index * passes->work_bytes(), {panel, machine_.point, 0, false},
                       1);
      } else {
        prepare(panel);
        fft_.run(panel, spare);
        conclude(panel);
      }
      if (!scatter_each) continue;
      Transfer one = transfer(out.from(line + index * lanes), lesser(lines, lanes), false, panel);
      if (grid != nullptr) {
        one.twiddles = grid->fine();
        one.coarse = grid->coarse(first_column + line + index * lanes, spare + spare_bytes_);
      }
      machine_.panels->scatter(one);
    }
    if (!scatter_each) machine_.panels->scatter(target);
  }
}

}  // namespace tilewright::fourier
