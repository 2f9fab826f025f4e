// Seeded random convolutions against the reference.
#include <cmath>
#include <thread>

#include "reference/conv.hpp"
#include "support/guarded_tensor.hpp"
#include "support/isa_test.hpp"

namespace tilewright::testing {
namespace {

using reference::Tensor;

/// Random images: mostly in the layouts that have paths of their own, and else with any strides.
GuardedTensor random_images(DType dtype, const Dims& shape, Index style, Random& random) {
  if (style == 0 || shape.size() != 4) return GuardedTensor::random(dtype, shape, random);
  GuardedTensor images(style == 1 ? Layout(dtype, shape) : channels_last_layout(dtype, shape));
  reference::fill_random(images, random.next());
  return images;
}

/// Runs one convolution with a random type, epilogue and layouts. Returns the plan's description.
std::string check_conv(const Dims& x_shape, const Dims& w_shape, ConvOptions options,
                       Random& random) {
  const DType dtype =
      options.winograd_tile == 8
          ? DType::bf16
          : random.pick({DType::f32, DType::f32, DType::f32, DType::bf16, DType::f16});
  const Index usual_style = random.between(0, 3);
  const auto images = [&](const Dims& shape) {
    return random_images(dtype, shape, random.one_in(5) ? random.between(0, 2) : usual_style,
                         random);
  };
  options.activation = Activation(random.pick({0, 0, 0, 1, 1, 5, 2, 4}));
  const auto x = images(x_shape), w = images(w_shape);
  const auto out = images(conv2d_result(x, w, options).shape), residual = images(out.shape);
  const auto bias = GuardedTensor::random(random.pick({dtype, DType::f32}), {w_shape[0]}, random);
  reference::Convolution conv{x, w, options};
  if (random.one_in(2)) conv.bias = bias;
  if (random.one_in(3)) conv.residual = residual;

  std::optional<Conv2d> layer;
  if (random.one_in(2)) layer.emplace(w, conv.bias, options);
  const auto run = [&](int threads) {
    set_num_threads(threads);
    const ConvPlan plan = layer ? ConvPlan(x, *layer, out, conv.residual)
                                : ConvPlan(x, w, out, options, conv.bias, conv.residual);
    // Exactly the stated workspace, full of NaN and against an unmapped page.
    const GuardedTensor space(Layout(DType::i8, {plan.workspace_bytes()}));
    reference::fill(out, std::nan(""));
    plan.run(x.data, w.data, out.data, bias.data, residual.data,
             {static_cast<std::byte*>(space.data), static_cast<std::size_t>(space.size())});
    return plan.describe();
  };
  std::string description = run(1);
  SCOPED_TRACE(concat(description, layer ? ", prepared" : "", "; strides ", x.strides, w.strides,
                      out.strides));
  // A few lone results can be all cancellation, so they get more room.
  EXPECT_LE(reference::relative_error(out, conv.result()),
            reference::conv_tolerance(dtype) * (out.size() < 64 ? 20 : 1));
  EXPECT_TRUE(out.gaps_untouched());
  const Tensor serial = Tensor::copy_of(out, dtype);
  const std::string threaded = run(static_cast<int>(random.between(2, 5)));
  EXPECT_TRUE(same_bits(out, serial)) << threaded;
  return description;
}

/// Images that are large enough for the filters, with no, one or two batch axes.
Dims images_for(const Dims& w_shape, const ConvOptions& options, Index slack, Random& random) {
  Dims shape;
  for (Index axes = random.pick({0, 1, 1, 1, 1, 2}); axes > 0; --axes) {
    shape.push_back(random.between(1, 2));
  }
  shape.push_back(w_shape[1] * options.groups);
  for (int axis = 0; axis < 2; ++axis) {
    const Index span = (w_shape[2 + axis] - 1) * options.dilation[axis] + 1;
    shape.push_back(greater(span - 2 * options.padding[axis], 1) + random.between(0, slack));
  }
  return shape;
}

ConvOptions random_geometry(Random& random) {
  ConvOptions options;
  options.same_padding = random.one_in(6);
  for (int axis = 0; axis < 2; ++axis) {
    options.dilation[axis] = random.pick({1, 1, 1, 1, 2, 9});
    if (options.same_padding) continue;
    options.stride[axis] = random.pick({1, 1, 1, 2, 2, 5});
    options.padding[axis] = random.pick({0, 0, 1, 1, 2, 4});
  }
  return options;
}

ConvOptions winograd_options(int tile, Index padding) {
  return {
      .padding = {padding, padding}, .algorithm = ConvAlgorithm::winograd, .winograd_tile = tile};
}

TW_ISA_SUITE(ConvProperties);

TEST_P(ConvProperties, AnyGeometryMatchesTheReference) {
  Random random(1);
  for (int trial = 0; trial < 150; ++trial) {
    ConvOptions options = random_geometry(random);
    options.groups = random.pick({1, 1, 1, 2, 3});
    const Dims w_shape{options.groups * random.pick({1, 2, 5, 16, 19}),
                       random.pick({1, 2, 3, 8, 17}), random.between(1, 4), random.between(1, 4)};
    check_conv(images_for(w_shape, options, 7, random), w_shape, options, random);
  }
}

TEST_P(ConvProperties, TapsOverThePaddingAreSkipped) {
  Random random(7);
  for (int trial = 0; trial < 30; ++trial) {
    ConvOptions options = random_geometry(random);
    options.algorithm = ConvAlgorithm::direct;
    const Dims w_shape{random.pick({3, 20, 50}), random.pick({34, 70, 128}), random.between(1, 4),
                       random.between(2, 4)};
    check_conv(images_for(w_shape, options, 5, random), w_shape, options, random);
  }
  const Layout x = channels_last_layout(DType::f32, {1, 128, 28, 28}),
               w(DType::f32, {64, 128, 3, 3});
  const ConvOptions padded{.stride = {2, 2}, .padding = {1, 1}};
  EXPECT_NE(ConvPlan(x, w, conv2d_result(x, w, padded), padded).describe().find("in place"),
            std::string::npos);
}

TEST_P(ConvProperties, PointwiseOnPlanesMatchesTheReference) {
  Random random(8);
  int on_planes = 0;
  for (int trial = 0; trial < 30; ++trial) {
    const ConvOptions options{.groups = random.pick({1, 1, 3})};
    const Dims w_shape{options.groups * random.pick({3, 8, 21}), random.pick({2, 7, 16}), 1, 1};
    const Dims x_shape{2, w_shape[1] * options.groups, random.between(9, 30), 13};
    on_planes += check_conv(x_shape, w_shape, options, random).find("planes") != std::string::npos;
  }
  EXPECT_GT(on_planes, 0);
}

TEST_P(ConvProperties, PointwiseMatchesTheReference) {
  Random random(2);
  for (int trial = 0; trial < 40; ++trial) {
    const ConvOptions options{.stride = {random.pick({1, 1, 2}), random.pick({1, 1, 2})}};
    const Dims w_shape{random.pick({16, 24, 48, 80}), random.pick({7, 16, 30}), 1, 1};
    check_conv(images_for(w_shape, options, 8, random), w_shape, options, random);
  }
}

TEST_P(ConvProperties, DepthwiseMatchesTheReference) {
  Random random(3);
  for (int trial = 0; trial < 80; ++trial) {
    const bool usual = !random.one_in(3);
    const Index stride = random.between(1, 2), side = random.pick({3, 3, 5, 7});
    const Index padding = random.between(0, side / 2);
    ConvOptions options{.stride = {stride, stride}, .padding = {padding, padding}};
    if (!usual) options = random_geometry(random);
    options.groups = random.pick({4, 16, 16, 32, 37});
    const Dims w_shape{options.groups * random.pick({1, 1, 1, 1, 2, 3}), 1,
                       usual ? side : random.between(1, 5), usual ? side : random.between(1, 5)};
    const Dims x_shape = images_for(w_shape, options, usual ? 17 : 8, random);
    EXPECT_NE(check_conv(x_shape, w_shape, options, random).find("depthwise"), std::string::npos);
  }
}

TEST_P(ConvProperties, EveryWinogradTileMatchesTheReference) {
  Random random(4);
  for (int trial = 0; trial < 80; ++trial) {
    const int tile = random.pick({2, 4, 5, 6, 8});
    ConvOptions options = winograd_options(tile, random.pick({0, 1, 1, 3, 9}));
    options.groups = options.padding[0] > 1 ? 1 : random.pick({1, 1, 2, 4});
    const Dims w_shape{options.groups * random.pick({1, 4, 5, 16}), random.pick({1, 3, 4, 16}), 3,
                       3};
    const std::string plan =
        check_conv(images_for(w_shape, options, 12, random), w_shape, options, random);
    EXPECT_NE(plan.find(concat("F(", tile, ",3)")), std::string::npos);
  }
}

TEST_P(ConvProperties, SeveralPassesAndBlocksOfFilters) {
  Random random(5);
  for (int trial = 0; trial < 3; ++trial) {
    check_conv({1, 112, 4, 5}, {80, 112, 3, 3}, winograd_options(6, 0), random);
    check_conv({1, 16, 4, 80}, {16, 16, 3, 3}, winograd_options(2, 1), random);
    check_conv({1, 699, 2, 4}, {80, 699, 1, 1}, {}, random);
    check_conv({2, 75, 4, 4}, {32, 75, 3, 3}, {.stride = {2, 2}, .padding = {1, 1}}, random);
  }
}

TEST_P(ConvProperties, LargeEnoughForManyTasks) {
  Random random(6);
  for (int trial = 0; trial < 3; ++trial) {
    check_conv({3, 16, 21, 19}, {trial == 0 ? 144 : 32, 16, 3, 3}, winograd_options(4, 1), random);
    check_conv({2, 3, 70, 61}, {16, 3, 5, 5}, {.stride = {2, 2}, .padding = {2, 2}}, random);
    check_conv({1, 3, 16, 32}, {20, 3, 16, 16}, {.stride = {16, 16}}, random);
    check_conv({2, 4, 150, 140}, {4, 4, 3, 3}, winograd_options(5, 1), random);
    check_conv({1, 4, 3, 2500}, {16, 4, 2, 3}, {.padding = {0, 1}}, random);
    check_conv({5, 64, 9, 9}, {200, 64, 1, 1}, {}, random);
    check_conv({1, 144, 30, 33}, {144, 1, 3, 3}, {.padding = {1, 1}, .groups = 144}, random);
  }
}

// The raw filters are also too large to transform at once.
TEST_P(ConvProperties, LargeSumsStayWithinTheBoundAndTheScratchLimit) {
  const auto x = Tensor::random(DType::f32, {1, 1024, 12, 12}, 1);
  const auto w = Tensor::random(DType::f32, {256, 1024, 3, 3}, 2);
  const Tensor out(DType::f32, {1, 256, 12, 12});
  set_num_threads(2);
  for (const int tile : {5, 6}) {
    const ConvPlan plan(x, w, out, winograd_options(tile, 1));
    EXPECT_LT(plan.workspace_bytes(), kMaxKeptScratchBytes);
    plan.run(x.data, w.data, out.data);
    const reference::Convolution conv{x, w, winograd_options(tile, 1)};
    EXPECT_LE(conv.sampled_error(out, 400), 5e-6);
  }
}

void check_lone_pixels(DType dtype, const ConvOptions& options, Range places) {
  const auto w = Tensor::random(dtype, {16, 256, 3, 3}, 1);
  const auto pixel = Tensor::random(dtype, {256}, 2);
  const Conv2d layer(w, {}, options);
  for (Index place = places.begin; place < places.end; ++place) {
    const Tensor x(dtype, {1, 256, 26, 26}), out(dtype, {1, 16, 24, 24});
    for (Index c = 0; c < 256; ++c)
      reference::set(x, {0, c, place, place}, reference::get_at(pixel, c));
    layer(x, out);
    // Only the nine outputs that see the pixel are not zero.
    const Tensor expected(DType::f64, out.shape);
    const View near(static_cast<char*>(x.data) + (place - 2) * 27 * size_of(dtype),
                    Layout(x.dtype, {1, 256, 5, 5}, x.strides));
    const Tensor nine = reference::Convolution{near, w}.result();
    reference::for_each_index(nine.shape, [&](const Dims& at) {
      reference::set(expected, {0, at[1], place - 2 + at[2], place - 2 + at[3]},
                     reference::get(nine, at));
    });
    EXPECT_LE(reference::relative_error(out, expected), reference::conv_tolerance(dtype)) << place;
  }
}

TEST_P(ConvProperties, LargeLonePixelsStayWithinTheBoundAtEveryPlaceInATile) {
  check_lone_pixels(DType::f32, {.algorithm = ConvAlgorithm::winograd}, {6, 12});
  check_lone_pixels(DType::f16, winograd_options(6, 0), {6, 12});
  check_lone_pixels(DType::bf16, winograd_options(8, 0), {8, 16});
}

TEST(ConvLayer, KeepsItsOwnFiltersAndTransformsThemOnce) {
  const auto x = Tensor::random(DType::f32, {1, 8, 9, 9}, 1);
  const auto w = Tensor::random(DType::f32, {8, 8, 3, 3}, 2);
  const Tensor expected = reference::Convolution{x, w}.result();
  const Conv2d layer(w, {}, {.algorithm = ConvAlgorithm::winograd});
  reference::fill(w, 0);
  const Index unused = layer.bytes();
  const auto check = [&] {
    const Tensor out(DType::f32, expected.shape);
    layer(x, out);
    EXPECT_LE(reference::relative_error(out, expected), 5e-6);
  };
  std::thread other(check);
  check();
  other.join();
  const Index used = layer.bytes();
  EXPECT_GT(used, unused);
  check();
  EXPECT_EQ(layer.bytes(), used);
}

TEST(ConvPlans, VggAtBatch64TakesWinogradInBoundedScratch) {
  const ExecutorScope many(
      {.threads = 16, .parallel_for = [](void*, int, Executor::Job, void*) {}});
  for (const auto& [channels, side] : {std::pair{64, 226}, {128, 114}, {256, 58}, {512, 30}}) {
    const Layout x = merged_layout(DType::f32, {64, channels, side, side}, 4);
    const Layout w(DType::f32, {channels, channels, 3, 3});
    const ConvPlan plan(x, w, conv2d_result(x, w));
    EXPECT_NE(plan.describe().find("Winograd"), std::string::npos);
    EXPECT_LT(plan.workspace_bytes(), 64'000'000) << plan.describe();
  }
}

TEST(ConvPlans, ResultsAreStoredLikeTheInput) {
  const Layout w(DType::f32, {6, 4, 3, 3});
  const Dims in{4, 4, 7, 8}, out{4, 6, 5, 6};
  EXPECT_EQ(conv2d_result({DType::f32, in}, w), Layout(DType::f32, out));
  EXPECT_EQ(conv2d_result(channels_last_layout(DType::f32, in), w),
            channels_last_layout(DType::f32, out));
  for (const Index merge : {2, 4}) {
    EXPECT_EQ(conv2d_result(merged_layout(DType::f32, in, merge), w),
              merged_layout(DType::f32, out, merge));
  }
}

}  // namespace
}  // namespace tilewright::testing
