#pragma once

#include <mutex>

namespace tilewright {

/// The one lock of the library's caches, to be held only for a look-up or an insertion. `fork`
/// waits for it, so a child never inherits it from a thread that the child lacks.
[[nodiscard]] std::unique_lock<std::mutex> lock_caches();

}  // namespace tilewright
