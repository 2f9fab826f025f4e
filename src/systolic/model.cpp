// Cycles and traffic in closed form.
#include <tuple>

#include "base/arithmetic.hpp"
#include "base/errors.hpp"
#include "tilewright/systolic.hpp"

namespace tilewright::systolic {
namespace {

constexpr std::string_view kModelName = "systolic";

Index times(Index a, Index b) { return checked_product(kModelName, a, b); }
Index plus(Index a, Index b) { return checked_sum(kModelName, a, b); }
Index folds_of(Index size, Index side) { return (size - 1) / side + 1; }

void add_cost(Cost& total, const Array& array, const Product& product, Schedule schedule) {
  const auto [m, n, k] = product;
  if (m < 0 || n < 0 || k < 0) fail_value(kModelName, "a product has a negative size");
  if (m == 0 || n == 0 || k == 0) return;
  total.multiplies = plus(total.multiplies, times(times(m, n), k));

  // Two of the three sizes lie on the array's sides, and the third streams through it.
  const bool holds_c = array.dataflow == Dataflow::output_stationary;
  const bool holds_a = array.dataflow == Dataflow::input_stationary;
  const Index down = folds_of(holds_c ? m : k, array.rows);
  const Index across = folds_of(holds_a ? m : n, array.cols);
  const Index streamed = holds_c ? k : holds_a ? n : m;

  // A stationary operand is shifted in first. With overlap, a second register hides later loads,
  // though a tile still takes `rows` cycles to load or to read out.
  const Index one_tile = plus(streamed, (holds_c ? 1 : 2) * array.rows + array.cols);
  const Index tiles = down * across;
  const Index cycles = schedule == Schedule::scalesim
                           ? times(tiles, one_tile - 2) - 1
                           : plus(one_tile, times(tiles - 1, greater(streamed, array.rows)));
  total.cycles = plus(total.cycles, cycles);

  // None of these exceeds `multiplies`, so none overflows.
  total.a_reads += m * k * (holds_a ? 1 : across);
  total.b_reads += k * n * (holds_c ? down : holds_a ? across : 1);
  total.c_writes += m * n * (holds_c ? 1 : down);
}

}  // namespace

Cost estimate(const Array& array, std::span<const Product> products, Schedule schedule) {
  if (lesser(array.rows, array.cols) < 1 || greater(array.rows, array.cols) > kMaxSide) {
    fail_value(kModelName, "rows and cols must be 1 to ", kMaxSide, ", and are ", array.rows,
               " and ", array.cols);
  }
  Cost total;
  for (const Product& product : products) add_cost(total, array, product, schedule);
  // SCALE-Sim counts from zero, which on a single cell gives fewer cycles than multiplies.
  const double capacity = double(greater(total.cycles, 1)) * array.rows * array.cols;
  total.utilization = std::min(1.0, total.multiplies / capacity);
  return total;
}

Cost estimate(const Array& array, const Product& product, Schedule schedule) {
  return estimate(array, std::span(&product, 1), schedule);
}

std::vector<RankedArray> rank_arrays(Index multipliers, std::span<const Product> products,
                                     Schedule schedule) {
  if (multipliers < 1 || multipliers > kMaxSide * kMaxSide) {
    fail_value(kModelName, "the budget must be 1 to ", kMaxSide * kMaxSide, " multipliers");
  }
  const auto longest_beside = [&](Index side) { return lesser(multipliers / side, kMaxSide); };
  std::vector<RankedArray> ranking;
  for (Index rows = 1; rows <= longest_beside(1); ++rows) {
    const Index cols = longest_beside(rows);
    if (rows != longest_beside(cols)) continue;
    for (Dataflow dataflow :
         {Dataflow::output_stationary, Dataflow::weight_stationary, Dataflow::input_stationary}) {
      const Array array{rows, cols, dataflow};
      ranking.push_back({array, estimate(array, products, schedule)});
    }
  }
  const auto key = [](const RankedArray& entry) {
    const Array& array = entry.array;
    return std::tuple(entry.cost.cycles, array.rows * array.cols, array.rows, array.dataflow);
  };
  std::sort(ranking.begin(), ranking.end(),
            [&](const RankedArray& x, const RankedArray& y) { return key(x) < key(y); });
  return ranking;
}

}  // namespace tilewright::systolic
