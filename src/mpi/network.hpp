// All that the distributed algorithms need from MPI. They live in the core library, beside the
// stages and threads that they use, and only the small tilewright_mpi library links MPI itself.
#pragma once

#include <cstddef>
#include <span>

#include "tilewright/dtype.hpp"

namespace tilewright::mpi {

class Network {
 public:
  static constexpr int kChannels = 4;

  virtual ~Network() = default;
  virtual int rank() const = 0;
  virtual int ranks() const = 0;

  /// Replaces each value by its largest on any rank.
  virtual void take_largest(std::span<Index> values) = 0;
  /// The sum over the ranks that share this rank's memory.
  virtual Index sum_on_this_machine(Index value) = 0;
  virtual void broadcast(void* data, int bytes, int root) = 0;

  /// These start a transfer. Those of one channel between two ranks match in order.
  virtual void send(const void* data, int bytes, int peer, int channel) = 0;
  virtual void receive(void* data, int bytes, int peer, int channel) = 0;
  /// Completes all transfers of the channel.
  virtual void wait(int channel) = 0;
};

}  // namespace tilewright::mpi
