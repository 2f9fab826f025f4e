// Estimates of time, which choose the algorithm and the number of threads.
#include <algorithm>
#include <limits>
#include <numeric>

#include "conv/method.hpp"
#include "conv/tiling.hpp"
#include "parallel/parallel.hpp"

namespace tilewright::conv {
namespace {

// Times are in vector multiply-adds, and are empirical. These are for one vector in Winograd's
// domain, or of packed filters.
constexpr double kInputTransform = 10, kOutputTransform = 8, kFilterTransform = 14;
constexpr double kFilterPacking = 20;
// For each position of each tile, however few its channels.
constexpr double kTileOverhead = 20;
// Filters that are too large for the caches arrive no faster than this. The prefetch hides it
// behind enough rows.
constexpr double kFilterFetch = 14, kCachedFilterBytes = 4 << 20;

constexpr double kNanosecondsPerMultiplyAdd = 0.2;

/// The time for `rows` to pass `vectors` vectors of filters.
double product_time(double rows, double vectors, const ProductKernels& kernels) {
  const bool cached = vectors * static_cast<double>(kernels.vector_bytes()) <= kCachedFilterBytes;
  // Fewer rows than a tile leave the multiply-add waiting for its operands.
  return vectors * (std::max(rows, cached ? 4 : kFilterFetch) + 2);
}

double direct_time(const Problem& problem, const ProductKernels& kernels, bool prepared) {
  const auto vectors = static_cast<double>(problem.taps() * kernels.steps_for(problem.channels)) *
                       static_cast<double>(kernels.vectors_for(problem.filters));
  return product_time(problem.pixels(), vectors, kernels) +
         (prepared ? 0 : kFilterPacking * vectors);
}

double winograd_time(const Problem& problem, const ProductKernels& kernels, int tile,
                     bool prepared) {
  const TiledAxis rows(problem.rows, tile), cols(problem.cols, tile);
  const double positions = (tile + 2) * (tile + 2);
  const double points = static_cast<double>(problem.images) * static_cast<double>(rows.points()) *
                        static_cast<double>(cols.points());
  const auto inputs = static_cast<double>(kernels.vectors_for(problem.channels));
  const auto outputs = static_cast<double>(kernels.vectors_for(problem.filters));
  const double vectors = positions * static_cast<double>(problem.channels) * outputs;
  return product_time(points / positions, vectors, kernels) +
         (prepared ? 0 : kFilterTransform * vectors) +
         points * (kInputTransform * inputs + kOutputTransform * outputs + kTileOverhead);
}

}  // namespace

int choose_winograd_tile(const Problem& problem, Isa isa, bool prepared, bool direct_allowed) {
  int best = 0;
  double least = std::numeric_limits<double>::infinity();
  if (direct_allowed) {
    least = direct_time(problem, *find_product_kernels(isa, problem.layouts.x.dtype), prepared);
  }
  const ProductKernels& kernels = *find_product_kernels(isa, DType::f32);
  for (const int tile : kWinogradTiles) {
    const double time = winograd_time(problem, kernels, tile, prepared);
    // A larger tile costs accuracy and memory, so it must win clearly.
    if (time < 0.98 * least) {
      best = tile;
      least = time;
    }
  }
  return best;
}

int workers_for_products(double multiply_adds, const ProductKernels& kernels) {
  return workers_for(multiply_adds / static_cast<double>(kernels.lanes * kernels.group) *
                     kNanosecondsPerMultiplyAdd);
}

Index filter_parts(Index tasks, int workers, Index limit) {
  // With this many tasks each, an uneven last round costs less than repeating the work on inputs.
  constexpr Index kEnoughTasks = 6;
  if (tasks >= kEnoughTasks * workers) return 1;
  const Index even = workers / std::gcd(tasks, Index{workers});
  return lesser(lesser(even, ceil_div(kEnoughTasks * workers, tasks)), limit);
}

}  // namespace tilewright::conv
