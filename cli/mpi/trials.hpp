// Checking and timing one distributed operation on MPI_COMM_WORLD. Each rank makes and checks only
// its own blocks, and all return the same outcome.
#pragma once

#include <string>

#include "tilewright/distributed.hpp"

namespace tilewright::cli {

struct Outcome {
  double seconds = 0, gflops = 0, error = 0;
  bool correct = false;
  /// The most that any rank's resident memory grew, inputs and outputs included, over an even
  /// share of the data: the array of a transform, or the operands and result of a product.
  double shares = 0;
};

Outcome try_fft(const Dims& shape, DType dtype, mpi::Order order, double budget);
Outcome try_product(Index a_bits, Index b_bits, double budget);

}  // namespace tilewright::cli
