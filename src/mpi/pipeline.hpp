// The one way in which data moves between ranks.
//
// An array that is cut into blocks is seen as a matrix. In each round, every rank gathers one
// rectangle of it, called a panel, computes on that, and scatters a panel of results. The next
// panel arrives and the last one leaves meanwhile. So an exchange needs no second copy of the
// array, and what arrives is used while it is still in cache.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "base/memory.hpp"
#include "mpi/network.hpp"

namespace tilewright::mpi {

struct Panel {
  Range rows, columns;
  Index size() const { return rows.size() * columns.size(); }
};

/// Where each rank's block of `count` runs of `unit` elements starts, followed by the total.
std::vector<Index> block_starts(Index count, int ranks, Index unit = 1);

/// A row-major matrix on all ranks. Its last rows may be short or missing.
struct Stream {
  std::vector<Index> starts;
  Index width, element_bytes;
  /// What a rank handles in a round. No two panels overlap.
  std::function<Panel(int rank, Index round)> panel;

  /// How many of the panel's elements come before element `index` of the matrix. What one rank
  /// owns of a panel is therefore a single run in the panel's own row-major order.
  Index position(const Panel& part, Index index) const;
  /// How many of the panel's elements exist.
  Index present(const Panel& part) const { return position(part, starts.back()); }
};

/// Shares `count` lines out over the ranks, and each rank's over rounds.
class Rounds {
 public:
  Rounds(Index count, int ranks, Index most_lines);
  /// For lines that are transformed side by side. It rounds to whole vectors, and goes over
  /// `most_lines` to fill one if memory allows.
  static Rounds for_vectors(Index count, int ranks, Index most_lines);

  Index count() const { return ceil_div(ceil_div(lines_, ranks_), step_); }
  Index most_lines() const { return step_; }
  Range operator()(int rank, Index round) const;

 private:
  Index lines_, ranks_, step_;
};

/// A piece size for ranks that each hold `share_bytes`, unless the caller asked for one.
Index choose_piece_bytes(Index asked, Index share_bytes, int ranks);

class Pipeline {
 public:
  static constexpr int kMaxStreams = 2;
  using Sources = std::array<const void*, kMaxStreams>;
  using Targets = std::array<void*, kMaxStreams>;
  /// Takes a round's dense panels. One that lies whole in this rank's block is not copied.
  using Compute = std::function<void(Index round, const Sources& in, const Targets& out)>;

  Pipeline(Network& network, Index rounds, Index piece_bytes, std::vector<Stream> sources,
           std::vector<Stream> targets);

  Index scratch_bytes() const { return scratch_bytes_; }
  const Stream& source() const { return sources_.front().stream; }

  /// Takes this rank's blocks. A target may be a source if they have the same panels. A round is
  /// skipped if this rank's panels are all empty.
  void run(const Sources& sources, const Targets& targets, std::byte* scratch,
           const Compute& compute) const;

 private:
  class Route;
  struct Buffers {
    Index panel, staging;
  };
  struct Leg {
    Stream stream;
    /// Offsets in the scratch, for even and odd rounds.
    Buffers buffers[2];
  };
  Leg plan_leg(Stream stream, ScratchLayout& layout) const;

  Network& network_;
  Index rounds_, message_bytes_;
  std::vector<Leg> sources_, targets_;
  Index scratch_bytes_;
};

}  // namespace tilewright::mpi
