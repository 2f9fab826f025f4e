// Inputs that other libraries get wrong, with every algorithm.
#include <cmath>
#include <limits>
#include <vector>

#include "reference/conv.hpp"
#include "support/guarded_tensor.hpp"
#include "support/isa_test.hpp"

namespace tilewright::testing {
namespace {

using reference::Tensor;

constexpr double kInf = std::numeric_limits<double>::infinity();

std::vector<ConvOptions> every_algorithm(Index padding) {
  std::vector<ConvOptions> all;
  for (const int tile : {0, 2, 4, 5, 6}) {
    all.push_back({.padding = {padding, padding},
                   .algorithm = tile > 0 ? ConvAlgorithm::winograd : ConvAlgorithm::direct,
                   .winograd_tile = tile});
  }
  return all;
}

GuardedTensor filled(const Layout& layout, double value) {
  GuardedTensor tensor(layout);
  reference::fill(tensor, value);
  return tensor;
}

GuardedTensor convolved(const View& x, const View& w, const ConvOptions& options) {
  GuardedTensor out(conv2d_result(x, w, options));
  poison_scratch();
  conv2d(x, w, out, options);
  return out;
}

TW_ISA_SUITE(ConvCases);

TEST_P(ConvCases, OneInfinityOrNanReachesNineOutputs) {
  for (const auto& [channels, value] : {std::pair{1, kInf}, {16, kInf}, {16, std::nan("")}}) {
    const auto x = filled(channels_last_layout(DType::f32, {1, channels, 13, 13}), 0);
    const auto w = filled({DType::f32, {channels, channels, 3, 3}}, 1);
    reference::set(x, {0, 0, 5, 6}, value);
    const Tensor expected(DType::f32, x.shape);
    reference::for_each_index({1, channels, 3, 3}, [&, special = value](const Dims& i) {
      reference::set(expected, {0, i[1], 4 + i[2], 5 + i[3]}, special);
    });
    for (const ConvOptions& options : every_algorithm(1)) {
      EXPECT_EQ(reference::relative_error(convolved(x, w, options), expected), 0);
    }
  }
}

TEST_P(ConvCases, ReluHidesNoInfinityFromTheCheck) {
  const auto x = filled(channels_last_layout(DType::f32, {1, 16, 8, 8}), 1);
  const auto w = filled({DType::f32, {16, 16, 3, 3}}, 1);
  reference::set(x, {0, 3, 4, 4}, -kInf);
  for (ConvOptions options : every_algorithm(1)) {
    options.activation = Activation::relu;
    const auto out = filled(x, 0);
    Conv2d(w, {}, options)(x, out);
    EXPECT_EQ(reference::relative_error(out, reference::Convolution{x, w, options}.result()), 0);
  }
}

TEST_P(ConvCases, AnInfiniteWeightSpoilsOnlyItsFilter) {
  const auto x = filled({DType::f32, {1, 4, 7, 7}}, 1), w = filled({DType::f32, {3, 4, 3, 3}}, 1);
  reference::set(w, {1, 2, 0, 1}, kInf);
  for (const ConvOptions& options : every_algorithm(0)) {
    const Tensor expected = reference::Convolution{x, w}.result();
    EXPECT_EQ(reference::relative_error(convolved(x, w, options), expected), 0);
  }
}

TEST_P(ConvCases, AnInfiniteWeightOverThePaddingGivesNan) {
  for (const DType dtype : {DType::f32, DType::bf16}) {
    const auto x = filled(channels_last_layout(dtype, {1, 128, 9, 8}), 1);
    const auto w = filled(channels_last_layout(dtype, {32, 128, 3, 3}), 0.25);
    reference::set(w, {1, 63, 0, 1}, kInf);
    reference::set(w, {2, 5, 2, 2}, -kInf);
    const Tensor expected = reference::Convolution{x, w, {.padding = {1, 1}}}.result();
    for (const ConvOptions& options : every_algorithm(1)) {
      const auto out = convolved(x, w, options);
      EXPECT_TRUE(std::isnan(reference::get(out, {0, 1, 0, 2})));
      EXPECT_EQ(reference::relative_error(out, expected), 0);
      Conv2d(w, {}, options)(x, out);
      EXPECT_EQ(reference::relative_error(out, expected), 0);
    }
  }
}

TEST_P(ConvCases, ANanStaysInItsGroup) {
  const auto x = filled({DType::f32, {1, 8, 7, 7}}, 1), w = filled({DType::f32, {8, 2, 3, 3}}, 1);
  reference::set(x, {0, 2, 3, 3}, std::nan(""));
  for (ConvOptions options : every_algorithm(1)) {
    options.groups = 4;
    const Tensor expected = reference::Convolution{x, w, options}.result();
    EXPECT_EQ(reference::relative_error(convolved(x, w, options), expected), 0);
  }
}

TEST_P(ConvCases, HugeFiniteInputDoesNotOverflow) {
  const auto x = filled({DType::f32, {1, 2, 9, 9}}, 3e38),
             w = filled({DType::f32, {2, 2, 3, 3}}, 0.03);
  for (const ConvOptions& options : every_algorithm(1)) {
    const Tensor expected = reference::Convolution{x, w, options}.result();
    EXPECT_LE(reference::relative_error(convolved(x, w, options), expected), 5e-6);
  }
}

TEST_P(ConvCases, HalfPrecisionTransformsDoNotOverflow) {
  const auto x = filled({DType::f16, {1, 1, 14, 14}}, 4096);
  const auto w = filled({DType::f16, {1, 1, 3, 3}}, 1.0 / 16);
  for (const ConvOptions& options : every_algorithm(0)) {
    EXPECT_TRUE(same_bits(convolved(x, w, options), filled({DType::f16, {1, 1, 12, 12}}, 2304)));
  }
}

TEST_P(ConvCases, LargeSweepOfEverySizeGivesTheDirectSum) {
  Random random(1);
  const auto small_integers = [&](const Dims& shape) {
    Tensor tensor(DType::f32, shape);
    for (Index i = 0; i < tensor.size(); ++i) reference::set_at(tensor, i, random.between(-4, 4));
    return tensor;
  };
  const Tensor w = small_integers({2, 2, 3, 3});
  reference::for_each_index({20, 20}, [&](const Dims& size) {
    const Tensor x = small_integers({1, 2, size[0] + 1, size[1] + 1});
    const Tensor expected = reference::Convolution{x, w, {.padding = {1, 1}}}.result();
    for (const ConvOptions& options : every_algorithm(1)) {
      const GuardedTensor out(conv2d_result(x, w, options));
      conv2d(x, w, out, options);
      for (Index i = 0; i < out.size(); ++i) {
        ASSERT_EQ(std::rint(reference::get_at(out, i)), reference::get_at(expected, i))
            << concat(x.shape, " with tile ", options.winograd_tile);
      }
    }
  });
}

TEST_P(ConvCases, OneChannelInEachPairingOfLayouts) {
  const auto x = Tensor::random(DType::f32, {2, 1, 9, 10}, 1);
  const auto w = Tensor::random(DType::f32, {16, 1, 3, 3}, 2);
  const auto relabelled = [](const View& view) {
    return View(view.data, channels_last_layout(view.dtype, view.shape));
  };
  for (const ConvOptions& options : every_algorithm(1)) {
    const auto planar = convolved(x, w, options);
    EXPECT_LE(reference::relative_error(planar, reference::Convolution{x, w, options}.result()),
              5e-6);
    EXPECT_TRUE(same_bits(convolved(relabelled(x), w, options), planar));
    EXPECT_TRUE(same_bits(convolved(x, relabelled(w), options), planar));
    EXPECT_TRUE(same_bits(convolved(relabelled(x), relabelled(w), options), planar));
  }
}

TEST_P(ConvCases, EmptySumsGiveTheBias) {
  const Tensor bias(DType::f32, {2}, {3, -5});
  for (const Dims& shape : {Dims{1, 0, 2, 2}, Dims{1, 2, 0, 0}, Dims{0, 2, 2, 2}}) {
    const auto x = filled({DType::f32, shape}, 1), w = filled({DType::f32, {2, shape[1], 3, 3}}, 1);
    for (const ConvOptions& options : every_algorithm(2)) {
      const GuardedTensor out(conv2d_result(x, w, options));
      conv2d(x, w, out, options, bias);
      reference::for_each_index(out.shape, [&](const Dims& index) {
        EXPECT_EQ(reference::get(out, index), index[1] == 0 ? 3 : -5);
      });
    }
  }
}

TEST_P(ConvCases, HugeStepsNeedNoHugeScratch) {
  constexpr Index kHuge = 1'000'000'000;
  const auto x = Tensor::random(DType::f32, {1, 2, 3, 3}, 1);
  for (const Index groups : {1, 2}) {
    const auto w = Tensor::random(DType::f32, {2, 2 / groups, 3, 3}, 2);
    for (const ConvOptions& options :
         {ConvOptions{.padding = {kHuge, kHuge}, .dilation = {kHuge, kHuge}, .groups = groups},
          ConvOptions{.stride = {kHuge, kHuge}, .padding = {kHuge, kHuge}, .groups = groups}}) {
      const Tensor expected = reference::Convolution{x, w, options}.result();
      EXPECT_LT(ConvPlan(x, w, conv2d_result(x, w, options), options).workspace_bytes(), 1 << 16);
      EXPECT_LE(reference::relative_error(convolved(x, w, options), expected), 5e-6);
    }
  }
}

}  // namespace
}  // namespace tilewright::testing
