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

// Every figure here is empirical, in cycles of a Zen 5 for one point (a vector of complex numbers).
// Those of a Zen 1 are all about three times as large.
constexpr double kNever = std::numeric_limits<double>::infinity();
constexpr double kPassCycles[kMaxUnrolledRadix + 1] = {0,   0,   3,   3.3, 3.3, 3.7, 4, 4.5, 4.1,
                                                       5.3, 4.7, 6.3, 5,   7.3, 0,   6, 5.3};
constexpr double kUntwiddledSaving = 0.9, kSquareCyclesPerBit = 2;
constexpr double kMultiplyCycles = 3, kTurnCycles = 6, kHeadCycles = 4.3, kUntangleCycles = 4.5;
constexpr double kCallCycles = 30, kBatchCycles = 150;
constexpr double kScalarTwiddleCycles = 20;  // For one value.

// Up to here a transform keeps a transposed copy of its line.
constexpr Index kMaxShortLine = 1 << 16;

double access_cycles(Access access, Index lanes) {
  return access == Access::across ? 1 : access == Access::along ? 3.5 : 1.2 * lanes;
}

double doublings_beyond(Index bytes, Index cache) {
  return bytes > cache ? std::log2(static_cast<double>(bytes) / cache) : 0;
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
  return radix % 2 == 1 && radix <= kMaxRadix ? 4 + 0.55 * radix : kNever;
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

std::vector<int> Planner::radices(Index length) {
  std::vector<int> found;
  for (; length > 1; length /= found.back()) found.push_back(factoring(length).radix);
  std::sort(found.begin(), found.end(), std::greater());
  return found;
}

int Planner::last_radix(Index length, Index out_step) {
  if (out_step == 0 || length == 1 || factoring(length).cycles == kNever) return 1;
  const Index ways = cpu_info().l1_bytes / kCacheWayBytes, usual = radices(length).back();
  if (usual <= ways || length / usual * out_step % kCacheWayBytes != 0) return 1;
  for (int radix = 8; radix > 1; --radix) {
    if (length % radix == 0) return radix;
  }
  return 1;
}

Passes Planner::passes(Index length, int sign, double scale, Index out_step) {
  const int last = last_radix(length, out_step);
  std::vector<int> order = radices(length / last);
  if (last > 1) order.push_back(last);
  // The first pass has no twiddles, which helps a large radix most. The very largest goes to the
  // middle if there is one: in the caller's memory its legs could outnumber the cache's ways.
  if (order.size() > 2 && order[0] > 8) std::swap(order[0], order[1]);
  return {machine, memory, order, sign, scale};
}

double Planner::passes_cycles(Index length, Index out_step) {
  const Index bytes = 2 * length * machine.point;
  const double slowdown = 1 + 0.4 * std::min(1.0, doublings_beyond(bytes, cpu_info().l1_bytes)) +
                          0.3 * doublings_beyond(bytes, cpu_info().l2_bytes / 4);
  const int last = last_radix(length, out_step);
  const double cycles = factoring(length / last).cycles + (last > 1 ? pass_cycles(last) : 0);
  return length * (cycles - (length > 1 ? kUntwiddledSaving : 0)) * slowdown + kCallCycles;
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
  const double panels = (transform + length * rest) * ceil_div(problem.count, machine.lanes);
  return (panels + kBatchCycles) / problem.count;
}

double Planner::braid_cycles(const Problem& problem) {
  const Index points = problem.length * problem.braid;
  const double butterflies = problem.braid * (passes_cycles(problem.length) - kCallCycles);
  if (problem.braid % machine.lanes == 0) {
    if (points * machine.pair > cpu_info().l1_bytes / 8) return kNever;
    return (butterflies + points) / machine.lanes + kCallCycles;
  }
  if (points * machine.point > cpu_info().l2_bytes / 4) return kNever;
  const double transfers = 2 * access_cycles(Access::along, machine.lanes) * points;
  const double panel = butterflies + transfers;
  return (panel * ceil_div(problem.count, machine.lanes) + kBatchCycles) / problem.count;
}

double Planner::copy_cycles(const Problem& problem) const {
  // From afar, each element of a strided line costs a cache line.
  const double each = problem.far() ? 8 : 1.5;
  return each * problem.length * ((problem.in != Access::along) + (problem.out != Access::along));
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
          .footprint = greater(whole.footprint, 2 * whole.length * machine.pair)};
}

Problem Planner::second_stage(const Problem& whole, Index p) const {
  Problem stage = first_stage(whole, whole.length / p);
  stage.scale = whole.scale;
  stage.in = Access::across;
  stage.out = whole.out == Access::along ? Access::across : Access::scattered;
  stage.in_place = true;
  stage.out_step = stage.count * machine.pair;
  return stage;
}

