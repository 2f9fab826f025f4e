#include "mpi/pipeline.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "tilewright/distributed.hpp"

namespace tilewright::mpi {
namespace {

/// MPI counts in `int`, so longer runs go as several messages.
constexpr Index kMaxMessageBytes = Index{16} << 20;

// Empirical: a piece stays in cache, unless there are so many ranks that messages would be short.
constexpr Index kCachedPieceBytes = Index{1} << 20, kGoodMessageBytes = Index{64} << 10;

/// A pipeline holds up to eight pieces, and all should take well under one more share.
constexpr Index kPiecesPerShare = 32;

/// Whole vectors and cache lines of any element type.
constexpr Index kGoodLineCount = 16;

void prefetch_run(std::uintptr_t address, Index bytes) {
  const std::uintptr_t end = address + bytes;
  for (address &= -kCacheLineBytes; address < end; address += kCacheLineBytes) {
    __builtin_prefetch(reinterpret_cast<const void*>(address));
  }
}

/// What one rank owns of one panel.
class Piece {
 public:
  Piece(const Stream& stream, const Panel& panel, int owner)
      : stream_(stream),
        panel_(panel),
        origin_(stream.starts[owner]),
        range_{stream.position(panel, origin_), stream.position(panel, stream.starts[owner + 1])} {}

  Index bytes() const { return range_.size() * stream_.element_bytes; }
  Index panel_offset() const { return range_.begin * stream_.element_bytes; }
  Index block_offset() const { return offset_of(range_.begin); }
  bool is_whole_panel() const { return !range_.empty() && range_.size() == panel_.size(); }
  /// Whether it has no gaps in its owner's block.
  bool is_dense() const {
    return range_.empty() ||
           offset_of(range_.end - 1) - block_offset() + stream_.element_bytes == bytes();
  }

  /// Copies between the owner's block and a dense run.
  void copy(std::byte* block, std::byte* dense, bool into_block) const {
    if (range_.empty()) return;
    const Index row_bytes = panel_.columns.size() * stream_.element_bytes;
    const Index pitch = stream_.width * stream_.element_bytes;
    // Short rows that lie far apart defeat the hardware's prefetcher. Empirical.
    const Index ahead = row_bytes < 2048 ? ceil_div(2048, row_bytes) * pitch : 0;
    Index offset = block_offset(), run = row_bytes - panel_offset() % row_bytes;
    for (Index left = bytes(); left > 0; run = row_bytes) {
      run = lesser(run, left);
      std::byte* const row = block + offset;
      if (ahead > 0) prefetch_run(reinterpret_cast<std::uintptr_t>(row) + ahead, row_bytes);
      std::memcpy(into_block ? row : dense, into_block ? dense : row, run);
      dense += run;
      left -= run;
      offset += run + pitch - row_bytes;
    }
  }

 private:
  Index offset_of(Index position) const {
    const Index row = panel_.rows.begin + position / panel_.columns.size();
    const Index column = panel_.columns.begin + position % panel_.columns.size();
    return (row * stream_.width + column - origin_) * stream_.element_bytes;
  }

