// Every operation inside hosts that have their own threads, fork, and exit.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "hosts/workloads.hpp"
#include "parallel/parallel.hpp"
#include "tilewright/conv.hpp"
#include "tilewright/fft.hpp"

namespace tilewright::testing {
namespace {

class Hosts : public ::testing::Test {
 protected:
  Hosts() {
    all_jobs();
    set_num_threads(3);
  }
};

/// The names of the jobs whose results differ. Callers start at different ones.
std::string wrong_jobs(std::size_t first = 0) {
  std::string names;
  for (std::size_t step = 0; step < all_jobs().size(); ++step) {
    const Job& job = all_jobs()[(first + step) % all_jobs().size()];
    if (!job.gives_the_same_bits()) names += job.name + "; ";
  }
  return names;
}

/// The status of a child process that runs `body`. A hang counts as a failure.
int status_of_child(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    body();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST_F(Hosts, ThePoolGivesTheSameBits) { EXPECT_EQ(wrong_jobs(), ""); }

TEST_F(Hosts, ManyThreadsCallAtOnceWhileCachesAreCleared) {
  std::vector<std::jthread> callers(4);
  for (std::size_t index = 0; index < callers.size(); ++index) {
    callers[index] = std::jthread([index] {
      clear_fft_cache();
      EXPECT_EQ(wrong_jobs(index / 2 * 12), "");
      release_scratch();
    });
  }
}

TEST_F(Hosts, CallsNestInsideTasks) {
  parallel_for(2, 2, [](Index, int) { EXPECT_EQ(wrong_jobs(), ""); });
}

TEST_F(Hosts, AnExecutorMayGiveEachJobAThread) {
  const auto on_new_threads = [](void*, int jobs, Executor::Job job, void* argument) {
    std::vector<std::jthread> threads(jobs);
    for (int index = 0; index < jobs; ++index) threads[index] = std::jthread(job, argument, index);
  };
  const ExecutorScope scope({4, on_new_threads});
  EXPECT_EQ(wrong_jobs(), "");
}

TEST_F(Hosts, AForkedChildGivesTheSameBits) {
  ASSERT_EQ(wrong_jobs(), "");
  EXPECT_EQ(status_of_child([] { _exit(wrong_jobs().empty() ? 0 : 1); }), 0);
}

TEST_F(Hosts, AForkedChildInheritsNoLockFromAnotherThread) {
  const reference::Tensor filters(DType::f32, {1, 1, 1, 1});
  const Conv2d layer(filters);
  const std::function<void()> lock_takers[] = {[&] { layer.bytes(); }, fft_cache_info};
  for (const auto& take_lock : lock_takers) {
    const std::jthread other([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) take_lock();
    });
    for (int round = 0; round < 20; ++round) ASSERT_EQ(status_of_child([&] { take_lock(); }), 0);
  }
}

TEST_F(Hosts, AForkedChildCallsFromItsExitHandler) {
  EXPECT_EQ(status_of_child([] {
              std::atexit([] { _exit(wrong_jobs().empty() ? 0 : 1); });
              std::exit(wrong_jobs().empty() ? 2 : 3);
            }),
            0);
}

TEST_F(Hosts, AThreadCallsFromItsLastDestructor) {
  struct LastWords {
    ~LastWords() { EXPECT_EQ(wrong_jobs(), ""); }
  };
  const std::jthread thread([] {
    thread_local const LastWords last_words;
    EXPECT_EQ(wrong_jobs(), "");
  });
}

}  // namespace
}  // namespace tilewright::testing
