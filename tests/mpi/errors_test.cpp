#include <sys/mman.h>
#include <sys/resource.h>

#include <complex>

#include "base/errors.hpp"
#include "tilewright/c/mpi.h"
#include "world.hpp"

namespace tilewright::mpi {
namespace {

using testing::fails_with;

bool is_last_rank() { return world_rank() + 1 == world_size(); }
std::string on_last_rank(const char* text) {
  return concat(text, " (on rank ", world_size() - 1, ")");
}

TEST(MpiErrors, RanksThatDisagreeAllFail) {
  if (world_size() == 1) return;
  const Index extra = is_last_rank() ? 1 : 0;
  bigint::Limb limbs[16] = {};
  const auto refuses = [](const char* text, const std::function<void()>& call) {
    return fails_with(ErrorCode::invalid_value, text, call);
  };
  EXPECT_TRUE(refuses("mpi.fft: the ranks disagree on the length of axis 1, from 8 to 9", [&] {
    const FftPlan plan(MPI_COMM_WORLD, DType::c64, {8, 8 + extra});
  }));
  EXPECT_TRUE(refuses("disagree on the direction", [&] {
    const FftPlan plan(MPI_COMM_WORLD, DType::c64, {8}, {.inverse = is_last_rank()});
  }));
  EXPECT_TRUE(refuses("mpi.multiply: the ranks disagree on b_size, from 2 to 3", [&] {
    multiply(MPI_COMM_WORLD, limbs, limbs + 8, 2, limbs + 12, 2 + extra);
  }));
  EXPECT_TRUE(refuses("different operations", [&] {
    if (is_last_rank()) multiply(MPI_COMM_WORLD, limbs, limbs + 8, 2, limbs + 12, 2);
    const FftPlan plan(MPI_COMM_WORLD, DType::c64, {8});
  }));
}

TEST(MpiErrors, BadPlansAreRefused) {
  const auto refuses = [](const char* text, const Dims& shape, const FftOptions& options = {}) {
    return fails_with(ErrorCode::invalid_value, text,
                      [&] { const FftPlan plan(MPI_COMM_WORLD, DType::c64, shape, options); });
  };
  EXPECT_TRUE(refuses("1, 2 or 3 axes", {2, 2, 2, 2}));
  EXPECT_TRUE(refuses("must have from 1 to", {4, 0}));
  EXPECT_TRUE(refuses("must have from 1 to", {Index{1} << 39, Index{1} << 39}));
  EXPECT_TRUE(refuses("unknown order", {4}, {.order = static_cast<Order>(3)}));
  EXPECT_TRUE(refuses("unknown norm", {4, 4}, {.norm = static_cast<FftNorm>(3)}));
  EXPECT_TRUE(refuses("piece_bytes", {4}, {.piece_bytes = -1}));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_type, "complex64 or complex128",
                         [] { const FftPlan plan(MPI_COMM_WORLD, DType::f32, {4}); }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_value, "communicator is null",
                         [] { const FftPlan plan(MPI_COMM_NULL, DType::c64, {4}); }));
}

TEST(MpiErrors, OneRanksBadPointerFailsAllAndLeavesOutputsAlone) {
  FftPlan plan(MPI_COMM_WORLD, DType::c64, {64}, {.norm = FftNorm::forward});
  std::vector<std::complex<float>> input(64, 1), output(64, 7);
  EXPECT_TRUE(fails_with(ErrorCode::invalid_value, on_last_rank(""), [&] {
    plan.run(is_last_rank() ? nullptr : input.data(), output.data());
  }));
  EXPECT_EQ(output, std::vector<std::complex<float>>(64, 7));
  plan.run(input.data(), output.data());
  EXPECT_EQ(output[0], world_rank() == 0 ? 1.0F : 0.0F) << "the plan still works";

  std::vector<bigint::Limb> limbs(64, 7);
  EXPECT_TRUE(fails_with(ErrorCode::invalid_value, on_last_rank("overlaps an operand"), [&] {
    multiply(MPI_COMM_WORLD, &limbs[is_last_rank() ? 32 : 0], &limbs[32], 16, &limbs[48], 16);
  }));
  EXPECT_EQ(limbs, std::vector<bigint::Limb>(64, 7));

  const std::int64_t length = 8;
  tw_mpi_fft_plan* handle = nullptr;
  EXPECT_EQ(tw_mpi_fft_plan_create(MPI_COMM_WORLD, TW_C64, 1, is_last_rank() ? nullptr : &length,
                                   nullptr, &handle),
            TW_INVALID_VALUE);
  EXPECT_EQ(tw_last_error(), on_last_rank("mpi.fft: shape or plan is a null pointer"));
}

/// Multiplies in address space that must not be touched.
::testing::AssertionResult product_lacks_memory(Index size, const std::string& text,
                                                rlim_t data_limit) {
  const Index bytes = 4 * size * sizeof(bigint::Limb);
  void* const range =
      mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  EXPECT_NE(range, MAP_FAILED);
  auto* const a = static_cast<bigint::Limb*>(range);
  rlimit usual{};
  getrlimit(RLIMIT_DATA, &usual);
  const rlimit tight{std::min(data_limit, usual.rlim_cur), usual.rlim_max};
  setrlimit(RLIMIT_DATA, &tight);
  auto result = fails_with(ErrorCode::out_of_memory, text, [&] {
    multiply(MPI_COMM_WORLD, a + 2 * size, a, size, a + size, size);
  });
  setrlimit(RLIMIT_DATA, &usual);
  munmap(range, bytes);
  return result;
}

TEST(MpiErrors, OneRankThatCannotAllocateFailsAll) {
  const rlim_t limit = is_last_rank() ? rlim_t{96} << 20 : RLIM_INFINITY;
  EXPECT_TRUE(product_lacks_memory(world_size() * (Index{2} << 20), on_last_rank("bytes"), limit));
}

TEST(MpiErrors, AProductTooLargeForTheMachineIsRefused) {
  EXPECT_TRUE(product_lacks_memory(Index{1} << 37, "mpi.multiply: needs ", RLIM_INFINITY));
}

}  // namespace
}  // namespace tilewright::mpi
