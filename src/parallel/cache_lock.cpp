#include "parallel/cache_lock.hpp"

#include <pthread.h>

namespace tilewright {
namespace {

std::mutex cache_mutex;

void unlock_caches() { cache_mutex.unlock(); }

[[maybe_unused]] const int kLockedAcrossFork =
    pthread_atfork([] { cache_mutex.lock(); }, unlock_caches, unlock_caches);

}  // namespace

std::unique_lock<std::mutex> lock_caches() { return std::unique_lock(cache_mutex); }

}  // namespace tilewright
