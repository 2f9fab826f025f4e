// Transforms and integer products across the ranks of an MPI communicator. See docs/mpi.md.
//
// Making a plan, running it and multiplying are collective. If any rank's arguments are wrong, or
// it lacks memory, all ranks throw the same `Error`.
#pragma once

#include <mpi.h>

#include <memory>
#include <string>

#include "tilewright/bigint.hpp"
#include "tilewright/distributed.hpp"

namespace tilewright::mpi {

/// The calling rank's block.
TW_API Block block_of(Index total, MPI_Comm comm);

/// A complex transform along all of one, two or three axes, in row-major order. A line is cut by
/// `block_of` its length, and other arrays by `block_of` their first axis.
///
/// A plan owns its buffers and a copy of the communicator, so one thread runs it at a time.
class TW_API FftPlan {
 public:
  FftPlan(MPI_Comm comm, DType dtype, const Dims& shape, const FftOptions& options = {});
  FftPlan(FftPlan&&) noexcept;
  FftPlan& operator=(FftPlan&&) noexcept;
  ~FftPlan();

  /// This rank's elements of the flattened input and output.
  Block input_block() const noexcept;
  Block output_block() const noexcept;
  /// The P of a line's transposed order.
  Index split() const noexcept;
  /// The memory that this rank's plan holds.
  Index workspace_bytes() const noexcept;
  std::string describe() const;

  /// Takes this rank's blocks. They are apart, or at one address with room for the larger.
  void run(const void* input, void* output);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// `bigint::multiply` on numbers whose limbs are each cut by `block_of` their size. The sizes are
/// those of the whole numbers, and the pointers those of this rank's blocks.
TW_API void multiply(MPI_Comm comm, bigint::Limb* product, const bigint::Limb* a, Index a_size,
                     const bigint::Limb* b, Index b_size, Index piece_bytes = 0);

}  // namespace tilewright::mpi
