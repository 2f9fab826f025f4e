// Bad arguments name their cause and leave the output alone.
#include "reference/conv.hpp"
#include "support/guarded_tensor.hpp"
#include "support/isa_test.hpp"

namespace tilewright::testing {
namespace {

class ConvErrors : public ::testing::Test {
 protected:
  using Tensor = reference::Tensor;

  void expect_refusal(const std::string& cause, ErrorCode code = ErrorCode::invalid_value) {
    const Tensor before = Tensor::copy_of(out, out.dtype);
    EXPECT_TRUE(fails_with(code, cause, [&] { conv2d(x, w, out, options, bias, residual); }));
    EXPECT_TRUE(same_bits(out, before));
  }

  const Tensor images = Tensor::random(DType::f32, {1, 4, 6, 6}, 1);
  const Tensor filters = Tensor::random(DType::f32, {2, 4, 3, 3}, 2);
  const Tensor out = Tensor::random(DType::f32, {1, 2, 4, 4}, 3);
  View x = images, w = filters;
  ConvOptions options;
  std::optional<View> bias, residual;
};

TEST_F(ConvErrors, MismatchedChannels) {
  x.shape[1] = 3;
  expect_refusal("conv2d: x has 3 channels but w");
}

TEST_F(ConvErrors, KernelLargerThanThePaddedImage) {
  options.dilation = {1, 3};
  expect_refusal("larger than the padded image: its width is 7 against 6");
}

TEST_F(ConvErrors, BadOptions) {
  const std::pair<ConvOptions, const char*> cases[] = {
      {{.stride = {1, 0}}, "the stride must be from 1"},
      {{.padding = {-1, 0}}, "the padding must be from 0"},
      {{.padding = {INT64_MAX, 0}}, "the padding must be from 0"},
      {{.dilation = {0, 1}}, "the dilation must be from 1"},
      {{.groups = 0}, "cannot form 0 groups"},
      {{.groups = 4}, "cannot form 4 groups"},
      {{.stride = {2, 2}, .same_padding = true}, "'same' padding needs a stride of 1"},
      {{.activation = Activation(99)}, "activation"},
      {{.algorithm = ConvAlgorithm(3)}, "the algorithm is unknown"},
      {{.stride = {2, 2}, .algorithm = ConvAlgorithm::winograd}, "Winograd needs 3x3"},
      {{.algorithm = ConvAlgorithm::winograd, .winograd_tile = 3}, "winograd_tile must be"},
      {{.padding = {1, 1}}, "out has shape"}};
  for (const auto& [bad, cause] : cases) {
    options = bad;
    expect_refusal(cause);
  }
}

TEST_F(ConvErrors, BadRanksAndTypes) {
  x = {images.data, Layout(DType::f32, {6, 6})};
  expect_refusal("x has shape");
  x.dtype = DType::bf16;
  expect_refusal("x has the type bfloat16", ErrorCode::invalid_type);
  w = {filters.data, Layout(DType::f32, {2, 4, 0, 3})};
  expect_refusal("w has shape");
  w.dtype = DType::i32;
  expect_refusal("w has the type int32", ErrorCode::invalid_type);
}

TEST_F(ConvErrors, BadBiasAndResidual) {
  bias = View(images.data, Layout(DType::f32, {3}));
  expect_refusal("but there are 2 filters");
  bias = View(nullptr, Layout(DType::f32, {2}));
  expect_refusal("bias is a null pointer");
  bias.reset();
  residual = images;
  expect_refusal("residual has shape");
  residual = out;
  expect_refusal("the output overlaps residual");
}

TEST_F(ConvErrors, ShortWorkspace) {
  std::byte workspace[8];
  EXPECT_TRUE(fails_with(ErrorCode::invalid_value, "the workspace has 8 bytes", [&] {
    ConvPlan(x, w, out).run(x.data, w.data, out.data, nullptr, nullptr, workspace);
  }));
}

}  // namespace
}  // namespace tilewright::testing
