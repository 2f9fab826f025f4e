// Timing a collective call on MPI_COMM_WORLD.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <functional>

namespace tilewright::cli {

inline double over_ranks(double value, MPI_Op operation) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, operation, MPI_COMM_WORLD);
  return value;
}

/// The slowest rank's time in the best of the runs that fit the budget, and of at least one.
inline double best_collective_time(const std::function<void()>& run, double budget) {
  double best = 0, spent = 0;
  do {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    run();
    const double seconds = over_ranks(MPI_Wtime() - start, MPI_MAX);
    best = spent == 0 ? seconds : std::min(best, seconds);
    spent += seconds;
  } while (spent < budget);
  return best;
}

}  // namespace tilewright::cli
