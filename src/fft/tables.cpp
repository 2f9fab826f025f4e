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

Machine::Machine(bool single_precision, Isa level)
    : single(single_precision),
      isa(level),
      passes(&TW_SELECT_KERNELS_NO_DOT(isa, fft_pass_kernels)(single)),
      panels(&TW_SELECT_KERNELS_NO_DOT(isa, fft_panel_kernels)(single)),
      lanes(panels->lanes),
      scalar(single ? sizeof(float) : sizeof(double)),
      pair(2 * scalar),
      point(lanes * pair) {}

SquareKernel Machine::square(Index length) const {
  const auto points = static_cast<std::uint64_t>(length);
  if (!std::has_single_bit(points)) return {};
  return TW_SELECT_KERNELS_NO_DOT(isa, fft_square_kernel)(single, std::countr_zero(points));
}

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

// Empirical: a table must leave L2 to the data, or reading it costs more than multiplying.
TwiddleGrid::Storage TwiddleGrid::storage_for(const Machine& machine, Index columns, Index length) {
  const Index bytes = columns * length * machine.pair;
  if (bytes <= Index{128} << 10 || length <= 2 * kTwiddleRun) return whole;
  return bytes <= Index{1} << 20 ? factored : shifted;
}

TwiddleGrid::TwiddleGrid(const Machine& machine, TableMemory& memory, Index columns, Index length,
                         int sign, Storage storage, Index order)
    : machine_(machine),
      storage_(storage),
      length_(length),
      points_(storage == whole ? length : kTwiddleRun + ceil_div(length, kTwiddleRun)),
      roots_(order != 0 ? order : columns * length, sign, &memory) {
  const Index lanes = machine.lanes, panels = storage == shifted ? 1 : ceil_div(columns, lanes);
  panels_ = memory.allocate(panels * points_, machine.point);
  for (Index panel = 0, entry = 0; panel < panels; ++panel) {
    const Index first = greater(0, lesser(panel * lanes, columns - lanes));
    for (Index point = 0; point < points_; ++point, ++entry) {
      const bool less_one = storage == shifted || (storage == factored && point < kTwiddleRun);
      for (Index lane = 0; lane < lanes; ++lane) {
        const Index column = lesser(first + machine.panels->line_in_lane[lane], columns - 1);
        const Index power = column * power_of(point);
        machine.write_lane(panels_.data(), entry, lane, roots_.less(less_one ? 1 : 0, power));
      }
    }
  }
}

Index TwiddleGrid::power_of(Index point) const {
  if (storage_ == whole) return point;
  return point < kTwiddleRun ? lesser(point, length_ - 1) : (point - kTwiddleRun) * kTwiddleRun;
}

Index TwiddleGrid::scratch_bytes() const {
  if (storage_ != shifted) return 0;
  return round_up(points_ * (machine_.point + machine_.pair), kCacheLineBytes);
}

Twiddles TwiddleGrid::of_panel(Index column, std::byte* scratch) const {
  if (storage_ != shifted) {
    return {panels_.data() + ceil_div(column, machine_.lanes) * points_ * machine_.point,
            storage_ == factored};
  }
  std::byte* factors = scratch + points_ * machine_.point;
  for (Index point = 0; point < points_; ++point) {
    const double less = point < kTwiddleRun ? 1 : 0;
    machine_.write_pair(factors, point, roots_.less(less, column * power_of(point)));
  }
  machine_.panels->shift_twiddles(panels_.data(), factors, points_, scratch);
  return {scratch, true};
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
