// Keeping a worker off the core of the thread that waits for it.
#pragma once

namespace tilewright {

/// −1 where the system does not say.
int current_cpu();

/// While other threads spin on the other cores, Linux wakes a worker on its caller's core and
/// leaves both there. If this thread is on `cpu`, narrowing its affinity for a moment moves it
/// away.
void leave_cpu(int cpu);

}  // namespace tilewright
