// The cost model that picks how a product's tiles get at their operands.
#pragma once

#include "matmul/problem.hpp"

namespace tilewright {

/// A B up to this size is taken to be in L2, and one of four times as much to come from memory.
inline constexpr double kCachedBytes = 256 << 10;

inline double b_bytes(const MatmulProblem& problem) {
  return static_cast<double>(problem.depth * size_of(problem.operands.b.dtype)) *
         static_cast<double>(problem.cols);
}

/// Transposes the problem where that is cheaper.
Method choose_method(MatmulProblem& problem, const ProductKernels& kernels);

}  // namespace tilewright
