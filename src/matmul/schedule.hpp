// Chooses how to compute a matmul problem and cuts it into tasks.
#pragma once

#include <string>

#include "matmul/problem.hpp"

namespace tilewright {

class MatmulSchedule {
 public:
  MatmulSchedule(const Layout& a, const Layout& b, const Layout& out, const MatmulOptions& options,
                 const PackedMatrix* packed);

  Index scratch_bytes() const noexcept { return partials_offset() + depth_parts_ * partial_bytes_; }
  std::string describe() const;
  void run(const void* a, const void* b, const void* bias, void* out, Workspace workspace) const;

 private:
  void split_into_tasks(double nanoseconds);
  /// A core's prefetcher runs past its last rows of sums, and must not reach another's scratch.
  Index worker_offset(int worker) const noexcept {
    constexpr Index kGapBytes = 256 << 10;
    return worker * (block_.scratch_bytes() + kGapBytes);
  }
  Index partials_offset() const noexcept {
    return worker_offset(workers_ - 1) + block_.scratch_bytes();
  }
  /// Where one part of the depth leaves its sums.
  Rows partial_sums(std::byte* scratch, Index part) const {
    return {scratch + partials_offset() + part * partial_bytes_,
            kernels_->row_bytes_for(problem_.cols)};
  }
  void run_depth_part(const ProductOperands& whole, Index part, Range rows, Range cols,
                      std::byte* scratch, int worker) const;
  void add_depth_parts(const ProductOperands& whole, std::byte* scratch) const;

  MatmulProblem problem_;
  Isa isa_;
  const ProductKernels* kernels_;
  BlockProduct block_;
  int workers_ = 1;
  Index row_parts_ = 1, col_parts_ = 1, row_step_ = 1, col_step_ = 1;
  Index depth_parts_ = 1, partial_bytes_ = 0, tasks_ = 0;
};

}  // namespace tilewright
