#include "c_api/boundary.hpp"
#include "mpi/agreement.hpp"
#include "mpi/communicator.hpp"
#include "tilewright/c/mpi.h"
#include "tilewright/mpi.hpp"

using namespace tilewright;
using c_api::guarded;

struct tw_mpi_fft_plan {
  mpi::FftPlan plan;
};

namespace {

void require(bool condition, const char* message) {
  if (!condition) throw Error(ErrorCode::invalid_value, message);
}

tw_mpi_block to_c(mpi::Block block) { return {block.first, block.count}; }

}  // namespace

tw_status tw_mpi_block_of(int64_t total, MPI_Comm comm, tw_mpi_block* block) {
  return guarded("mpi.block_of", [&] {
    require(block != nullptr, "mpi.block_of: block is a null pointer");
    *block = to_c(mpi::block_of(total, comm));
  });
}

tw_status tw_mpi_fft_plan_create(MPI_Comm comm, int dtype, int axes, const int64_t* shape,
                                 const tw_mpi_fft_options* options, tw_mpi_fft_plan** plan) {
  return guarded("mpi.fft", [&] {
    mpi::Communicator network(comm);
    mpi::together(network, "mpi.fft", [&] {
      require(shape != nullptr && plan != nullptr, "mpi.fft: shape or plan is a null pointer");
      require(axes >= 1 && axes <= 3, "mpi.fft: the shape must have 1, 2 or 3 axes");
    });
    const tw_mpi_fft_options given = options != nullptr ? *options : tw_mpi_fft_options{};
    *plan = new tw_mpi_fft_plan{{comm,
                                 static_cast<DType>(dtype),
                                 Dims(std::span(shape, axes)),
                                 {given.inverse != 0, static_cast<FftNorm>(given.norm),
                                  static_cast<mpi::Order>(given.order), given.piece_bytes}}};
  });
}

tw_status tw_mpi_fft_plan_info(const tw_mpi_fft_plan* plan, tw_mpi_fft_info* info) {
  return guarded("mpi.fft", [&] {
    require(plan != nullptr && info != nullptr, "mpi.fft: plan or info is a null pointer");
    *info = {to_c(plan->plan.input_block()), to_c(plan->plan.output_block()), plan->plan.split(),
             plan->plan.workspace_bytes()};
  });
}

tw_status tw_mpi_fft_plan_run(tw_mpi_fft_plan* plan, const void* input, void* output) {
  return guarded("mpi.fft", [&] {
    require(plan != nullptr, "mpi.fft: plan is a null pointer");
    plan->plan.run(input, output);
  });
}

void tw_mpi_fft_plan_destroy(tw_mpi_fft_plan* plan) { delete plan; }

tw_status tw_mpi_multiply(MPI_Comm comm, uint64_t* product, const uint64_t* a, int64_t a_size,
                          const uint64_t* b, int64_t b_size) {
  return guarded("mpi.multiply", [&] { mpi::multiply(comm, product, a, a_size, b, b_size); });
}
