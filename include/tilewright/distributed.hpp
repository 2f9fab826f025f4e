// How arrays lie on the ranks of a communicator. Include <tilewright/mpi.hpp> to compute with them.
#pragma once

#include "tilewright/fft.hpp"

namespace tilewright::mpi {

/// One rank's consecutive elements of an array.
struct Block {
  Index first = 0, count = 0;
  friend bool operator==(const Block&, const Block&) = default;
};

/// Cuts `total` elements into blocks in rank order. The first `total % ranks` get one more.
TW_API Block block_of(Index total, int ranks, int rank);

/// A transposed array of two or three axes has the first two swapped. A transposed line of P·Q
/// elements holds element k + Q·j at k·P + j, where P is the plan's `split()`.
enum class Order : int { natural, transposed_output, transposed_input };

struct FftOptions {
  bool inverse = false;
  FftNorm norm = FftNorm::backward;
  Order order = Order::natural;
  /// The size of the pieces in which data is exchanged and computed on. 0 lets the plan choose.
  Index piece_bytes = 0;
};

}  // namespace tilewright::mpi
