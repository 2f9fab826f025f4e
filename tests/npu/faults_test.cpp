#include "support/guarded_tensor.hpp"
#include "support/isa_test.hpp"
#include "tilewright/npu.hpp"

namespace tilewright::npu {
namespace {

// Each test plants one fault in the default design, on one core.
class NpuFaults : public ::testing::Test {
 protected:
  Fifo& fifo(const std::string& name) {
    return *std::find_if(design.fifos.begin(), design.fifos.end(),
                         [&](const Fifo& each) { return each.name == name; });
  }
  std::vector<Step>& outer_loop() { return design.cores[0].program[0].body; }
  std::vector<Step>& inner_loop() { return outer_loop()[2].body; }
  Transfer& a_transfer() { return design.sequence[0][0]; }
  Transfer& y_transfer() { return design.sequence[0][1]; }

  void expect_found(const std::string& cause) {
    EXPECT_TRUE(testing::fails_with(ErrorCode::invalid_value, cause, [&] { estimate(design); }));
  }

  Design design = plan({288, 288});
};

TEST_F(NpuFaults, HalfReadTile) {
  fifo("a0_0").to_stream = {{8, 2}, {32, 32}, {2, 1}};
  expect_found("a0_0 on memory tile (0, 1): 512 of 1024 elements are never read, the first at 16");
}

TEST_F(NpuFaults, FifoShallowerThanAnAcquire) {
  fifo("x").depth = 1;
  inner_loop()[1].count = 2;
  expect_found("acquires 2 objects of x, which is too shallow at depth 1");
}

TEST_F(NpuFaults, FifoTooShallowForTheHostsOrder) {
  // The host sends all of x before any of a, which works only if the core can hold it.
  design = plan({32, 96});
  const Batch all = design.sequence[0];
  design.sequence = {{all[2]}, {all[0], all[1]}};
  expect_found("FIFO x waits for core (0, 2), where it is full: it is too shallow");
  expect_found("core (0, 2) waits for an object of a0_0");
  fifo("x").depth = 3;
  EXPECT_TRUE(check(design).empty());
}

TEST_F(NpuFaults, MissingRelease) {
  inner_loop().pop_back();
  expect_found("deadlock:\n  core (0, 2) is missing a release of x");
  design = plan({32, 32});
  inner_loop().pop_back();
  expect_found("core (0, 2) is missing a release of x");
  design = plan({288, 288});
  outer_loop().pop_back();
  expect_found("core (0, 2) is missing a release of y0_0");
  expect_found("the host waits for its transfer on y0");
}

TEST_F(NpuFaults, ReleaseOrUseOfWhatIsNotHeld) {
  inner_loop().push_back(inner_loop().back());
  expect_found("core (0, 2) releases 1 of x, but holds 0");
  inner_loop().erase(inner_loop().begin());
  expect_found("core (0, 2) uses a0_0 without having acquired it");
}

TEST_F(NpuFaults, MemoryOverflow) {
  design = plan({288, 288}, {"npu1", 1, {128, 128}});
  expect_found(
      "core (0, 2) needs 68096 bytes of memory, but the limit is 65536; use smaller tiles");
  design = plan({288, 288}, {"npu1", 16, {64, 128}});
  fifo("a0").depth = 8;
  expect_found("memory tile (0, 1) needs 526336 bytes of memory, but the limit is 524288");
  expect_found("memory tile (0, 1) needs 80 buffer descriptors, but the limit is 48");
}

TEST_F(NpuFaults, TooManyChannelsAndLocks) {
  design.fifos.push_back({"extra", {0, 0}, {{0, 2}}, 2, DType::bf16, 32});
  expect_found("core (0, 2) needs 3 input DMA channels, but the limit is 2");
  expect_found("shim tile (0, 0) needs 3 output DMA channels, but the limit is 2");
  for (int i = 0; i < 5; ++i) {
    design.fifos.push_back({concat("more", i), {1, 0}, {{0, 2}}, 2, DType::bf16, 32});
  }
  expect_found("core (0, 2) needs 18 locks, but the limit is 16");
}

TEST_F(NpuFaults, FieldsOfAPattern) {
  design.padded.k = 1 << 22;
  const std::pair<Pattern, const char*> cases[] = {
      {{{65, 0}, {}, {}, {1024, 1}}, "65 repeats in a pattern of a0, but the limit is 64"},
      {{{1024, 4}, {2, 1}}, "1024 steps before a wrap in a pattern of a0, but the limit is 1023"},
      {{{2, 4096}, {2048, 1}}, "1024 words a run"},
      {{{2, (1 << 21) + 2}, {512, 1}}, "1048577 words of stride"},
      {{{2, 0}, {512, 1}}, "has stride 0"},
      {{{2, 513}, {512, 1}}, "moves 4-byte units, but a stride of a0 is 1026 bytes"},
      {{{}, {}, {}, {}, {1024, 1}}, "5 loops"},
      {{{2, Index{1} << 31}, {512, 1}}, "the pattern reaches element"},
      {{{1000, 1}}, "no whole number of objects"}};
  for (const auto& [pattern, cause] : cases) {
    a_transfer().pattern = pattern;
    expect_found(cause);
  }
}

TEST_F(NpuFaults, TooManyTransfersAtOnce) {
  design.sequence[0].resize(17, Transfer(a_transfer()));
  expect_found("shim tile (0, 0) needs 17 buffer descriptors, but the limit is 16");
  expect_found("15 queued transfers on a0, but the limit is 4");
}

TEST_F(NpuFaults, HostElementsMissedOrWrittenTwice) {
  y_transfer().pattern = {{2, 128}, {144, 1}};
  expect_found("buffer c: element 128 is written twice");
  expect_found("buffer c: 16 of 288 elements are never written, the first at 272");
  a_transfer().pattern[0].stride = 0;
  expect_found("buffer a: 73728 of 82944 elements are never read");
}

TEST_F(NpuFaults, AMissingZeroShowsInTheResult) {
  outer_loop().erase(outer_loop().begin() + 1);
  const reference::Tensor a(DType::bf16, {288, 288}), x(DType::bf16, {288}), y(DType::f32, {288});
  emulate(design, a, x, y);
  EXPECT_NE(reference::get_at(y, 0), 0);
}

TEST_F(NpuFaults, ARefusedDesignLeavesTheOutputAlone) {
  inner_loop().pop_back();
  const reference::Tensor a(DType::bf16, {288, 288}), x(DType::bf16, {288}), y(DType::f32, {288});
  reference::fill(y, 7);
  EXPECT_THROW(emulate(design, a, x, y), Error);
  EXPECT_EQ(reference::get_at(y, 0), 7);
  EXPECT_THROW(emit_python(design, Form::iron), Error);
}

TEST(NpuPlan, RefusesWhatItCannotBuild) {
  const auto refuses = [](const char* cause, const Shape& shape, const PlanOptions& options) {
    return testing::fails_with(ErrorCode::invalid_value, cause, [&] { plan(shape, options); });
  };
  EXPECT_TRUE(refuses("unknown device 'npu3'", {8, 8}, {"npu3"}));
  EXPECT_TRUE(refuses("from 1 to 16 on npu1", {8, 8}, {"npu1", 17}));
  EXPECT_TRUE(refuses("m of the shape is 0", {0, 8}, {}));
  EXPECT_TRUE(refuses("the size of a", {1 << 30, 1 << 30}, {}));
  EXPECT_TRUE(refuses("multiple of 16", {8, 8}, {"npu1", 1, {8, 8}}));
  EXPECT_TRUE(refuses("full grid", {8, 8, 8}, {"npu1", 5}));
}

}  // namespace
}  // namespace tilewright::npu
