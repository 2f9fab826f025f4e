#include "hosts/failing_allocator.hpp"

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>

namespace tilewright::testing {
namespace {

std::atomic<Index> allocations_left = INT64_MAX;
std::atomic<std::size_t> largest_allocation = SIZE_MAX;

bool may_allocate(std::size_t bytes) {
  return allocations_left.fetch_sub(1, std::memory_order_relaxed) > 0 &&
         bytes <= largest_allocation.load(std::memory_order_relaxed);
}

}  // namespace

AllocationLimit::AllocationLimit(Index count, Index bytes) {
  allocations_left = count;
  largest_allocation = bytes;
}

AllocationLimit::~AllocationLimit() {
  allocations_left = INT64_MAX;
  largest_allocation = SIZE_MAX;
}

}  // namespace tilewright::testing

extern "C" int __real_posix_memalign(void** memory, std::size_t alignment, std::size_t bytes);

extern "C" int __wrap_posix_memalign(void** memory, std::size_t alignment, std::size_t bytes) {
  if (!tilewright::testing::may_allocate(bytes)) return ENOMEM;
  return __real_posix_memalign(memory, alignment, bytes);
}

void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept {
  return tilewright::testing::may_allocate(bytes) ? std::malloc(bytes) : nullptr;
}

void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
