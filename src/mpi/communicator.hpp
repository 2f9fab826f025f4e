// The network, on MPI.
#pragma once

#include <mpi.h>

#include <vector>

#include "mpi/network.hpp"

namespace tilewright::mpi {

/// Throws unless MPI is running and `comm` is an intracommunicator.
void check_communicator(MPI_Comm comm);

/// It works on a copy of the caller's communicator, so no message can match one of the caller's.
/// The copy keeps the caller's error handler; if that returns, a failure of MPI itself throws.
class Communicator final : public Network {
 public:
  explicit Communicator(MPI_Comm comm);
  ~Communicator() override;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  int rank() const override { return rank_; }
  int ranks() const override { return ranks_; }
  void take_largest(std::span<Index> values) override;
  Index sum_on_this_machine(Index value) override;
  void broadcast(void* data, int bytes, int root) override;
  void send(const void* data, int bytes, int peer, int channel) override;
  void receive(void* data, int bytes, int peer, int channel) override;
  void wait(int channel) override;

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0, ranks_ = 1;
  std::vector<MPI_Request> requests_[kChannels];
};

}  // namespace tilewright::mpi