  const Stream& stream_;
  Panel panel_;
  Index origin_;
  Range range_;
};

/// Calls `visit(peer)` for the other ranks. Each starts with its neighbour, so that they do not all
/// turn to the same one first.
template <class Visit>
void for_each_peer(const Network& network, const Visit& visit) {
  const int rank = network.rank(), ranks = network.ranks();
  for (int step = 1; step < ranks; ++step) visit((rank + step) % ranks);
}

}  // namespace

Block block_of(Index total, int ranks, int rank) {
  if (total < 0 || rank < 0 || rank >= ranks) {
    fail_value("mpi.block_of", "there is no block ", rank, " of ", ranks, " in ", total,
               " elements");
  }
  const Range range = split_range(total, ranks, rank);
  return {range.begin, range.size()};
}

std::vector<Index> block_starts(Index count, int ranks, Index unit) {
  std::vector<Index> starts(ranks + 1, count * unit);
  for (int rank = 0; rank < ranks; ++rank) starts[rank] = block_of(count, ranks, rank).first * unit;
  return starts;
}

Index Stream::position(const Panel& part, Index index) const {
  const Index row = index / width;
  if (row < part.rows.begin) return 0;
  if (row >= part.rows.end) return part.size();
  return (row - part.rows.begin) * part.columns.size() +
         std::clamp<Index>(index % width - part.columns.begin, 0, part.columns.size());
}

Rounds::Rounds(Index count, int ranks, Index most_lines)
    : lines_(count), ranks_(ranks), step_(greater(lesser(most_lines, ceil_div(count, ranks)), 1)) {}

Rounds Rounds::for_vectors(Index count, int ranks, Index most_lines) {
  const Index affordable =
      greater(most_lines, lesser(kGoodLineCount, count / ranks / kPiecesPerShare));
  const auto step = static_cast<Index>(std::bit_floor<std::uint64_t>(greater(affordable, 1)));
  const Index lines = round_down(affordable, lesser(step, kGoodLineCount));
  // A wide panel with an even number of vectors would crowd each line into a few cache sets.
  const bool crowded = lines > 2 * kGoodLineCount && lines % (2 * kGoodLineCount) == 0;
  return {count, ranks, crowded ? lines - kGoodLineCount : lines};
}

Range Rounds::operator()(int rank, Index round) const {
  const Range own = split_range(lines_, ranks_, rank);
  return {lesser(own.begin + round * step_, own.end),
          lesser(own.begin + (round + 1) * step_, own.end)};
}

Index choose_piece_bytes(Index asked, Index share_bytes, int ranks) {
  if (asked > 0) return asked;
  const Index wanted = greater(kCachedPieceBytes, ranks * kGoodMessageBytes);
  return lesser(wanted, greater(share_bytes / kPiecesPerShare, kGoodMessageBytes));
}

/// One stream's transfers in one round, towards the panels or back to the blocks.
class Pipeline::Route {
 public:
  Route(const Pipeline& pipeline, const Leg& leg, Index round, const void* block,
        std::byte* scratch, bool gathers)
      : pipeline_(pipeline),
        stream_(leg.stream),
        round_(round),
        rank_(pipeline.network_.rank()),
        own_panel_(stream_.panel(rank_, round)),
        own_piece_(stream_, own_panel_, rank_),
        block_(static_cast<std::byte*>(const_cast<void*>(block))),
        staging_(scratch + leg.buffers[round % 2].staging),
        in_block_(own_piece_.is_whole_panel() && own_piece_.is_dense()),
        panel_(in_block_ ? block_ + own_piece_.block_offset()
                         : scratch + leg.buffers[round % 2].panel),
        gathers_(gathers) {}

  static int channel(Index round, bool gathers) {
    return static_cast<int>(round % 2) + (gathers ? 0 : 2);
  }

  bool idle() const { return own_panel_.size() == 0; }
  std::byte* panel() const { return panel_; }

  void start() const {
    for_each_peer(pipeline_.network_, [&](int peer) {
      const Piece piece(stream_, own_panel_, peer);
      transfer(panel_ + piece.panel_offset(), piece.bytes(), peer, !gathers_);
    });
    for_each_owned_piece([&](const Piece& piece, std::byte* dense, int peer) {
      if (gathers_ && !piece.is_dense()) piece.copy(block_, dense, false);
      transfer(dense, piece.bytes(), peer, gathers_);
    });
  }

  void copy_own_piece() const {
    if (!in_block_) own_piece_.copy(block_, panel_ + own_piece_.panel_offset(), !gathers_);
  }

  void unpack() const {
    for_each_owned_piece([&](const Piece& piece, std::byte* dense, int) {
      if (!piece.is_dense()) piece.copy(block_, dense, true);
    });
  }

