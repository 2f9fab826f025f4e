#include "base/memory.hpp"

#include <sys/mman.h>

#include <utility>

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#endif

namespace tilewright {
namespace {

constexpr Index kHugePageBytes = Index{2} << 20;

// On small pages a packed block lands in arbitrary L2 sets and evicts parts of itself, so the
// thread's scratch takes a whole huge page as soon as it holds such blocks.
constexpr Index kScratchWorthAHugePage = Index{128} << 10;

// A host can still call from the destructors and exit handlers that run after the thread's scratch
// is gone. Those calls keep none.
thread_local bool thread_is_ending = false;

struct KeptScratch {
  ~KeptScratch() { thread_is_ending = true; }
  Buffer buffer;
};
thread_local KeptScratch kept_scratch;

/// Lets AddressSanitizer see a run that goes past its share of a larger buffer.
void limit_access([[maybe_unused]] const Buffer& buffer, [[maybe_unused]] Index bytes) {
#if defined(__SANITIZE_ADDRESS__)
  ASAN_UNPOISON_MEMORY_REGION(buffer.data(), bytes);
  ASAN_POISON_MEMORY_REGION(buffer.data() + bytes, buffer.bytes() - bytes);
#endif
}

}  // namespace

void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] Index bytes) noexcept {
#ifdef MADV_HUGEPAGE
  const auto before =
      static_cast<Index>(-reinterpret_cast<std::uintptr_t>(memory) % kHugePageBytes);
  if (bytes - before < kHugePageBytes) return;
  madvise(static_cast<std::byte*>(memory) + before, round_down(bytes - before, kHugePageBytes),
          MADV_HUGEPAGE);
#endif
}

Buffer::Buffer(std::string_view operation, Index bytes) : bytes_(bytes) {
  const bool huge = bytes >= kHugePageBytes;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePageBytes : kCacheLineBytes, greater(bytes, 1)) != 0) {
    fail(ErrorCode::out_of_memory, operation, "cannot allocate ", bytes, " bytes");
  }
  data_.reset(memory);
  prefer_huge_pages(memory, bytes);
}

Scratch::Scratch(std::string_view operation, Index bytes, Workspace given) {
  if (bytes == 0) return;
  if (!given.empty()) {
    if (given.size() < static_cast<std::size_t>(workspace_bytes(bytes))) {
      fail_value(operation, "the workspace has ", given.size(), " bytes but needs ",
                 workspace_bytes(bytes));
    }
    data_ = given.data() + (-reinterpret_cast<std::uintptr_t>(given.data()) % kCacheLineBytes);
    return;
  }
  // Taking the buffer away makes a nested call allocate its own.
  if (!thread_is_ending) borrowed_ = std::move(kept_scratch.buffer);
  if (borrowed_.bytes() < bytes) {
    borrowed_ = Buffer();
    const bool whole_pages = bytes >= kScratchWorthAHugePage && bytes <= kMaxKeptScratchBytes;
    borrowed_ = Buffer(operation, whole_pages ? round_up(bytes, kHugePageBytes) : bytes);
  }
  limit_access(borrowed_, bytes);
  data_ = borrowed_.data();
}

Scratch::~Scratch() {
  const Index bytes = borrowed_.bytes();
  if (bytes == 0 || bytes > kMaxKeptScratchBytes || thread_is_ending) return;
  if (bytes > kept_scratch.buffer.bytes()) kept_scratch.buffer = std::move(borrowed_);
}

void release_scratch() noexcept {
  if (!thread_is_ending) kept_scratch.buffer = Buffer();
}

}  // namespace tilewright
