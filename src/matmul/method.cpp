#include "matmul/method.hpp"

#include <algorithm>

namespace tilewright {
namespace {

// Costs count the time of one vector multiply-add. They are fitted to the times of random shapes
// under every method, and are the same on every machine so that results are too.
constexpr double kCopyCost = 2.4, kTransposeCost = 3.8, kLaneCost = 2, kMemoryCost = 16;
constexpr double kRowOffsetCost = 9, kStreamCost = 0.85, kStreamTileCost = 8, kDotCost = 1.05,
                 kReduceCost = 1.3;

// Dots slow down once the rows of A no longer fit in L1.
constexpr double kDotRowBytes = 32 << 10, kSpilledDotFactor = 1.25;

// Beyond this, packing B is cheap beside the work that it serves.
constexpr Index kFewRows = 48;

struct Choice {
  Method method;
  double cost;
};

/// The cost of moving `lines` lines of `words` words between a matrix and scratch.
double move_cost(const ProductKernels& kernels, const Matrix& matrix, Index lines, Index words) {
  const auto vectors = static_cast<double>(kernels.vectors_for(words));
  if (matrix.col_stride == 1) return static_cast<double>(lines) * (vectors + 1) * kCopyCost;
  if (matrix.row_stride == 1) {
    return static_cast<double>(round_up(lines, kernels.lanes)) * vectors * kTransposeCost;
  }
  return static_cast<double>(lines) * static_cast<double>(words * kernels.group) * kLaneCost;
}

/// What every method spends on A and on the output.
double common_cost(const MatmulProblem& problem, const ProductKernels& kernels) {
  const Matrix &a = problem.operands.a, &out = problem.operands.out;
  double cost = 0;
  if (!kernels.reads_in_place(a, problem.depth)) {
    const double col_blocks = 1 + static_cast<double>(problem.cols) / 512;
    cost += move_cost(kernels, a, problem.rows, kernels.steps_for(problem.depth)) * col_blocks;
    // Nothing prefetches an A whose rows are not contiguous.
    const double words =
        static_cast<double>(problem.rows) * static_cast<double>(kernels.steps_for(problem.depth));
    if (a.col_stride != 1 && words * static_cast<double>(kernels.word_bytes) > 4 * kCachedBytes) {
      cost += words / static_cast<double>(kernels.lanes) * kMemoryCost;
    }
  }
  if (kernels.find_row_offsets != nullptr)
    cost += static_cast<double>(problem.rows) * kRowOffsetCost;
  if (out.dtype != kernels.sum || out.col_stride != 1) {
    cost += move_cost(kernels, out, problem.rows, problem.cols);
  }
  return cost;
}

Choice cheapest_method(const MatmulProblem& problem, const ProductKernels& kernels) {
  const Matrix& b = problem.operands.b;
  const Index step_count = kernels.steps_for(problem.depth);
  const auto rows = static_cast<double>(problem.rows), steps = static_cast<double>(step_count);
  const auto vectors = static_cast<double>(kernels.vectors_for(problem.cols));
  const bool from_memory = b_bytes(problem) > 4 * kCachedBytes;

  // A tile needs about ten sums in flight.
  const double in_flight = std::min(rows, vectors == 1 ? 8.0 : 6.0) * std::min(vectors, 4.0);
  Choice best{
      Method::packed,
      vectors * steps * (rows * std::max(1.0, 10 / in_flight) + (from_memory ? kMemoryCost : 0))};
  if (!problem.prepacked && !reads_b_in_place(kernels, b, problem.rows, problem.cols))
    best.cost += move_cost(kernels, b, step_count, problem.cols);
  const auto consider = [&](Method method, double cost) {
    if (cost < best.cost && problem.depth > 0) best = {method, cost};
  };
  const bool whole_panel = problem.cols >= kernels.panel_cols();
  if (problem.prepacked) {
    const bool converts = b.dtype != kernels.operand;
    if (whole_panel && problem.rows <= (from_memory ? kStreamedRows : converts ? kFewRows : 2)) {
      consider(Method::streamed, 0);
    }
  } else if (b.col_stride == 1 && whole_panel && problem.rows <= kFewRows) {
    const double each = rows * (from_memory ? 1.2 : kStreamCost) + 0.5;
    consider(Method::streamed, vectors * (steps * each + kStreamTileCost));
  }
  if (!problem.prepacked && b.row_stride == 1) {
    const bool spills = problem.rows > kernels.dot_rows &&
                        rows * steps * static_cast<double>(kernels.word_bytes) > kDotRowBytes;
    const double each = static_cast<double>(kernels.vectors_for(step_count)) * kDotCost *
                        (spills ? kSpilledDotFactor : 1);
    const auto cols = static_cast<double>(round_up(problem.cols, problem.rows == 1 ? 8 : 4));
    consider(Method::dots, rows * cols * (each + kReduceCost));
  }
  best.cost += common_cost(problem, kernels);
  return best;
}

}  // namespace

Method choose_method(MatmulProblem& problem, const ProductKernels& kernels) {
  const Choice plain = cheapest_method(problem, kernels);
  if (problem.prepacked) return plain.method;
  problem.transpose();
  const Choice transposed = cheapest_method(problem, kernels);
  if (transposed.cost < plain.cost) return transposed.method;
  problem.transpose();
  return plain.method;
}

}  // namespace tilewright
