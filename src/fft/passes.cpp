#include "fft/passes.hpp"

namespace tilewright::fourier {
namespace {

Buffer odd_radix_roots(const Machine& machine, TableMemory& memory, Index radix) {
  const Index half = radix / 2;
  Buffer table = memory.allocate(round_up(half, 2) * half, machine.pair);
  const Roots roots(radix, 1);
  Index entry = 0;
  for (Index k = 1; k <= half; k += 2) {
    for (Index j = 1, power = k; j <= half; ++j, power += k) {
      if (power >= radix) power -= radix;
      machine.write_pair(table.data(), entry++, roots(power));
      machine.write_pair(table.data(), entry++, roots(power + j - (power + j < radix ? 0 : radix)));
    }
  }
  return table;
}

}  // namespace

Passes::Passes(const Machine& machine, TableMemory& memory, const std::vector<int>& radices,
               int sign, double scale)
    : point_(machine.point), pair_(machine.pair), inverse_(sign > 0), scale_(scale) {
  const auto add_stage = [&](Index radix) {
    const RadixKernels* kernels = machine.passes->radix;
    const bool unrolled = radix <= kMaxUnrolledRadix && kernels[radix].first != nullptr;
    stages_.push_back({radix, length_, unrolled ? kernels + radix : kernels, {}, {}});
    if (!unrolled) stages_.back().roots = odd_radix_roots(machine, memory, radix);
    length_ *= radix;
  };
  for (const int radix : radices) add_stage(radix);
  while (stages_.size() < 2) add_stage(1);  // A pass of radix 1 is a copy.

  // Legs that are a multiple of the cache's period apart would evict each other.
  sub_transform_bytes_ = stages_.back().span * point_;
  if (sub_transform_bytes_ % 1024 == 0) sub_transform_bytes_ += point_;
  work_bytes_ = round_up(stages_.back().radix * sub_transform_bytes_, kCacheLineBytes);

  fill_order(stages_[0], memory);
  const Roots roots(length_, sign);
  for (std::size_t index = 1; index < stages_.size(); ++index) {
    Stage& stage = stages_[index];
    stage.table = memory.allocate(stage.span * (stage.radix - 1), pair_);
    if (&stage != &stages_.back()) middle_butterflies_ += length_ / stage.radix;
    const double weight = &stage == &stages_.back() ? scale : 1;
    const Index unit = length_ / (stage.span * stage.radix);
    for (Index k = 0, entry = 0; k < stage.span; ++k) {
      for (Index leg = 1; leg < stage.radix; ++leg) {
        const Index source = inverse_ ? stage.radix - leg : leg;
        machine.write_pair(stage.table.data(), entry++, roots(unit * k * source) * weight);
      }
    }
  }
}

void Passes::fill_order(Stage& first, TableMemory& memory) const {
  first.table = memory.allocate(length_ / first.radix, sizeof(Index));
  auto* order = first.table.data<Index>();
  order[0] = 0;
  Index known = 1;
  for (const Stage* stage = &stages_.back(); stage != &first; --stage) {
    const Index step = stage == &stages_.back() ? sub_transform_bytes_ : stage->span * point_;
    for (Index j = known; j < known * stage->radix; ++j) order[j] = order[j - known] + step;
    known *= stage->radix;
  }
}

std::string Passes::describe() const {
  std::string text = concat("radix ", stages_[0].radix);
  for (std::size_t index = 1; index < stages_.size(); ++index) {
    if (stages_[index].radix > 1) text += concat("*", stages_[index].radix);
  }
  return text;
}

Pass Passes::pass_of(const Stage& stage, const std::byte* in, Index in_leg, std::byte* out,
                     Index out_leg) const {
  return {.in = in,
          .out = out,
          .in_wrap = inverse_ ? stage.radix * in_leg : 0,
          .in_leg = inverse_ ? -in_leg : in_leg,
          .out_leg = out_leg,
          .outer = {},
          .inner = {},
          .table = stage.table.data(),
          .radix = stage.radix,
          .roots = stage.roots.data(),
          .scale = 1};
}

namespace {

/// Neighbouring panels of the caller's memory share pages and prefetches, so they go innermost.
void set_sweeps(Pass& pass, const Sweep& butterflies, const Sweep& panels, bool panels_inside) {
  pass.outer = panels_inside ? butterflies : panels;
  pass.inner = panels_inside ? panels : butterflies;
}

/// Has each butterfly prefetch `each` of the runs from `first` on, and returns how many that makes.
Index add_prefetches(Pass& pass, const Runs& later, Index first, Index each) {
  pass.ahead = {later.data + first * later.step, each, later.step, later.bytes};
  pass.inner.ahead = each * later.step;
  pass.outer.ahead = pass.inner.count * pass.inner.ahead;
  return pass.outer.count * pass.inner.count * each;
}

}  // namespace

void Passes::middle_passes(std::byte* work, const Runs& later, Index runs_each,
                           Index& fetched) const {
  const Stage& last = stages_.back();
  // With one middle pass, a single call covers all the sub-transforms.
  const bool one_call = stages_.size() == 3;
  for (Index part = 0; part < (one_call ? 1 : last.radix); ++part) {
    std::byte* data = work + part * sub_transform_bytes_;
    for (const Stage* stage = &stages_[1]; stage != &last; ++stage) {
      const Index leg = stage->span * point_;
      const Index group = one_call ? sub_transform_bytes_ : stage->radix * leg;
      Pass pass = pass_of(*stage, data, leg, data, leg);
      pass.outer = {one_call ? last.radix : last.span / stage[1].span, group, group, 0};
      pass.inner = {stage->span, point_, point_, (stage->radix - 1) * pair_};
      if (fetched < later.count) fetched += add_prefetches(pass, later, fetched, runs_each);
      stage->kernels->twiddled(pass);
    }
  }
}

void Passes::start(const Port& in, Index count, std::byte* work, const Runs& later) const {
  const Stage& first = stages_[0];
  const Index butterflies = first.table.bytes() / sizeof(Index);
  Pass pass = pass_of(first, in.data, butterflies * in.step, work, point_);
  set_sweeps(pass, {butterflies, in.step, 0, sizeof(Index)}, {count, in.next, work_bytes_, 0},
             count > 1 && in.next == point_);
  (in.pairs ? first.kernels->first_from_pairs : first.kernels->first)(pass);
  if (stages_.size() == 2) return;
  const Index runs_each = later.count > 0 ? ceil_div(later.count, count * middle_butterflies_) : 0;
  Index fetched = 0;
  for (Index panel = 0; panel < count; ++panel) {
    middle_passes(work + panel * work_bytes_, later, runs_each, fetched);
  }
}

Pass Passes::last_pass(std::byte* work, const Port& out, Index count, const Runs& later) const {
  const Stage& last = stages_.back();
  Pass pass = pass_of(last, work, sub_transform_bytes_, out.data, last.span * out.step);
  pass.scale = scale_;
  set_sweeps(pass, {last.span, point_, out.step, (last.radix - 1) * pair_},
             {count, work_bytes_, out.next, 0}, count > 1 && out.next == point_);
  if (later.count > 0) add_prefetches(pass, later, 0, ceil_div(later.count, count * last.span));
  return pass;
}

void Passes::finish(std::byte* work, const Port& out, Index count, const Runs& later) const {
  const RadixKernels& kernels = *stages_.back().kernels;
  (out.pairs ? kernels.twiddled_to_pairs : kernels.twiddled)(last_pass(work, out, count, later));
}

Runs Passes::finish_in_place(std::byte* work, const Runs& later) const {
  const Stage& last = stages_.back();
  Pass pass = last_pass(work, {work, point_, 0, false}, 1, later);
  pass.out_leg = sub_transform_bytes_;
  last.kernels->twiddled(pass);
  if (sub_transform_bytes_ == last.span * point_) return {work, 1, 0, length_ * point_};
  return {work, last.radix, sub_transform_bytes_, last.span * point_};
}

void Passes::run(const Port& in, const Port& out, Index count, std::byte* work,
                 const Runs& later) const {
  const Stage& first = stages_[0];
  if (first.radix == length_ && scale_ == 1) {
    const PassKernel only =
        !out.pairs ? (in.pairs ? first.kernels->first_from_pairs : first.kernels->first)
        : in.pairs ? first.kernels->only_on_pairs
                   : first.kernels->only_to_pairs;
    if (only != nullptr) {
      Pass pass = pass_of(first, in.data, in.step, out.data, out.step);
      set_sweeps(pass, {1, 0, 0, 0}, {count, in.next, out.next, 0}, true);
      return only(pass);
    }
  }
  start(in, count, work, later);
  static constexpr Runs kNothing;
  finish(work, out, count, stages_.size() == 2 ? later : kNothing);
}

}  // namespace tilewright::fourier
