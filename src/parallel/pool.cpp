#include "parallel/pool.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/arithmetic.hpp"
#include "parallel/placement.hpp"
#include "simd/control.hpp"

namespace tilewright {
namespace {

// Long enough to bridge the gap between two calls from Python, short enough not to keep a core
// from another library's threads.
constexpr std::chrono::microseconds kSpinTime{100};

/// Lets one thread wait for a condition on atomics: it spins briefly, then sleeps.
class Waiter {
 public:
  template <class Ready>
  void wait(const Ready& ready) {
    if (ready()) return;
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    do {
      for (int spin = 0; spin < 64; ++spin) {
        if (ready()) return;
        spin_pause();
      }
    } while (std::chrono::steady_clock::now() < deadline);
    std::unique_lock lock(mutex_);
    asleep_ = true;
    wakeup_.wait(lock, ready);
    asleep_ = false;
  }

  /// Call after making the condition true.
  void wake() {
    if (!asleep_) return;
    const std::lock_guard lock(mutex_);
    wakeup_.notify_one();
  }

 private:
  std::atomic<bool> asleep_ = false;
  std::mutex mutex_;
  std::condition_variable wakeup_;
};

/// One thread and its mailbox. The caller can take back a job that the thread has not started, so
/// a call never waits for a sleeping or descheduled thread to wake up.
class alignas(kCacheLineBytes) Worker {
 public:
  explicit Worker(int index) : index_(index) {
    // Signals are for the host's own threads.
    sigset_t all, previous;
    sigfillset(&all);
    for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    const std::unique_ptr<sigset_t, void (*)(sigset_t*)> restore(
        &previous, [](sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); });
    std::thread([this] { serve(); }).detach();
  }

  void offer(Executor::Job job, void* argument) {
    job_ = job;
    argument_ = argument;
    caller_cpu_.store(current_cpu(), std::memory_order_relaxed);
    state_ = State::offered;
    ++offers_;
    for_work_.wake();
  }

  void run_if_not_started() {
    if (claim(State::idle)) job_(argument_, index_);
  }

  void wait_until_idle() {
    for_result_.wait([this] { return state_ == State::idle; });
  }

 private:
  enum class State { idle, offered, running };

  bool claim(State next) {
    State expected = State::offered;
    return state_ == expected && state_.compare_exchange_strong(expected, next);
  }

  [[noreturn]] void serve() {
    for (unsigned seen = 0;;) {
      // An offer that was taken back still ends the wait, so the thread spins for the next one.
      for_work_.wait([&] { return offers_ != seen; });
      seen = offers_;
      leave_cpu(caller_cpu_.load(std::memory_order_relaxed));
      if (!claim(State::running)) continue;
      job_(argument_, index_);
      state_ = State::idle;
      for_result_.wake();
    }
  }

  std::atomic<State> state_ = State::idle;
  std::atomic<unsigned> offers_ = 0;
  std::atomic<int> caller_cpu_ = -1;
  Executor::Job job_ = nullptr;
  void* argument_ = nullptr;
  const int index_;
  Waiter for_work_, for_result_;
};

// Neither the workers nor their list are ever destroyed: the threads sleep through exit, and a
// forked child, which has none of them, drops the list and starts afresh.
using Workers = std::vector<Worker*>;
Workers* workers = nullptr;
std::atomic<bool> busy = false;

[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] {
  workers = nullptr;
  busy = false;
});

/// Returns how many of the wanted workers exist.
int grow(int wanted) noexcept {
  try {
    if (workers == nullptr) workers = new Workers;
    workers->reserve(wanted);
    while (std::ssize(*workers) < wanted) {
      workers->push_back(new Worker(static_cast<int>(workers->size()) + 1));
    }
    return wanted;
  } catch (const std::exception&) {
    return workers != nullptr ? static_cast<int>(workers->size()) : 0;
  }
}

}  // namespace

void run_on_pool(int jobs, Executor::Job job, void* argument) noexcept {
  const bool owner = !busy.exchange(true, std::memory_order_acquire);
  const int helpers = owner ? grow(jobs - 1) : 0;
  for (int i = 0; i < helpers; ++i) (*workers)[i]->offer(job, argument);
  job(argument, 0);
  for (int index = helpers + 1; index < jobs; ++index) job(argument, index);
  for (int i = 0; i < helpers; ++i) (*workers)[i]->run_if_not_started();
  for (int i = 0; i < helpers; ++i) (*workers)[i]->wait_until_idle();
  if (owner) busy.store(false, std::memory_order_release);
}

}  // namespace tilewright
