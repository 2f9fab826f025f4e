// The overlap check against the bytes themselves.
#include <gtest/gtest.h>

#include <bitset>

#include "base/validate.hpp"
#include "support/guarded_tensor.hpp"

namespace tilewright::testing {
namespace {

TEST(Overlap, NeverMissesASharedByteAndTellsMostInterleavingsApart) {
  Random random(1);
  alignas(8) static char memory[2048];
  int apart = 0, recognised = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    const Index pitch = random.between(6, 12);
    View views[2];
    std::bitset<sizeof memory> bytes[2];
    for (int i = 0; i < 2; ++i) {
      const DType dtype = random.pick({DType::f32, DType::f32, DType::bf16});
      const Index start = 1024 + 4 * random.between(0, 12), element = size_of(dtype);
      const Dims strides{random.pick({pitch, -pitch, 2 * pitch}) * 4 / element,
                         random.between(-1, 2)};
      views[i] = {memory + start,
                  Layout(dtype, {random.between(1, 5), random.between(1, 4)}, strides)};
      reference::for_each_index(views[i].shape, [&](const Dims& index) {
        for (Index byte = 0; byte < element; ++byte)
          bytes[i][start + reference::offset_of(views[i], index) * element + byte] = true;
      });
    }
    const bool reported = may_overlap(views[0], views[0].data, views[1], views[1].data);
    ASSERT_TRUE(reported || (bytes[0] & bytes[1]).none()) << trial;
    apart += (bytes[0] & bytes[1]).none();
    recognised += !reported;
  }
  EXPECT_GT(recognised, apart * 3 / 4);
}

}  // namespace
}  // namespace tilewright::testing
