#include "mpi/communicator.hpp"
#include "mpi/operations.hpp"
#include "tilewright/mpi.hpp"

namespace tilewright::mpi {

Block block_of(Index total, MPI_Comm comm) {
  check_communicator(comm);
  int rank = 0, ranks = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &ranks);
  return block_of(total, ranks, rank);
}

struct FftPlan::Impl {
  explicit Impl(MPI_Comm comm) : network(comm) {}
  Communicator network;
  std::unique_ptr<DistributedFft> fft;
};

FftPlan::FftPlan(MPI_Comm comm, DType dtype, const Dims& shape, const FftOptions& options)
    : impl_(std::make_unique<Impl>(comm)) {
  impl_->fft = plan_fft(impl_->network, dtype, shape, options);
}
FftPlan::FftPlan(FftPlan&&) noexcept = default;
FftPlan& FftPlan::operator=(FftPlan&&) noexcept = default;
FftPlan::~FftPlan() = default;

Block FftPlan::input_block() const noexcept { return impl_->fft->facts().input; }
Block FftPlan::output_block() const noexcept { return impl_->fft->facts().output; }
Index FftPlan::split() const noexcept { return impl_->fft->facts().split; }
Index FftPlan::workspace_bytes() const noexcept { return impl_->fft->facts().workspace_bytes; }
std::string FftPlan::describe() const { return impl_->fft->facts().description; }
void FftPlan::run(const void* input, void* output) { impl_->fft->run(input, output); }

void multiply(MPI_Comm comm, bigint::Limb* product, const bigint::Limb* a, Index a_size,
              const bigint::Limb* b, Index b_size, Index piece_bytes) {
  Communicator network(comm);
  multiply(network, product, a, a_size, b, b_size, piece_bytes);
}

}  // namespace tilewright::mpi
