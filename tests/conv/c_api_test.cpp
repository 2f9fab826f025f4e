// The C interface and FALCON's.
#include <thread>

#include "reference/conv.hpp"
#include "support/guarded_tensor.hpp"
#include "support/isa_test.hpp"
#include "tilewright/falcon.h"
#include "tilewright/tilewright.h"

namespace tilewright::testing {
namespace {

using reference::Tensor;

tw_view c_view(const View& view) {
  return {view.data, static_cast<int>(view.dtype), view.rank(), view.shape.begin(),
          view.strides.begin()};
}

float* floats(const MutableView& view) { return static_cast<float*>(view.data); }

TEST(ConvC, CallAndLayerMatchTheReference) {
  const auto x = Tensor::random(DType::f32, {2, 4, 9, 8}, 1);
  const auto w = Tensor::random(DType::f32, {6, 2, 3, 2}, 2);
  const auto bias = Tensor::random(DType::f32, {6}, 3);
  const tw_view c_x = c_view(x), c_w = c_view(w), c_bias = c_view(bias);
  const tw_conv_options options = {{2, 1}, {1, 0}, {1, 2}, 2, 0, "relu", "direct"};
  Index shape[4];
  ASSERT_EQ(tw_conv2d_shape(&c_x, &c_w, &options, shape), TW_OK);
  const Tensor out(DType::f32, Dims(std::span(shape)));
  const auto residual = Tensor::random(DType::f32, out.shape, 4);
  const tw_view c_out = c_view(out), c_residual = c_view(residual);
  const ConvOptions same{{2, 1}, {1, 0}, {1, 2}, 2, false, Activation::relu};
  const Tensor expected = reference::Convolution{x, w, same, bias, residual}.result();

  ASSERT_EQ(tw_conv2d(&c_x, &c_w, &c_bias, &c_residual, &c_out, &options), TW_OK);
  EXPECT_LE(reference::relative_error(out, expected), 5e-6);
  reference::fill(out, 0);
  tw_conv_layer* layer = nullptr;
  ASSERT_EQ(tw_conv_layer_create(&c_w, &c_bias, &options, &layer), TW_OK);
  EXPECT_EQ(tw_conv_layer_run(layer, &c_x, &c_residual, &c_out), TW_OK);
  EXPECT_LE(reference::relative_error(out, expected), 5e-6);
  tw_conv_layer_destroy(layer);

  const tw_conv_options defaults = TW_CONV_DEFAULTS;
  EXPECT_EQ(tw_conv2d(&c_x, &c_w, nullptr, nullptr, &c_out, &defaults), TW_INVALID_VALUE);
  EXPECT_NE(std::string(tw_last_error()).find("x has 4 channels"), std::string::npos);
  EXPECT_EQ(tw_conv_layer_run(nullptr, &c_x, nullptr, &c_out), TW_INVALID_VALUE);
}

/// Spells the layout out, so that it checks `merged_layout` too.
GuardedTensor falcon_images(Index merge, Index batch, Index channels, Index side) {
  const Index plane = side * side;
  return GuardedTensor({DType::f32,
                        {batch / merge, merge, channels, side, side},
                        {channels * merge * plane, plane, merge * plane, side, 1}});
}

void check_falcon(int merge, int side) {
  const auto x = falcon_images(merge, 4, 19, side), out = falcon_images(merge, 4, 17, side - 2);
  const auto w = Tensor::random(DType::f32, {17, 19, 3, 3}, 1);
  reference::fill_random(x, side);
  fal_conv(merge, floats(x), side, 19, floats(w), 17, 4, floats(out));
  EXPECT_LE(reference::relative_error(out, reference::Convolution{x, w}.result()), 5e-6);
}

TEST(Falcon, EveryMergeFactorAndOddSizesFromSeveralThreads) {
  falcon_init_lib();
  std::thread first(check_falcon, 1, 13), second(check_falcon, 2, 10);
  check_falcon(4, 3);
  first.join();
  second.join();
  falcon_free_lib();
  check_falcon(4, 7);
}

TEST(Falcon, AMergeFactorThatDoesNotDivideTheBatchWritesNothing) {
  const auto x = Tensor::random(DType::f32, {4, 1, 4, 4}, 1);
  const auto w = Tensor::random(DType::f32, {1, 1, 3, 3}, 2);
  const Tensor out(DType::f32, {4, 1, 2, 2});
  for (const int merge : {3, 0, -2}) {
    ::testing::internal::CaptureStderr();
    fal_conv(merge, floats(x), 4, 1, floats(w), 1, 4, floats(out));
    const std::string cause = concat("the merge factor ", merge, " does not divide the batch of 4");
    EXPECT_NE(::testing::internal::GetCapturedStderr().find(cause), std::string::npos);
    EXPECT_NE(std::string(tw_last_error()).find(cause), std::string::npos);
    EXPECT_TRUE(same_bits(out, Tensor(DType::f32, out.shape)));
  }
}

}  // namespace
}  // namespace tilewright::testing
