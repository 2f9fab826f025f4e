#include "aligned_memory.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/memory.hpp"

namespace tilewright::python {
namespace {

/// Lies just before each block. Padding a plain block lets the next result of the same size reuse
/// it, whereas glibc's posix_memalign looks for a larger one, and so keeps touching new pages.
struct BlockHeader {
  void* start;
  std::size_t bytes;
};

BlockHeader& header_of(void* memory) { return static_cast<BlockHeader*>(memory)[-1]; }

}  // namespace

void* allocate_aligned(void* /*context*/, std::size_t bytes) noexcept {
  auto* start = static_cast<std::byte*>(std::malloc(bytes + kCacheLineBytes));
  if (start == nullptr) return nullptr;
  static_assert(sizeof(BlockHeader) <= alignof(std::max_align_t));
  void* memory =
      start + (kCacheLineBytes - reinterpret_cast<std::uintptr_t>(start) % kCacheLineBytes);
  header_of(memory) = {start, bytes};
  prefer_huge_pages(memory, static_cast<Index>(bytes));
  return memory;
}

void* allocate_aligned_zeros(void* context, std::size_t count, std::size_t size) noexcept {
  void* memory = allocate_aligned(context, count * size);
  return memory == nullptr ? nullptr : std::memset(memory, 0, count * size);
}

void* resize_aligned(void* context, void* memory, std::size_t bytes) noexcept {
  void* moved = allocate_aligned(context, bytes);
  if (moved != nullptr && memory != nullptr) {
    std::memcpy(moved, memory, std::min(bytes, header_of(memory).bytes));
    std::free(header_of(memory).start);
  }
  return moved;
}

void free_aligned(void* /*context*/, void* memory, std::size_t /*bytes*/) noexcept {
  if (memory != nullptr) std::free(header_of(memory).start);
}

}  // namespace tilewright::python
