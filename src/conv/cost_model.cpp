// Estimates of time, which choose the algorithm and the number of threads.
#include <algorithm>
#include <limits>
#include <numeric>

#include "conv/method.hpp"
#include "conv/padding.hpp"
#include "conv/tiling.hpp"
#include "conv/winograd_filters.hpp"
#include "parallel/parallel.hpp"

namespace tilewright::conv {
namespace {

// Times are in vector multiply-adds, and are empirical. These are for one vector in Winograd's
// domain, or of packed filters.
constexpr double kInputTransform = 10, kOutputTransform = 8, kFilterTransform = 11;
constexpr double kFilterPacking = 16;
// For one vector of an image, and for each call of a product.
constexpr double kCopy = 6, kTransposition = 16, kProductOverhead = 400;
// For each point of a tile and each pixel of a direct convolution, however few its channels.
constexpr double kPointOverhead = 20, kPixelOverhead = 10;
// For each run of taps that a pixel reads.
constexpr double kRunOverhead = 2;
// Filters that are too large for the caches arrive no faster than this many bytes for each
// multiply-add. The prefetch hides that behind enough rows.
constexpr double kFetchedBytes = 3.5, kCachedFilterBytes = 4 << 20;

constexpr double kNanosecondsPerMultiplyAdd = 0.2;

/// The time for `rows` to pass `vectors` vectors of filters.
double product_time(double rows, double vectors, Index filters, const ProductKernels& kernels) {
  const auto bytes = static_cast<double>(kernels.vector_bytes());
  // A tile that is low or narrow leaves the multiply-add waiting for its operands.
  const double least = vectors * bytes <= kCachedFilterBytes ? 4 : bytes / kFetchedBytes;
  // Wide vectors fold several steps into the lanes that few filters leave idle.
  const double narrow = kernels.lanes < 16 ? 1.4 : filters <= 8 ? 0.7 : 1.1;
  return vectors * (std::max(rows, least) + 1) * (filters <= kernels.lanes ? narrow : 1);
}

double direct_time(const Problem& problem, const ProductKernels& kernels, bool prepared) {
  const auto vectors = static_cast<double>(problem.taps() * kernels.steps_for(problem.channels)) *
                       static_cast<double>(kernels.vectors_for(problem.filters));
  return product_time(problem.pixels(), vectors, problem.filters, kernels) +
         (prepared ? 0 : kFilterPacking * vectors) + kPixelOverhead * problem.pixels();
}

double winograd_time(const Problem& problem, const ProductKernels& kernels, int tile,
                     bool prepared) {
  const TiledAxis rows(problem.rows, tile), cols(problem.cols, tile);
  const double positions = (tile + 2) * (tile + 2);
  const double points = static_cast<double>(problem.images) * static_cast<double>(rows.points()) *
                        static_cast<double>(cols.points());
  // With many channels, a block of tiles outgrows L2. Half types are widened first.
  const double inputs = static_cast<double>(kernels.vectors_for(problem.channels)) *
                        (problem.channels > 256 ? 1.5 : 1) *
                        (problem.layouts.x.dtype == DType::f32 ? 1 : 1.4);
  const auto outputs = static_cast<double>(kernels.vectors_for(problem.filters));
  // The largest tile takes more for each point, in arithmetic and in cache.
  const double growth = tile > 6 ? 1.4 : 1;
  const double vectors = positions * static_cast<double>(problem.channels) * outputs;
  return product_time(points / positions, vectors, round_up(problem.filters, kernels.lanes),
                      kernels) +
         growth * (prepared ? 0 : kFilterTransform * vectors) +
         points *
             (growth * (kInputTransform * inputs + kOutputTransform * outputs) + kPointOverhead);
}

/// The largest tile whose error is within the type's bound with any input. A lone pixel at the
/// centre of an F(6,3) tile is off by 6e-6, and F(8,3) is ten times worse.
int largest_tile(DType dtype) { return dtype == DType::f32 ? 5 : dtype == DType::f16 ? 6 : 8; }

}  // namespace

int choose_winograd_tile(const Problem& problem, Isa isa, bool prepared, bool direct_allowed) {
  int best = 0;
  double least = std::numeric_limits<double>::infinity();
  // Winograd, and each larger tile, costs accuracy and memory, so it must win clearly.
  if (direct_allowed) {
    least =
        0.88 * direct_time(problem, *find_product_kernels(isa, problem.layouts.x.dtype), prepared);
  }
  const ProductKernels& kernels = *find_product_kernels(isa, DType::f32);
  const Problem joined = with_joined_groups(problem, kernels.lanes);
  for (const int tile : kWinogradTiles) {
    if (tile > largest_tile(problem.layouts.x.dtype)) continue;
    const double time =
        winograd_time(joined, kernels, tile, prepared) / static_cast<double>(joined.joined_groups);
    if (time < 0.98 * least) {
      best = tile;
      least = time;
    }
  }
  return best;
}

bool prefers_planar(const Problem& problem, Isa isa, bool prepared) {
  const auto is_planar = [](const Images& images) {
    return images.col_stride == 1 && images.rows_adjoin && images.channel_stride != 1;
  };
  if (!problem.rows.is_pointwise() || !problem.cols.is_pointwise() || problem.has_residual ||
      !is_planar(problem.layouts.x) || !is_planar(problem.layouts.out)) {
    return false;
  }
  const ProductKernels& kernels = *find_product_kernels(isa, problem.layouts.x.dtype);
  const auto steps = static_cast<double>(kernels.steps_for(problem.channels));
  const auto filters = static_cast<double>(problem.filters);
  const auto vectors =
      static_cast<double>(kernels.vectors_for(problem.rows.output * problem.cols.output));
  const double planar_time =
      static_cast<double>(problem.images) *
      (vectors * (steps * (filters + kCopy) + filters * kCopy) + kProductOverhead);
  const auto transposed = static_cast<double>(kernels.vectors_for(problem.channels) +
                                              kernels.vectors_for(problem.filters));
  return planar_time <
         direct_time(problem, kernels, prepared) + problem.pixels() * transposed * kTransposition;
}

/// Skipping saves products, and may save the padded copy. But it cuts a box into patches, and each
/// costs a call and may be too small to fill a strip.
Skipping choose_skipping(const Problem& problem, const ProductKernels& kernels, bool is_readable,
                         Index box_pixels) {
  const Axis &rows = problem.rows, &cols = problem.cols;
  if (!rows.is_padded() && !cols.is_padded()) return Skipping::none;
  const Index words = kernels.steps_for(problem.channels);
  const Index vectors = kernels.vectors_for(problem.filters);
  const Index images =
      std::clamp<Index>(box_pixels / (rows.output * cols.output), 1, problem.images);
  const auto tap_time = static_cast<double>(words * vectors);
  // The sums that a tile needs to hide the instruction's latency, and the wait for its filters.
  const double least_pixels = 1 + (kernels.group > 1 ? 12.0 : 8.0) /
                                      static_cast<double>(lesser(vectors, kernels.tile_vectors));
  const auto time_of = [&](Skipping skipping) {
    const Zones down(rows, skipping != Skipping::none), across(cols, skipping == Skipping::both);
    const bool copies = !is_readable || down.reads_padding() || across.reads_padding();
    double time = 0;
    down.for_each({0, rows.output}, [&](Range patch_rows, Range row_taps) {
      across.for_each({0, cols.output}, [&](Range patch_cols, Range col_taps) {
        const auto pixels = static_cast<double>(images * patch_rows.size() * patch_cols.size());
        const auto taps = static_cast<double>(row_taps.size() * col_taps.size());
        const Index whole_boxes = patch_rows.size() * cols.output / box_pixels;
        const auto calls = static_cast<double>(1 + whole_boxes);
        // In place, the groups of a pixel lie between one tap's channels and the next one's.
        const double runs = !copies && problem.groups > 1 ? taps : 0;
        time += taps * tap_time * std::max(pixels, least_pixels) + runs * pixels * kRunOverhead +
                calls * kProductOverhead;
      });
    });
    const auto inputs = static_cast<double>(images * rows.input * cols.input);
    return time + (copies ? inputs * static_cast<double>(kernels.vectors_for(words)) * kCopy : 0);
  };
  return std::min({Skipping::none, Skipping::rows, Skipping::both},
                  [&](Skipping a, Skipping b) { return time_of(a) < time_of(b); });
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
