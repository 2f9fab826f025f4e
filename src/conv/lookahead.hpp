// Listing the parts of the images that a worker needs next, for its products to fetch.
#pragma once

#include <atomic>

#include "conv/images.hpp"
#include "parallel/parallel.hpp"

namespace tilewright::conv {

/// It drops whatever exceeds its room.
class SpanList {
 public:
  /// Zero if the images stay in the cache anyway.
  static Index bytes_for(const Problem& problem);

  SpanList(const Problem& problem, std::byte* storage);

  bool is_full() const { return end_ == limit_; }
  /// What the outputs of `box` read.
  void add_inputs(const Images& x, const Box& box, Range channels);
  /// The outputs themselves and their residual.
  void add_outputs(const Operands& operands, const Box& box, Range filters);
  /// Paced for products of this many vector multiply-adds.
  SpanQueue spread_over(Index multiply_adds) const;

 private:
  void add(const Images& images, const Box& box, Range channels);

  const Problem& problem_;
  Span *begin_, *end_, *limit_;
  Index lines_ = 0;
};

/// `parallel_for` with `body(task, next, worker)`, where `next` is the worker's next task, or at
/// least `tasks` if that is not known.
template <class Body>
void parallel_for_with_next(Index tasks, int workers, const Body& body) {
  std::atomic<Index> unclaimed = 0;
  const auto claim = [&] { return unclaimed.fetch_add(1, std::memory_order_relaxed); };
  parallel_for(lesser(tasks, workers), workers, [&](Index /*share*/, int worker) {
    for (Index task = claim(); task < tasks;) {
      // The last tasks go to whoever is free.
      const bool claims_early = task + 2 * Index{workers - 1} < tasks - 1;
      const Index next = claims_early ? claim() : tasks;
      body(task, next, worker);
      task = claims_early ? next : claim();
    }
  });
}

}  // namespace tilewright::conv
