// Owned buffers, the per-thread scratch, and laying out a workspace.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <string_view>

#include "base/arithmetic.hpp"
#include "base/errors.hpp"
#include "tilewright/runtime.hpp"

namespace tilewright {

/// Asks for huge pages under a large block. They fault in and translate far faster.
void prefer_huge_pages(void* memory, Index bytes) noexcept;

/// Uninitialised memory, aligned to a cache line, and on huge pages where it is large enough.
class Buffer {
 public:
  Buffer() = default;
  /// Throws an out-of-memory `Error` that names `operation`.
  Buffer(std::string_view operation, Index bytes);

  Index bytes() const noexcept { return data_ ? bytes_ : 0; }
  template <class T = std::byte>
  T* data() const noexcept {
    return static_cast<T*>(data_.get());
  }

 private:
  struct Free {
    void operator()(void* memory) const noexcept { std::free(memory); }
  };
  std::unique_ptr<void, Free> data_;
  Index bytes_ = 0;
};

/// The cache-aligned memory of one run: the caller's workspace if there is one, and else the
/// calling thread's scratch, which it borrows, grows and hands back. Take it before writing any
/// output, so that a failure leaves the outputs untouched.
class Scratch {
 public:
  Scratch(std::string_view operation, Index bytes, Workspace given = {});
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::byte* data() const noexcept { return data_; }

  /// What a caller's workspace, at any alignment, must hold to provide `bytes`.
  static Index workspace_bytes(Index bytes) { return bytes == 0 ? 0 : bytes + kCacheLineBytes; }

 private:
  Buffer borrowed_;
  std::byte* data_ = nullptr;
};

/// Hands out cache-aligned offsets while a plan lays out its scratch.
class ScratchLayout {
 public:
  explicit ScratchLayout(std::string_view operation) : operation_(operation) {}

  Index add(Index count, Index element_bytes) {
    const Index offset = bytes_;
    const Index end = checked_sum(operation_, offset + kCacheLineBytes - 1,
                                  checked_product(operation_, count, element_bytes));
    bytes_ = end & ~(kCacheLineBytes - 1);
    return offset;
  }
  Index bytes() const noexcept { return bytes_; }

 private:
  std::string_view operation_;
  Index bytes_ = 0;
};

}  // namespace tilewright
