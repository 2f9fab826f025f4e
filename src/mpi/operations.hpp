// What the core library exports to tilewright_mpi. All of it is collective.
#pragma once

#include <memory>

#include "mpi/network.hpp"
#include "tilewright/bigint.hpp"
#include "tilewright/distributed.hpp"

namespace tilewright::mpi {

class DistributedFft {
 public:
  struct Facts {
    Block input, output;
    Index split = 1, workspace_bytes = 0;
    std::string description;
  };

  virtual ~DistributedFft() = default;
  virtual const Facts& facts() const noexcept = 0;
  virtual void run(const void* input, void* output) = 0;
};

/// The network must outlive the plan.
TW_API std::unique_ptr<DistributedFft> plan_fft(Network& network, DType dtype, const Dims& shape,
                                                const FftOptions& options);

TW_API void multiply(Network& network, bigint::Limb* product, const bigint::Limb* a, Index a_size,
                     const bigint::Limb* b, Index b_size, Index piece_bytes);

}  // namespace tilewright::mpi
