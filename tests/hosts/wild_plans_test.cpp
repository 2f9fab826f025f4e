// Plans for sizes that agree with each other but are absurd. UBSan sees any that overflows.
#include <gtest/gtest.h>

#include "hosts/c_calls.hpp"
#include "hosts/failing_allocator.hpp"
#include "tilewright/conv.hpp"

namespace tilewright::testing {
namespace {

Index wild_size(Random& random) {
  if (random.one_in(5)) return random.pick<Index>({0, 1, INT64_MAX});
  return (Index{1} << random.between(10, 62)) + random.pick<Index>({0, 0, -1, 1});
}

/// Replaces one size wherever it stands, so that the arrays still tend to fit together.
void make_one_size_wild(CCall& call, Random& random) {
  const Dims shape = call.arrays[random.between(0, std::ssize(call.arrays) - 1)].shape;
  const Index before = shape[random.between(0, shape.size() - 1)], after = wild_size(random);
  for (CArray& array : call.arrays) {
    array.strides = {};
    for (int axis = 0; axis < array.shape.size(); ++axis) {
      if (array.shape[axis] == before) array.shape[axis] = after;
    }
  }
}

constexpr Index kLargestTableBytes = 1 << 18;

TEST(WildPlans, AreMadeOrRefused) {
  Random random(4);
  int made = 0;
  for (int round = 0; round < 3000; ++round) {
    CCall call = random_c_call(random);
    if (!call.plan) continue;
    do make_one_size_wild(call, random);
    while (random.one_in(3));
    for (Index* size : call.sizes) {
      if (random.one_in(8)) *size = wild_size(random);
    }
    const CCall::Views views = call.views();
    const AllocationLimit limit(INT64_MAX, kLargestTableBytes);
    const tw_status status = call.plan(views);
    ASSERT_NE(status, TW_INTERNAL_ERROR) << tw_last_error();
    made += status == TW_OK;
  }
  EXPECT_GT(made, 500);
}

// The C interface has no plan for these.
TEST(WildPlans, OfConvolutionsAreMadeOrRefused) {
  Random random(5);
  const auto size = [&](Index usual) { return random.one_in(7) ? wild_size(random) : usual; };
  int made = 0;
  for (int round = 0; round < 2000; ++round) {
    const Index channels = size(8);
    const bool depthwise = random.one_in(4);
    const ConvOptions options{.stride = {size(1), 1},
                              .padding = {size(1), size(0)},
                              .dilation = {1, size(1)},
                              .groups = depthwise ? channels : 1};
    try {
      const AllocationLimit limit(INT64_MAX, kLargestTableBytes);
      const Layout x(DType::f32, {size(2), channels, size(9), size(9)});
      const Layout w(DType::f32,
                     {depthwise ? channels : size(8), depthwise ? 1 : channels, size(3), size(3)});
      ASSERT_GE(ConvPlan(x, w, conv2d_result(x, w, options), options).workspace_bytes(), 0);
      ++made;
    } catch (const Error&) {
    } catch (const std::bad_alloc&) {
    }
  }
  EXPECT_GT(made, 500);
}

}  // namespace
}  // namespace tilewright::testing
