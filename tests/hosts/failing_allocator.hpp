// Makes `operator new` and `posix_memalign` fail on demand, in every thread.
#pragma once

#include "tilewright/dtype.hpp"

namespace tilewright::testing {

/// While it lives, only the first `count` allocations can succeed, and none above `bytes`.
class AllocationLimit {
 public:
  explicit AllocationLimit(Index count, Index bytes = INT64_MAX);
  ~AllocationLimit();
};

}  // namespace tilewright::testing
