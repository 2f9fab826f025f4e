#include <cmath>

#include "support/guarded_tensor.hpp"
#include "support/isa_test.hpp"
#include "tilewright/npu.hpp"

namespace tilewright::npu {
namespace {

using testing::GuardedTensor;
using testing::Random;

// Each of the k additions is off by at most 2^-24 of the terms' magnitudes.
void expect_product(const Shape& shape, const PlanOptions& options, Random& random) {
  const auto [m, k, n] = shape;
  SCOPED_TRACE(concat(Dims{m, k, n}, " on ", options.cores, " cores of ", options.device));
  const auto a = GuardedTensor::random(DType::bf16, {m, k}, random);
  const auto b = GuardedTensor::random(DType::bf16, {k, n}, random);
  const auto c = GuardedTensor::random(DType::f32, {m, n}, random);
  const Design design = plan(shape, options);
  ASSERT_EQ(std::ssize(design.cores), options.cores);
  emulate(design, a, b, c);
  const auto at = [](const View& view, Index row, Index column) {
    return reference::get_at(view, row * view.strides[0] + column * view.strides[1]);
  };
  for (Index i = 0; i < m * n; ++i) {
    double sum = 0, magnitude = 0;
    for (Index p = 0; p < k; ++p) {
      const double term = at(a, i / n, p) * at(b, p, i % n);
      sum += term;
      magnitude += std::abs(term);
    }
    ASSERT_NEAR(at(c, i / n, i % n), sum, k * 0x1p-24 * magnitude) << "element " << i;
  }
  EXPECT_TRUE(c.gaps_untouched());
}

TEST(NpuProducts, TheDefaultShapeOnFewAndAllCores) {
  Random random(1);
  for (Index cores : {1, 2, 3, 4, 16}) {
    expect_product({288, 288}, {"npu1", cores}, random);
    const Shape tile = plan({288, 288}, {"npu1", cores}).tile;
    EXPECT_EQ((Dims{tile.m, tile.k}), (Dims{32, 32}));
  }
}

TEST(NpuProducts, RandomShapesOnBothDevices) {
  Random random(2);
  for (int trial = 0; trial < 200; ++trial) {
    const Shape shape{random.between(1, 400), random.between(1, 260)};
    const Shape tile = random.one_in(2)
                           ? Shape{0, 0, 0}
                           : Shape{16 * random.between(1, 4), 2 * random.between(1, 30)};
    expect_product(shape, {"npu1", random.between(1, 16), tile}, random);
    expect_product(shape, {"npu2", random.between(1, 32), tile}, random);
  }
}

TEST(NpuProducts, TransfersAreCutWhereARepeatOrAStrideOverflows) {
  Random random(3);
  for (const Shape& shape : {Shape{65 * 32 + 1, 7}, Shape{33, 65600}, Shape{3, 5, 65 * 32}}) {
    EXPECT_EQ(plan(shape).sequence.size(), 2U);
    expect_product(shape, {}, random);
  }
}

TEST(NpuProducts, WholeArrayMatmul) {
  Random random(4);
  for (Index cores : {1, 2, 3, 4, 6, 9, 12, 16, 32}) {
    const Shape shape{random.between(1, 150), random.between(1, 70), random.between(2, 300)};
    expect_product(shape, {cores > 16 ? "npu2" : "npu1", cores}, random);
  }
  expect_product({30, 21, 70}, {"npu2", 8, {5, 6, 16}}, random);
}

TEST(NpuProducts, LargeLayersFitAllCores) {
  for (Index m : {4096, 14336}) {
    EXPECT_EQ(check(plan({m, 4096}, {"npu1", 16})), std::vector<std::string>{});
    EXPECT_EQ(check(plan({m, 4096}, {"npu2", 32})), std::vector<std::string>{});
  }
}

TEST(NpuEstimate, IsWithinTwiceThePublishedTimes) {
  const auto ratio = [](const Shape& shape, Index cores, double published) {
    const double seconds = estimate(plan(shape, {"npu2", cores})).seconds;
    return std::max(seconds / published, published / seconds);
  };
  EXPECT_LT(ratio({2048, 8192}, 1, 8.1e-3), 2);
  EXPECT_LT(ratio({2048, 8192}, 8, 0.68e-3), 2);
  EXPECT_LT(ratio({2048, 8192}, 8, 1.1e-3), 2);
  EXPECT_LT(ratio({32, 32}, 1, 52e-6), 2);
}

}  // namespace
}  // namespace tilewright::npu
