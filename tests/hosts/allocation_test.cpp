// Memory runs out at each point of each operation.
#include <gtest/gtest.h>

#include <cstring>

#include "hosts/failing_allocator.hpp"
#include "hosts/workloads.hpp"
#include "tilewright/fft.hpp"

namespace tilewright::testing {
namespace {

bool completes_within(Index allocations, const Job& job, const MutableView& output) {
  release_scratch();
  clear_fft_cache();
  try {
    const AllocationLimit limit(allocations);
    job.call(job.inputs, output);
    return true;
  } catch (const std::bad_alloc&) {
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
  }
  return false;
}

TEST(Allocation, AFailureAnywhereIsReportedAndLeavesTheOutputAlone) {
  set_num_threads(3);
  for (const Job& job : all_jobs()) {
    const reference::Tensor output(job.expected.dtype, job.expected.shape);
    const std::vector<char> zeros(output.size() * size_of(output.dtype));
    // Each of the first hundred allocations, and a sample of the later ones.
    for (Index count = 0; !completes_within(count, job, output); count += 1 + count / 100) {
      ASSERT_EQ(std::memcmp(output.data, zeros.data(), zeros.size()), 0)
          << job.name << " wrote before allocation " << count;
    }
    EXPECT_TRUE(job.is_expected(output)) << job.name;
  }
}

}  // namespace
}  // namespace tilewright::testing
