#include "fft/transform.hpp"

namespace tilewright::fourier {

// Threads that work on neighbouring columns prefetch each other's lines, and lose a third of their
// speed. So each starts in a region of its own, and helps elsewhere only when that is done.
void share_among_workers(Index count, Index grain, Team team, Index bytes_each,
                         PartFunction function, const void* closure) {
  constexpr Index kMaxRegions = 64;
  const Index grains = ceil_div(count, grain);
  const Index workers = lesser(team.workers, grains), regions = lesser(workers, kMaxRegions);
  const Index parts = lesser(grains, workers * team.tasks_each);
  const auto scratch_of = [team, bytes_each](int worker) {
    return team.scratch + shared_bytes(worker + 1, bytes_each) - bytes_each;
  };
  if (parts == workers) {
    return parallel_for(parts, team.workers, [=](Index part, int worker) {
      function(closure, split_range(count, parts, part, grain), scratch_of(worker));
    });
  }
  struct alignas(kCacheLineBytes) {
    Index next, end;
  } queues[kMaxRegions];
  for (Index region = 0; region < regions; ++region) {
    const Range range = split_range(parts, regions, region);
    queues[region] = {range.begin, range.end};
  }
  parallel_for(workers, team.workers, [&](Index first_region, int worker) {
    std::byte* scratch = scratch_of(worker);
    for (Index visit = 0; visit < regions; ++visit) {
      auto& queue = queues[(first_region + visit) % regions];
      for (Index part; (part = __atomic_fetch_add(&queue.next, 1, __ATOMIC_RELAXED)) < queue.end;) {
        function(closure, split_range(count, parts, part, grain), scratch);
      }
    }
  });
}

}  // namespace tilewright::fourier
