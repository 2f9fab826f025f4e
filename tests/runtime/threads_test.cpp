// The pool and executors, as hosts use them.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <vector>

#include "parallel/parallel.hpp"
#include "support/guarded_tensor.hpp"
#include "support/isa_test.hpp"
#include "tilewright/matmul.hpp"

namespace tilewright::testing {
namespace {

class Threads : public ::testing::Test {
 protected:
  Threads() {
    set_num_threads(1);
    matmul(a, a, serial);
    set_num_threads(4);
  }
  bool product_is_right() const {
    const reference::Tensor out(DType::f32, a.shape);
    matmul(a, a, out);
    return same_bits(out, serial);
  }

  const reference::Tensor a = reference::Tensor::random(DType::f32, {130, 130}, 1);
  const reference::Tensor serial{DType::f32, a.shape};
};

TEST_F(Threads, EveryTaskRunsOnceAndNoWorkerIsShared) {
  for (int round = 0; round < 2000; ++round) {
    std::vector<int> runs(round % 13);
    std::atomic<bool> busy[4] = {}, clashed = false;
    parallel_for(std::ssize(runs), 4, [&](Index task, int worker) {
      if (busy[worker].exchange(true)) clashed = true;
      ++runs[task];
      busy[worker] = false;
    });
    ASSERT_EQ(runs, std::vector<int>(runs.size(), 1));
    ASSERT_FALSE(clashed);
  }
}

TEST_F(Threads, ThePoolReallyRunsTasksSideBySide) {
  std::atomic<int> arrived = 0, met = 0;
  parallel_for(2, 2, [&](Index, int) {
    ++arrived;
    for (int wait = 0; wait < 20000 && arrived < 2; ++wait) usleep(500);
    met += arrived == 2;
  });
  EXPECT_EQ(met, 2);
}

TEST_F(Threads, CallsMayNestAndComeFromManyThreads) {
  std::atomic<int> right = 0;
  parallel_for(6, 4, [&](Index, int) { right += product_is_right(); });
  std::vector<std::thread> callers(6);
  for (std::thread& caller : callers) {
    caller = std::thread([&] {
      for (int call = 0; call < 5; ++call) right += product_is_right();
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(right, 36);
}

TEST_F(Threads, AForkedChildStartsItsOwnPool) {
  ASSERT_TRUE(product_is_right());
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(product_is_right() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Threads, AHostsExecutorReplacesThePoolWithinItsScope) {
  int jobs_run = 0;
  const auto backwards = [](void* context, int jobs, Executor::Job job, void* argument) {
    for (; jobs > 0; ++*static_cast<int*>(context)) job(argument, --jobs);
  };
  {
    const ExecutorScope scope({3, backwards, &jobs_run});
    EXPECT_TRUE(product_is_right());
  }
  EXPECT_TRUE(product_is_right());
  EXPECT_EQ(jobs_run, 3);
}

TEST_F(Threads, BadSettingsAreRefused) {
  EXPECT_TRUE(
      fails_with(ErrorCode::invalid_value, "from 1 to 1024, not 0", [] { set_num_threads(0); }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_value, "'sse9' is none of", [] { parse_isa("sse9"); }));
  EXPECT_EQ(get_num_threads(), 4);
  EXPECT_EQ(parse_isa("AVX2"), Isa::avx2);
}

}  // namespace
}  // namespace tilewright::testing