void Planner::consider_splits(const Problem& problem, Choice& best) {
  const Index length = problem.length, lanes = machine.lanes;
  if (length < lanes * lanes) return;
  const bool is_short = length <= kMaxShortLine;
  const bool contiguous = problem.contiguous();
  const bool smooth = factoring(length).cycles < kNever;
  for (const Index p : divisors(length)) {
    const Index q = length / p;
    if (p < 2 || q < 2 || (smooth && !is_short && greater(p, q) > 64 * lesser(p, q))) continue;
    if (is_short && smooth && contiguous && p >= lanes && q >= lanes) {
      const double column = head(problem, q) != nullptr
                                ? q * (pass_cycles(q) - kUntwiddledSaving + kHeadCycles)
                                : passes_cycles(q) + q * kTurnCycles + kCallCycles;
      const double row = passes_cycles(p, q * machine.pair);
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

void Planner::consider_real_splits(const Problem& problem, Choice& best) {
  const Index lanes = machine.lanes;
  for (const Index p : divisors(problem.length)) {
    const Index q = problem.length / p, half = q / 2 + 1;
    if (p < 3 || p < lanes || half < lanes) continue;
    const double column = choose_for_panel(q, q, q).cycles +
                          q * (2 * kMultiplyCycles + kTurnCycles) + 4 * kCallCycles;
    const double row = choose_for_panel(p, p, p).cycles + p * kMultiplyCycles + kCallCycles;
    const double cycles = ceil_div(p, 2 * lanes) * column + ceil_div(half, lanes) * row;
    consider(best, {Choice::odd_real, cycles, p, q});
  }
}

void Planner::consider_chirp(const Problem& problem, Choice& best) {
  const Index lanes = machine.lanes, ends = problem.inputs() + problem.outputs();
  const Index squares = ceil_div(ends - 1, lanes * lanes);
  const auto side = static_cast<Index>(std::sqrt(squares));
  for (Index a = next_smooth(side / 5); a <= 2 * side; a = next_smooth(a + 1 + a / 16)) {
    const Index b = next_smooth(ceil_div(squares, a)), p = lanes * b, q = lanes * a;
    // Columns go in groups, which outgrow L2 sooner than a panel of rows does.
    const double crowding =
        1 + 0.25 * doublings_beyond(16 * q * machine.point, cpu_info().l2_bytes);
    const double one_way =
        b * (crowding * passes_cycles(q) + 4 * kCallCycles) + a * passes_cycles(p);
    const double rest =
        b * q * (2 * kTurnCycles + 3 * kMultiplyCycles) + ends * 2 * kMultiplyCycles / lanes;
    // Its tables are as large as its data, so it leaves the caches sooner than other methods.
    const double slowdown = 1 + 0.2 * doublings_beyond(p * q * machine.pair, cpu_info().l2_bytes);
    consider(best, {Choice::chirp, slowdown * (2 * one_way + rest) + copy_cycles(problem), p, q});
  }
}

Choice Planner::choose(const Problem& problem) {
  if (problem.braid > 1) return {Choice::braid, braid_cycles(problem)};
  Choice best{Choice::lanes, lanes_cycles(problem)};
  const Index length = problem.length;
  const bool contiguous = problem.contiguous();
  const bool complex = problem.form == Form::complex, halved = !complex && length % 2 == 0;
  if (const SquareKernel square = machine.square(length); complex && contiguous && square.run) {
    return {Choice::square_line, kSquareCyclesPerBit * std::log2(length) * length / machine.lanes};
  }
  if (length <= kMaxUnrolledRadix) return best;
  if (complex) consider_splits(problem, best);
  if (!complex && !halved && contiguous) consider_real_splits(problem, best);
  if (!halved && prime_factors(length).back() > kMaxUnrolledRadix) consider_chirp(problem, best);
  if (halved && contiguous) {
    const double untangle = kUntangleCycles * length / (2 * machine.lanes) + kCallCycles / 3;
    consider(best, {Choice::half_length, choose(half_length_problem(problem)).cycles + untangle});
  }
  if (!contiguous || !(complex || halved)) {
    const double copies = std::max(copy_cycles(problem), 1.5 * length);
    consider(best, {Choice::staged, choose(staged_problem(problem)).cycles + copies});
  }
  return best;
}

TransformPointer Planner::build(const Problem& problem) {
  const Choice choice = choose(problem);
  switch (choice.method) {
    case Choice::braid:
      return make_braid(*this, problem);
    case Choice::square_line:
      return make_square_line(*this, problem);
    case Choice::short_line:
      return make_short_line(*this, problem, choice.p);
    case Choice::four_step:
      return std::make_unique<FourStep>(*this, problem, choice.p);
    case Choice::chirp:
      return make_chirp(*this, problem, choice.p, choice.q);
    case Choice::half_length:
      return make_half_length(*this, problem);
    case Choice::odd_real:
      return make_odd_real(*this, problem, choice.p);
    case Choice::staged:
      return make_staged(*this, problem);
    case Choice::lanes:
      break;
  }
  return std::make_unique<LaneBatch>(*this, problem);
}

TransformPointer Planner::build_twiddled(const Problem& problem) {
  // Each worker holds two panels, so beyond this size memory counts for more than speed.
  constexpr Index kMostPanelBytes = Index{16} << 20;
  const double apart = choose(problem).cycles + kScalarTwiddleCycles * problem.length;
  if (apart < lanes_cycles(problem) || problem.length * machine.point > kMostPanelBytes) {
    return build(problem);
  }
  return std::make_unique<LaneBatch>(*this, problem);
}

}  // namespace tilewright::fourier
