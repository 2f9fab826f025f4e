// Every rank runs every test. Tests use EXPECT, since a rank that returned early would hang the
// rest.
#pragma once

#include "support/guarded_tensor.hpp"
#include "support/isa_test.hpp"
#include "tilewright/mpi.hpp"

namespace tilewright::mpi {

inline int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

inline int world_size() {
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  return ranks;
}

}  // namespace tilewright::mpi
