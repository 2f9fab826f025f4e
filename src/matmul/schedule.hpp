// Chooses how to compute a matmul problem and cuts it into tasks.
#pragma once

#include <string>

#include "matmul/problem.hpp"

namespace tilewright {

class MatmulSchedule {
 public:
  MatmulSchedule(const Layout& a, const Layout& b, const Layout& out, const MatmulOptions& options,
                 const PackedMatrix* packed);

  Index scratch_bytes() const noexcept { return workers_ * block_.scratch_bytes(); }
  std::string describe() const;
  void run(const void* a, const void* b, const void* bias, void* out, Workspace workspace) const;

 private:
  void split_into_tasks(const ProductKernels& kernels, double nanoseconds);

  MatmulProblem problem_;
  Isa isa_;
  BlockProduct block_;
  int workers_ = 1;
  Index row_parts_ = 1, col_parts_ = 1, row_step_ = 1, col_step_ = 1;
  Index tasks_ = 0;
};

}  // namespace tilewright
