#include "tilewright/systolic.hpp"

#include <gtest/gtest.h>

#include <random>

namespace tilewright::systolic {
namespace {

template <class T>
void expect_exact_products(int unused_bits) {
  std::mt19937 random(7);
  for (Index m : {1, 3, 5}) {
    for (Index n : {1, 3, 5}) {
      for (Index k : {1, 3, 5, 70}) {
        std::vector<T> a(m * k), b(k * n);
        for (T& value : a) value = T(random()) >> unused_bits;
        for (T& value : b) value = T(random());
        a[0] = std::numeric_limits<T>::max() >> unused_bits;
        b[0] = std::numeric_limits<T>::min();
        // B and the output are column-major.
        std::vector<std::int32_t> out(m * n), expected(m * n);
        for (Index at = 0; at < m * n; ++at) {
          std::uint32_t sum = 0;
          for (Index p = 0; p < k; ++p) {
            sum += std::uint32_t(a[at % m * k + p]) * std::uint32_t(b[at / m * k + p]);
          }
          expected[at] = std::int32_t(sum);
        }
        matmul({a.data(), Dims{m, k}}, {b.data(), {k, n}, {1, k}}, {out.data(), {m, n}, {1, m}}, 4,
               6);
        ASSERT_EQ(out, expected) << m << 'x' << n << 'x' << k;
      }
    }
  }
}

TEST(Systolic, ValuesAreExactAndWrap) {
  expect_exact_products<std::int8_t>(0);
  expect_exact_products<std::int16_t>(0);
  expect_exact_products<std::int32_t>(0);
  expect_exact_products<std::int32_t>(24);
}

TEST(Systolic, FourByFourMultipliesLastInCycleTen) {
  const std::int8_t operands[16] = {};
  std::int32_t out[16];
  const Dims shape{4, 4};
  const Simulation run = matmul({operands, shape}, {operands, shape}, {out, shape}, 4, 4);
  EXPECT_EQ(run.last_multiply_cycle, 10);
  EXPECT_EQ(run.cycles, 12);
}

TEST(Systolic, OverlapKeepsMultipliersBusy) {
  const Product cube{256, 256, 256};
  EXPECT_GE(estimate({}, cube).utilization, 0.98);
  EXPECT_NEAR(estimate({}, cube, Schedule::scalesim).utilization, 0.895, 0.001);
}

TEST(Systolic, EachDataflowHasItsCyclesAndTraffic) {
  const auto figures = [](Dataflow dataflow) {
    const Cost cost = estimate({4, 8, dataflow}, Product{10, 20, 30}, Schedule::scalesim);
    return std::vector{cost.cycles, cost.a_reads, cost.b_reads, cost.c_writes};
  };
  EXPECT_EQ(figures(Dataflow::output_stationary), (std::vector<Index>{359, 900, 1800, 200}));
  EXPECT_EQ(figures(Dataflow::weight_stationary), (std::vector<Index>{575, 900, 600, 1600}));
  EXPECT_EQ(figures(Dataflow::input_stationary), (std::vector<Index>{543, 300, 1200, 1600}));
}

TEST(Systolic, RankingFindsTheShapeThatFits) {
  const Product product{2, 32, 10000};
  const std::vector<RankedArray> ranking = rank_arrays(64, std::span(&product, 1));
  EXPECT_EQ(ranking[0].array.rows, 2);
  EXPECT_EQ(ranking[0].array.cols, 32);
  EXPECT_EQ(ranking[0].array.dataflow, Dataflow::output_stationary);
  for (const RankedArray& entry : ranking) EXPECT_LE(entry.array.rows * entry.array.cols, 64);
}

TEST(Systolic, BadInputIsRefusedAndLeavesTheOutput) {
  const std::int32_t one = 1;
  std::int32_t out = 5;
  const View operand(&one, {1, 1});
  const MutableView result(&out, {1, 1});
  EXPECT_THROW(matmul(operand, operand, result, 0, 4), Error);
  EXPECT_THROW(matmul(operand, operand, result, 4, kMaxSide + 1), Error);
  EXPECT_THROW(systolic::matmul(result, operand, result, 4, 4), Error);
  EXPECT_EQ(out, 5);
  EXPECT_THROW(estimate({}, Product{1 << 30, 1 << 30, 1 << 30}), Error);
  EXPECT_THROW(estimate({}, Product{1, -1, 1}), Error);
  EXPECT_THROW(rank_arrays(0, {}), Error);
}

}  // namespace
}  // namespace tilewright::systolic
