#include "fft/tables.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

namespace tilewright::fourier {
namespace {

struct ExactRoot {
  long double re, im;
};

/// Reduces the angle to the first octant in integers, so that symmetric roots agree exactly.
ExactRoot exact_root(Index k, Index order, int sign) {
  constexpr long double kEighthTurn = 0.785398163397448309615660845819875721L;
  const Index octant = 8 * k / order, rest = 8 * k % order;
  const long double angle = kEighthTurn * (octant % 2 == 0 ? rest : order - rest) / order;
  ExactRoot root{std::cos(angle), std::sin(angle)};
  if ((octant + 1) % 4 >= 2) std::swap(root.re, root.im);
  if ((octant + 2) % 8 >= 4) root.re = -root.re;
  if ((octant >= 4) != (sign < 0)) root.im = -root.im;
  return root;
}

}  // namespace

Machine::Machine(bool single_precision, Isa isa)
    : single(single_precision),
      passes(&TW_SELECT_KERNELS_NO_DOT(isa, fft_pass_kernels)(single)),
      panels(&TW_SELECT_KERNELS_NO_DOT(isa, fft_panel_kernels)(single)),
      lanes(panels->lanes),
      scalar(single ? sizeof(float) : sizeof(double)),
      pair(2 * scalar),
      point(lanes * pair) {}

Roots::Roots(Index order, int sign, TableMemory* kept_in) {
  // The fine angles stay under a tenth of a radian, so that their own errors do not count.
  const int bits = std::bit_width(static_cast<std::uint64_t>(order));
  shift_ = static_cast<int>(greater(0, lesser(bits / 2, bits - 7)));
  const Index fine = Index{1} << shift_, coarse = ceil_div(order, fine);
  TableMemory temporary;
  storage_ = (kept_in != nullptr ? *kept_in : temporary).allocate(fine + 2 * coarse, sizeof(Pair));
  fine_ = storage_.data<Pair>();
  coarse_ = fine_ + fine;
  for (Index k = 0; k < fine; ++k) {
    const ExactRoot root = exact_root(k, order, sign);
    fine_[k] = {static_cast<double>(root.re - 1), static_cast<double>(root.im)};
  }
  for (Index k = 0; k < coarse; ++k) {
    const ExactRoot root = exact_root(k * fine, order, sign);
    const Pair rounded{static_cast<double>(root.re), static_cast<double>(root.im)};
    coarse_[2 * k] = rounded;
    coarse_[2 * k + 1] = {static_cast<double>(root.re - rounded.re),
                          static_cast<double>(root.im - rounded.im)};
  }
}

TwiddleGrid::TwiddleGrid(const Machine& machine, TableMemory& memory, Index columns, Index length,
                         int sign)
    : machine_(machine),
      length_(length),
      roots_(columns * length, sign, &memory),
      fine_(memory.allocate(length, machine.point)) {
  for (Index k = 0; k < length; ++k) {
    for (Index lane = 0; lane < machine.lanes; ++lane) {
      const Pair root = at(lesser(machine.panels->line_in_lane[lane], columns - 1), k);
      machine.write_lane(fine_.data(), k, lane, {root.re - 1, root.im});
    }
  }
}

Index TwiddleGrid::scratch_bytes() const {
  const Index runs = ceil_div(length_, kCoarseRun);
  return round_up(((runs + 1) * kCoarseRun + runs) * machine_.pair, kCacheLineBytes);
}

const std::byte* TwiddleGrid::coarse(Index column, std::byte* scratch) const {
  const Index runs = ceil_div(length_, kCoarseRun);
  std::byte* low = scratch + runs * kCoarseRun * machine_.pair;
  std::byte* high = low + kCoarseRun * machine_.pair;
  for (Index k = 0; k < kCoarseRun; ++k) {
    machine_.write_pair(low, k, at(column, lesser(k, length_ - 1)));
  }
  for (Index run = 0; run < runs; ++run) {
    machine_.write_pair(high, run, at(column, run * kCoarseRun));
  }
  machine_.panels->outer_product(high, runs, low, scratch);
  return scratch;
}

Buffer twiddle_panels(const Machine& machine, TableMemory& memory, Index columns, Index length,
                      int sign) {
  Buffer panels = memory.allocate(ceil_div(columns, machine.lanes) * length, machine.point);
  const Roots roots(columns * length, sign);
  for (Index next = 0, entry = 0; next < columns; next += machine.lanes) {
    const Index first = lesser(next, columns - machine.lanes);
    for (Index k = 0; k < length; ++k, ++entry) {
      for (Index lane = 0; lane < machine.lanes; ++lane) {
        machine.write_lane(panels.data(), entry, lane,
                           roots((first + machine.panels->line_in_lane[lane]) * k));
      }
    }
  }
  return panels;
}

UntangleTable::UntangleTable(const Machine& machine, TableMemory& memory, Index length,
                             Index entries, int sign, bool to_real)
    : half_(length / 2),
      to_real_(to_real),
      cosines_(memory.allocate(entries, machine.pair)),
      sines_(memory.allocate(entries, machine.pair)) {
  const Roots roots(length, sign);
  for (Index k = 1; k <= entries; ++k) {
    const Pair weight = roots(k) * Pair{0, to_real ? 1 : -0.5};
    machine.write_pair(cosines_.data(), k - 1, {weight.re, weight.re});
    machine.write_pair(sines_.data(), k - 1, {-weight.im, weight.im});
  }
}

void write_chirp(const Machine& machine, Index length, int sign, std::byte* pairs) {
  const Roots roots(2 * length, sign);
  for (Index j = 0, square = 0; 2 * j <= length; ++j) {
    const Pair root = roots(square);
    machine.write_pair(pairs, j, root);
    if (j > 0) machine.write_pair(pairs, length - j, root * (length % 2 == 0 ? 1 : -1));
    square += 2 * j + 1;
    if (square >= 2 * length) square -= 2 * length;
  }
}

void write_chirp_filter(const Machine& machine, const std::byte* chirp, Index inputs, Index outputs,
                        Index padded, double scale, std::byte* pairs) {
  std::memset(pairs + outputs * machine.pair, 0, (padded - inputs - outputs + 1) * machine.pair);
  for (Index j = 0; j < greater(inputs, outputs); ++j) {
    const Pair value = machine.read_pair(chirp, j).conjugate() * scale;
    if (j < outputs) machine.write_pair(pairs, j, value);
    if (j > 0 && j < inputs) machine.write_pair(pairs, padded - j, value);
  }
}

std::vector<Index> prime_factors(Index value) {
  std::vector<Index> factors;
  for (Index factor = 2; factor * factor <= value; factor += factor == 2 ? 1 : 2) {
    for (; value % factor == 0; value /= factor) factors.push_back(factor);
  }
  if (value > 1) factors.push_back(value);
  return factors;
}

}  // namespace tilewright::fourier