 private:
  /// What this rank owns of the other ranks' panels, and where its message lies.
  template <class Visit>
  void for_each_owned_piece(const Visit& visit) const {
    std::byte* next = staging_;
    for_each_peer(pipeline_.network_, [&](int peer) {
      const Piece piece(stream_, stream_.panel(peer, round_), rank_);
      if (piece.bytes() == 0) return;
      visit(piece, piece.is_dense() ? block_ + piece.block_offset() : next, peer);
      if (!piece.is_dense()) next += piece.bytes();
    });
  }

  void transfer(std::byte* data, Index bytes, int peer, bool sends) const {
    for (Index done = 0; done < bytes; done += pipeline_.message_bytes_) {
      const auto count = static_cast<int>(lesser(pipeline_.message_bytes_, bytes - done));
      if (sends) {
        pipeline_.network_.send(data + done, count, peer, channel(round_, gathers_));
      } else {
        pipeline_.network_.receive(data + done, count, peer, channel(round_, gathers_));
      }
    }
  }

  const Pipeline& pipeline_;
  const Stream& stream_;
  Index round_;
  int rank_;
  Panel own_panel_;
  Piece own_piece_;
  std::byte *block_, *staging_;
  bool in_block_;
  std::byte* panel_;
  bool gathers_;
};

Pipeline::Pipeline(Network& network, Index rounds, Index piece_bytes, std::vector<Stream> sources,
                   std::vector<Stream> targets)
    : network_(network), rounds_(rounds), message_bytes_(lesser(piece_bytes, kMaxMessageBytes)) {
  ScratchLayout layout("mpi");
  for (Stream& stream : sources) sources_.push_back(plan_leg(std::move(stream), layout));
  for (Stream& stream : targets) targets_.push_back(plan_leg(std::move(stream), layout));
  scratch_bytes_ = layout.bytes();
}

Pipeline::Leg Pipeline::plan_leg(Stream stream, ScratchLayout& layout) const {
  const int rank = network_.rank();
  Buffers sizes[2] = {};
  for (Index round = 0; round < rounds_; ++round) {
    const Panel panel = stream.panel(rank, round);
    const Piece own(stream, panel, rank);
    Index staged = 0;
    for_each_peer(network_, [&](int peer) {
      const Piece piece(stream, stream.panel(peer, round), rank);
      if (!piece.is_dense()) staged += piece.bytes();
    });
    Buffers& most = sizes[round % 2];
    most.staging = greater(most.staging, staged);
    if (!own.is_whole_panel() || !own.is_dense()) {
      most.panel = greater(most.panel, panel.size() * stream.element_bytes);
    }
  }
  Leg leg{std::move(stream), {}};
  for (int i = 0; i < 2; ++i) {
    leg.buffers[i] = {layout.add(sizes[i].panel, 1), layout.add(sizes[i].staging, 1)};
  }
  return leg;
}

void Pipeline::run(const Sources& sources, const Targets& targets, std::byte* scratch,
                   const Compute& compute) const {
  const auto gather = [&](std::size_t i, Index round) {
    return Route(*this, sources_[i], round, sources[i], scratch, true);
  };
  const auto scatter = [&](std::size_t i, Index round) {
    return Route(*this, targets_[i], round, targets[i], scratch, false);
  };
  const auto work_on = [&](Index round) {
    Sources in{};
    Targets out{};
    bool idle = true;
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      const Route route = gather(i, round);
      route.copy_own_piece();
      in[i] = route.panel();
      idle = idle && route.idle();
    }
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      const Route route = scatter(i, round);
      out[i] = route.panel();
      idle = idle && route.idle();
    }
    network_.wait(Route::channel(round, true));
    if (!idle) compute(round, in, out);
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      scatter(i, round).start();
      scatter(i, round).copy_own_piece();
    }
  };
  for (Index round = -1; round <= rounds_; ++round) {
    if (round + 1 < rounds_) {
      for (std::size_t i = 0; i < sources_.size(); ++i) gather(i, round + 1).start();
    }
    if (round >= 0 && round < rounds_) work_on(round);
    if (round > 0) {
      network_.wait(Route::channel(round - 1, false));
      for (std::size_t i = 0; i < targets_.size(); ++i) scatter(i, round - 1).unpack();
    }
  }
}

}  // namespace tilewright::mpi
