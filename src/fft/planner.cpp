#include "fft/planner.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "fft/four_step.hpp"
#include "fft/lane_batch.hpp"
#include "fft/staged.hpp"

namespace tilewright::fourier {
namespace {

// Every figure here is empirical, in cycles for one point (a vector of complex numbers).
constexpr double kNever = std::numeric_limits<double>::infinity();
constexpr double kPassCycles[kMaxUnrolledRadix + 1] = {0,    0,    7,  10,   9,  11, 12,   15, 12,
                                                       16.5, 14.5, 21, 14.2, 24, 0,  16.5, 16};
constexpr double kUntwiddledSaving = 2.5;
constexpr double kMultiplyCycles = 6, kTurnCycles = 10, kHeadCycles = 7, kUntangleCycles = 8;
constexpr double kCallCycles = 40;

// Up to here a transform keeps a whole table of twiddles and a transposed copy of its line.
constexpr Index kMaxShortLine = 1 << 16;

double access_cycles(Access access, Index lanes) {
  return access == Access::across ? 1.5 : access == Access::along ? 6 : 2.5 * lanes;
}

std::vector<Index> divisors(Index value) {
  std::vector<Index> found{1};
  std::size_t fresh = 0;
  Index previous = 0;
  for (const Index prime : prime_factors(value)) {
    const std::size_t known = found.size();
    for (std::size_t i = prime == previous ? fresh : 0; i < known; ++i) {
      found.push_back(found[i] * prime);
    }
    fresh = known;
    previous = prime;
  }
  return found;
}

void consider(Choice& best, const Choice& other) {
  if (other.cycles < best.cycles) best = other;
}

}  // namespace

Index next_smooth(Index length) {
  Index best = 1;
  while (best < length) best *= 2;
  for (Index sevens = 1; sevens < best; sevens *= 7) {
    for (Index fives = sevens; fives < best; fives *= 5) {
      for (Index odd = fives; odd < best; odd *= 3) {
        Index candidate = odd;
        while (candidate < length) candidate *= 2;
        best = lesser(best, candidate);
      }
    }
  }
  return best;
}

double Planner::pass_cycles(int radix) const {
  if (radix <= kMaxUnrolledRadix && machine.passes->radix[radix].first != nullptr) {
    return kPassCycles[radix];
  }
  return radix % 2 == 1 && radix <= kMaxRadix ? 10 + 1.3 * radix : kNever;
}

Planner::Factoring Planner::factoring(Index length) {
  if (length == 1) return {0, 1};
  if (const auto known = factorings_.find(length); known != factorings_.end()) return known->second;
  // Some radix must hold the largest prime, so only those need trying.
  const Index prime = prime_factors(length).back();
  Factoring best{kNever, 0};
  for (Index radix = prime; radix <= greater(prime, kMaxUnrolledRadix); radix += prime) {
    if (radix > kMaxRadix || length % radix != 0) continue;
    const double cycles = pass_cycles(radix) + factoring(length / radix).cycles;
    if (cycles < best.cycles) best = {cycles, static_cast<int>(radix)};
  }
  return factorings_[length] = best;
}

Passes Planner::passes(Index length, int sign, double scale) {
  std::vector<int> radices;
  for (; length > 1; length /= radices.back()) radices.push_back(factoring(length).radix);
  // The first pass has no twiddles, which helps a large radix most. The very largest goes to the
  // middle if there is one: in the caller's memory its legs could outnumber the cache's ways.
  std::sort(radices.begin(), radices.end(), std::greater());
  if (radices.size() > 2) std::swap(radices[0], radices[1]);
  return {machine, memory, radices, sign, scale};
}

double Planner::passes_cycles(Index length) {
  const auto bytes = static_cast<double>(2 * length * machine.point);
  const auto beyond = [&](Index cache) { return std::max(0.0, std::log2(bytes / cache)); };
  const double slowdown =
      1 + 0.05 * beyond(cpu_info().l1_bytes) + 0.3 * beyond(cpu_info().l2_bytes);
  return length * (factoring(length).cycles - (length > 1 ? kUntwiddledSaving : 0)) * slowdown +
         kCallCycles;
}

PanelChoice Planner::choose_for_panel(Index length, Index inputs, Index outputs) {
  PanelChoice best{PanelChoice::passes, length, passes_cycles(length)};
  if (length <= kMaxUnrolledRadix) return best;
  const Index prime = prime_factors(length).back();
  if (prime <= kMaxUnrolledRadix) return best;
  const auto try_inner = [&](PanelChoice::Method method, Index inner) {
    const double cycles = 2 * passes_cycles(inner) + (inner + inputs + outputs) * kMultiplyCycles;
    if (cycles < best.cycles) best = {method, inner, cycles};
  };
  if (prime == length) try_inner(PanelChoice::rader, length - 1);
  // Lengths with more factors of 2 are a little longer, but often cheaper.
  for (Index unit = 2; unit <= length && unit <= 1024; unit *= 2) {
    try_inner(PanelChoice::bluestein, unit * next_smooth(ceil_div(inputs + outputs - 1, unit)));
  }
  return best;
}

double Planner::lanes_cycles(const Problem& problem) {
  const bool halved = problem.form != Form::complex && problem.length % 2 == 0;
  const Index length = halved ? problem.length / 2 : problem.length;
  const double transform =
      halved ? choose_for_panel(length, length, length).cycles
             : choose_for_panel(length, problem.inputs(), problem.outputs()).cycles;
  const double rest = access_cycles(problem.in, machine.lanes) +
                      access_cycles(problem.out, machine.lanes) + (halved ? kUntangleCycles : 0);
  return (transform + length * rest) * ceil_div(problem.count, machine.lanes) / problem.count;
}

double Planner::copy_cycles(const Problem& problem) const {
  return 3.0 * problem.length * ((problem.in != Access::along) + (problem.out != Access::along));
}

HeadKernel Planner::head(const Problem& problem, Index q) const {
  // Such short columns leave too few panels for threads to share.
  const bool serial = problem.length * machine.pair < kMinThreadedBytes || problem.count >= 8;
  return serial && q <= kMaxUnrolledRadix ? machine.passes->radix[q].head : nullptr;
}

Problem Planner::first_stage(const Problem& whole, Index p) const {
  return {.length = whole.length / p,
          .sign = whole.sign,
          .count = p,
          .in = whole.in == Access::along ? Access::across : Access::scattered,
          .out = Access::along,
          .far = whole.far || 2 * whole.length * machine.pair > cpu_info().l2_bytes};
}

Problem Planner::second_stage(const Problem& whole, Index p) const {
  Problem stage = first_stage(whole, whole.length / p);
  stage.scale = whole.scale;
  stage.in = Access::across;
  stage.out = whole.out == Access::along ? Access::across : Access::scattered;
  stage.in_place = true;
  return stage;
}

void Planner::consider_splits(const Problem& problem, Choice& best) {
  const Index length = problem.length, lanes = machine.lanes;
  if (length < lanes * lanes) return;
  const bool is_short = length <= kMaxShortLine;
  const bool contiguous = problem.in == Access::along && problem.out == Access::along;
  const bool smooth = factoring(length).cycles < kNever;
  for (const Index p : divisors(length)) {
    const Index q = length / p;
    if (p < 2 || q < 2 || (smooth && !is_short && greater(p, q) > 64 * lesser(p, q))) continue;
    if (is_short && smooth && contiguous && p >= lanes && q >= lanes) {
      const double column = head(problem, q) != nullptr
                                ? q * (pass_cycles(q) - kUntwiddledSaving + kHeadCycles)
                                : passes_cycles(q) + q * kTurnCycles + kCallCycles;
      const double row = passes_cycles(p) + (p > kMaxUnrolledRadix ? p : 0);
      const double cycles = ceil_div(p, lanes) * column + ceil_div(q, lanes) * row;
      consider(best, {Choice::short_line, cycles, p, q});
      continue;
    }
    const double cycles = p * lanes_cycles(first_stage(problem, p)) +
                          q * lanes_cycles(second_stage(problem, p)) +
                          ceil_div(p, lanes) * (q * kMultiplyCycles + 10 * kCallCycles);
    consider(best, {Choice::four_step, cycles, p, q});
  }
}

void Planner::consider_chirp(const Problem& problem, Choice& best) {
  const Index lanes = machine.lanes, ends = problem.inputs() + problem.outputs();
  const Index squares = ceil_div(ends - 1, lanes * lanes);
  const auto side = static_cast<Index>(std::sqrt(squares));
  for (Index a = next_smooth(side / 3); a <= 2 * side; a = next_smooth(a + 1 + a / 16)) {
    const Index b = next_smooth(ceil_div(squares, a)), p = lanes * b, q = lanes * a;
    const double one_way = b * (passes_cycles(q) + 4 * kCallCycles) + a * passes_cycles(p);
    const double rest =
        b * q * (2 * kTurnCycles + 3 * kMultiplyCycles) + ends * 2 * kMultiplyCycles / lanes;
    consider(best, {Choice::chirp, 2 * one_way + rest + copy_cycles(problem), p, q});
  }
}

Choice Planner::choose(const Problem& problem) {
  Choice best{Choice::lanes, lanes_cycles(problem)};
  const Index length = problem.length;
  if (length <= kMaxUnrolledRadix) return best;
  const bool contiguous = problem.in == Access::along && problem.out == Access::along;
  const bool complex = problem.form == Form::complex, halved = !complex && length % 2 == 0;
  if (complex) consider_splits(problem, best);
  if (!halved && prime_factors(length).back() > kMaxUnrolledRadix) consider_chirp(problem, best);
  if (halved && contiguous) {
    const double untangle = kUntangleCycles * length / (2 * machine.lanes) + kCallCycles;
    consider(best, {Choice::half_length, choose(half_length_problem(problem)).cycles + untangle});
  }
  if (!contiguous || !(complex || halved)) {
    const double copies = std::max(copy_cycles(problem), 2.0 * length);
    consider(best, {Choice::staged, choose(staged_problem(problem)).cycles + copies});
  }
  return best;
}

TransformPointer Planner::build(const Problem& problem) {
  const Choice choice = choose(problem);
  switch (choice.method) {
    case Choice::short_line:
      return make_short_line(*this, problem, choice.p);
    case Choice::four_step:
      return std::make_unique<FourStep>(*this, problem, choice.p);
    case Choice::chirp:
      return make_chirp(*this, problem, choice.p, choice.q);
    case Choice::half_length:
      return make_half_length(*this, problem);
    case Choice::staged:
      return make_staged(*this, problem);
    case Choice::lanes:
      break;
  }
  return std::make_unique<LaneBatch>(*this, problem);
}

}  // namespace tilewright::fourier
