#include "fft/checks.hpp"

namespace tilewright::testing {
namespace {

TW_ISA_SUITE(FftConvolve);

/// The middle of `full` that has the given shape.
View middle_of(const View& full, const Dims& shape) {
  Index offset = 0;
  for (int axis = 0; axis < full.rank(); ++axis) {
    offset += (full.shape[axis] - shape[axis]) / 2 * full.strides[axis];
  }
  return {static_cast<const char*>(full.data) + offset * size_of(full.dtype),
          Layout(full.dtype, shape, full.strides)};
}

TEST_P(FftConvolve, MatchesTheDirectSum) {
  Random random(1);
  for (int round = 0; round < 40; ++round) {
    const auto mode = random.pick({ConvolveMode::full, ConvolveMode::same, ConvolveMode::valid});
    const DType dtype = random.pick({DType::f32, DType::f64, DType::c64, DType::c128});
    Dims a_shape, b_shape, axes;
    const Index rank = random.between(1, 3);
    for (int axis = 0; axis < rank; ++axis) {
      Index m = random.between(1, 24 / rank / rank + 2), n = random.between(1, m);
      // Where one side has a single element, broadcasting is convolution.
      if (axis == rank / 2 || random.one_in(2)) {
        axes.push_back(axis);
      } else {
        n = 1;
      }
      if (mode != ConvolveMode::valid && random.one_in(2)) std::swap(m, n);
      a_shape.push_back(m);
      b_shape.push_back(n);
    }
    const GuardedTensor a = GuardedTensor::random(dtype, a_shape, random);
    const GuardedTensor b = GuardedTensor::random(dtype, b_shape, random);
    const GuardedTensor output =
        GuardedTensor::random(dtype, fft_convolve_layout(a, b, mode, axes).shape, random);
    fft_convolve(a, b, output, mode, axes);
    const Tensor full = reference::convolve(a, b);
    EXPECT_LE(reference::relative_error(output, middle_of(full, output.shape)),
              3 * tolerance(output, full.size()))
        << concat(a_shape, " with ", b_shape, " along ", axes);
    EXPECT_TRUE(output.gaps_untouched());
  }
}

TEST(FftConvolveShapes, FollowTheMode) {
  const Layout a(DType::f32, {4, 10}), b(DType::f32, {4, 3}), tall(DType::f32, {5, 3});
  EXPECT_EQ(fft_convolve_layout(a, b).shape, Dims({7, 12}));
  EXPECT_EQ(fft_convolve_layout(a, b, ConvolveMode::full, {1}).shape, Dims({4, 12}));
  EXPECT_EQ(fft_convolve_layout(b, a, ConvolveMode::same).shape, Dims({4, 3}));
  EXPECT_EQ(fft_convolve_layout(b, a, ConvolveMode::valid).shape, Dims({1, 8}));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_value, "at least as large",
                         [&] { fft_convolve_layout(a, tall, ConvolveMode::valid); }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_value, "do not broadcast",
                         [&] { fft_convolve_layout(a, tall, ConvolveMode::full, {1}); }));
}

}  // namespace
}  // namespace tilewright::testing
