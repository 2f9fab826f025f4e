// What the library keeps, and what it does when memory runs out.
#include <malloc.h>

#include "support/guarded_tensor.hpp"
#include "support/isa_test.hpp"
#include "tilewright/attention.hpp"
#include "tilewright/matmul.hpp"

namespace tilewright::testing {
namespace {

Index heap_bytes() {
  const struct mallinfo2 info = mallinfo2();
  return static_cast<Index>(info.uordblks + info.hblkhd);
}

TEST(Memory, AThousandShapesKeepOnlyOneScratch) {
  const reference::Tensor in(DType::f32, {200 * 200}), out(DType::f32, {200 * 200});
  release_scratch();
  const Index before = heap_bytes();
  for (Index shape = 0; shape < 1000; ++shape) {
    const Index rows = 1 + shape % 125, depth = 1 + shape / 5;
    const View a(in.data, Layout(DType::f32, {rows, depth}));
    matmul(a, a.transposed(), {out.data, Layout(DType::f32, {rows, rows})});
    attention({a, a, a}, {{out.data, a}});
  }
  EXPECT_LE(heap_bytes() - before, kMaxKeptScratchBytes);
  release_scratch();
  EXPECT_LT(heap_bytes() - before, 100'000);
}

TEST(Memory, ScratchIsReusedUpToTheCapAndFreedAboveIt) {
  release_scratch();
  const Index before = heap_bytes();
  const std::byte* first = Scratch("test", 1 << 20).data();
  EXPECT_EQ(Scratch("test", 1 << 10).data(), first);
  EXPECT_NE(Scratch("test", kMaxKeptScratchBytes + 1).data(), nullptr);
  EXPECT_LT(heap_bytes() - before, 4 << 20);
}

TEST(Memory, FailedAllocationLeavesTheOutputAlone) {
  const reference::Tensor one(DType::f32, {1}, {1}), out(DType::f32, {1 << 20, 1});
  const View q(one.data, Layout(DType::f32, {1 << 20, 1}, {0, 0}));
  const View k(one.data, Layout(DType::f32, {1 << 30, 1}, {0, 0}));
  EXPECT_TRUE(fails_with(ErrorCode::out_of_memory, "attention: cannot allocate", [&] {
    attention({q, k, k}, {out}, {.backend = AttentionBackend::math});
  }));
  EXPECT_EQ(reference::get_at(out, 0), 0);
}

}  // namespace
}  // namespace tilewright::testing
