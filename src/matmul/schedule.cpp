#include "matmul/schedule.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/environment.hpp"
#include "base/memory.hpp"
#include "matmul/method.hpp"
#include "parallel/parallel.hpp"

namespace tilewright {
namespace {

// Roughly what one core does: a vector multiply-add, and reading from memory.
constexpr double kNanosecondsPerStep = 0.2, kBytesPerNanosecond = 32;

// Parts of the depth start at multiples of this, which keeps words and vectors whole.
constexpr Index kDepthStep = 64;

/// Cutting the depth fixes the order of sums, so it depends on the shape alone. It gives threads
/// work where the output is too small to share, and whole rows of a row-major B to stream.
Index depth_parts_for(const MatmulProblem& problem, Method method) {
  if (problem.batches > 1 || problem.prepacked) return 1;
  const double outputs = static_cast<double>(problem.rows) * static_cast<double>(problem.cols);
  Index parts = 1;
  if (outputs <= 128 * 128 && problem.depth > 8 * (problem.rows + problem.cols))
    parts = problem.depth / 4096;
  if (method == Method::streamed && problem.rows <= 6 && b_bytes(problem) > 4 * kCachedBytes) {
    parts = problem.depth / 256;
  }
  return static_cast<Index>(std::bit_floor<std::size_t>(std::clamp<Index>(parts, 1, 16)));
}

}  // namespace

MatmulSchedule::MatmulSchedule(const Layout& a, const Layout& b, const Layout& out,
                               const MatmulOptions& options, const PackedMatrix* packed)
    : problem_(a, b, out, options, packed != nullptr),
      isa_(packed != nullptr ? packed->isa() : active_isa()),
      kernels_(find_product_kernels(isa_, a.dtype)) {
  if (out.empty()) return;
  const ProductKernels& kernels = *kernels_;
  const Method method = choose_method(problem_, kernels);
  depth_parts_ = depth_parts_for(problem_, method);
  if (depth_parts_ > 1) partial_bytes_ = problem_.rows * kernels.row_bytes_for(problem_.cols);
  const Index depth = split_range(problem_.depth, depth_parts_, 0, kDepthStep).size();
  block_ = BlockProduct(isa_, method,
                        {a.dtype, problem_.rows, depth, problem_.cols,
                         b_bytes(problem_) > kCachedBytes, packed != nullptr});
  const double vector_steps = static_cast<double>(kernels.vectors_for(problem_.cols)) *
                              static_cast<double>(kernels.steps_for(problem_.depth) + 4);
  const double computing =
      kNanosecondsPerStep * (static_cast<double>(problem_.rows + 2) * vector_steps + 200);
  const double fetching =
      b_bytes(problem_) > kCachedBytes ? b_bytes(problem_) / kBytesPerNanosecond : 0;
  split_into_tasks(static_cast<double>(problem_.batches) * std::max(computing, fetching));
  if (verbose()) log_plan(describe());
}

/// Among the grids whose blocks fit the caches, takes the one that finishes first.
void MatmulSchedule::split_into_tasks(double nanoseconds) {
  const Index rows = problem_.rows, cols = problem_.cols, batches = problem_.batches * depth_parts_;
  workers_ = workers_for(nanoseconds);
  row_step_ = kernels_->tile_rows;
  col_step_ = kernels_->panel_cols();
  if (rows > block_.max_rows()) row_parts_ = ceil_div(rows, block_.max_rows());
  if (cols > block_.max_cols()) col_parts_ = ceil_div(cols, block_.max_cols());

  if (workers_ > 1 && batches * row_parts_ * col_parts_ < 32 * workers_) {
    const Index strips = ceil_div(rows, row_step_), panels = ceil_div(cols, col_step_);
    const Index fewest_rows = row_parts_, fewest_cols = col_parts_;
    double best = std::numeric_limits<double>::infinity();
    for (Index down = fewest_rows; down <= lesser(strips, fewest_rows + workers_); ++down) {
      const Index fewest_rounds = ceil_div(batches * down * fewest_cols, workers_);
      for (Index rounds = fewest_rounds; rounds <= fewest_rounds + 1; ++rounds) {
        const Index across = lesser(panels, rounds * workers_ / (batches * down));
        // Each block pays to bring in its rows of A and its columns of B.
        const auto height = static_cast<double>(ceil_div(strips, down) * row_step_ + 8);
        const auto width = static_cast<double>(ceil_div(panels, across) * col_step_ + 8);
        const double time =
            static_cast<double>(ceil_div(batches * down * across, workers_)) * height * width;
        if (time < best) {
          best = time;
          row_parts_ = down;
          col_parts_ = across;
        }
      }
    }
  }
  tasks_ = batches * row_parts_ * col_parts_;
  workers_ = static_cast<int>(lesser(workers_, tasks_));
}

std::string MatmulSchedule::describe() const {
  return concat("matmul ", problem_.operands.a.dtype, " ", problem_.batches, " of ", problem_.rows,
                "x", problem_.depth, "x", problem_.cols, problem_.transposed ? " transposed" : "",
                " on ", name_of(isa_), ": ", name_of(block_.method()), ", depth ",
                block_.block_depth(), ", ", row_parts_, "x", depth_parts_, "x", col_parts_,
                " blocks, ", workers_, " threads");
}

void MatmulSchedule::run(const void* a, const void* b, const void* bias, void* out,
                         Workspace workspace) const {
  const Scratch scratch("matmul", scratch_bytes(), workspace);
  const Index blocks = row_parts_ * col_parts_;
  // Tiny products go out in runs, or the threads would queue at the task counter.
  const Index runs = workers_ > 1 ? lesser(tasks_, 64 * workers_) : 1;
  parallel_for(runs, workers_, [&](Index run, int worker) {
    const Range tasks = split_range(tasks_, runs, run);
    for (Index task = tasks.begin; task < tasks.end; ++task) {
      Index batch = task;
      Range rows{0, problem_.rows}, cols{0, problem_.cols};
      if (blocks > 1) {
        batch = task / blocks;
        rows = split_range(problem_.rows, row_parts_, task % blocks / col_parts_, row_step_);
        cols = split_range(problem_.cols, col_parts_, task % col_parts_, col_step_);
      }
      if (depth_parts_ > 1) {
        run_depth_part(problem_.operands_at(0, a, b, bias, out), batch, rows, cols, scratch.data(),
                       worker);
      } else {
        block_.run(problem_.operands_at(batch, a, b, bias, out), rows, cols,
                   scratch.data() + worker_offset(worker));
      }
    }
  });
  if (depth_parts_ > 1) add_depth_parts(problem_.operands_at(0, a, b, bias, out), scratch.data());
}

void MatmulSchedule::run_depth_part(const ProductOperands& whole, Index part, Range rows,
                                    Range cols, std::byte* scratch, int worker) const {
  const Range depth = split_range(problem_.depth, depth_parts_, part, kDepthStep);
  const ProductOperands operands{.a = whole.a.at(0, depth.begin),
                                 .b = whole.b.at(depth.begin, 0),
                                 .out = kernels_->as_matrix(partial_sums(scratch, part))};
  block_.with_depth(depth.size()).run(operands, rows, cols, scratch + worker_offset(worker));
}

void MatmulSchedule::add_depth_parts(const ProductOperands& whole, std::byte* scratch) const {
  const SumKernels& sums = find_sum_kernels(isa_, kernels_->sum);
  const Rows total = partial_sums(scratch, 0);
  for (Index part = 1; part < depth_parts_; ++part) {
    sums.scale_add(total, problem_.rows, problem_.cols, 1, 1,
                   kernels_->as_matrix(partial_sums(scratch, part)));
  }
  block_.finish(whole, total, {0, problem_.rows}, {0, problem_.cols});
}

}  // namespace tilewright
