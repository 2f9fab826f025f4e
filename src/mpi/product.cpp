#include "mpi/product.hpp"

#include <cstring>

#include "parallel/parallel.hpp"
#include "tilewright/distributed.hpp"

namespace tilewright::mpi {

using bigint::DoubleLimb;
using bigint::kLimbBytes;
using bigint::kLineWords;
using bigint::kPrimeCount;
using bigint::Limb;
using bigint::Word;

struct DistributedProduct::Memory {
  Word *matrices, *workers;
  DoubleLimb* spills;
  std::byte* pipeline;
};

DistributedProduct::DistributedProduct(Network& network, const bigint::Machine& machine,
                                       const bigint::Sizes& sizes, int most_threads,
                                       Index piece_bytes)
    : network_(network),
      rank_(network.rank()),
      ranks_(network.ranks()),
      workers_(available_threads()),
      sizes_(sizes),
      stages_(machine, sizes, Index{ranks_} * most_threads),
      width_(columns_of(rank_).size()),
      pitch_(columns_of(0).size() + kLineWords),
      row_limbs_(limbs_in(stages_.columns())),
      // The residues leave little of three shares free, so pieces are sized for a smaller one.
      piece_bytes_(choose_piece_bytes(piece_bytes, sizes.a * kLimbBytes / 2 / ranks_, ranks_)),
      row_rounds_(stages_.rows(), ranks_,
                  greater(most_threads, piece_bytes_ / (stages_.columns() * kLimbBytes))),
      gather_a_(plan_gather(sizes.a)),
      gather_b_(plan_gather(sizes.b)),
      rows_(network, row_rounds_.count(), piece_bytes_,
            std::vector<Stream>(sizes.square ? 1 : 2, residue_stream()), {residue_stream()}),
      scatter_(network, limb_rounds(sizes.a + sizes.b).count(), piece_bytes_, {},
               {limb_stream(sizes.a + sizes.b), spill_stream()}) {
  const std::vector<Index> spill_starts = spill_stream().starts;
  spills_ = {spill_starts[rank_], spill_starts[rank_ + 1]};
  // Memory is reused so that a rank stays within three times its share: b's matrix lies in the
  // product if it fits, and b's limbs lie in the last prime's matrix until that is needed.
  const Index words = stages_.rows() * pitch_;
  b_in_product_ = words + kLineWords <= block_of(sizes.a + sizes.b, ranks_, rank_).count;
  matrix_words_ = round_up(greater(words, own_limbs(sizes.b)), kLineWords);
  worker_words_ = stages_.buffer_words() + 2 * stages_.columns();

  ScratchLayout layout("mpi.multiply");
  layout.add(kPrimeCount * matrix_words_, kLimbBytes);
  a_offset_ = layout.add(own_limbs(sizes.a), kLimbBytes);
  b_offset_ = layout.add(sizes.square || b_in_product_ ? 0 : words, kLimbBytes);
  workers_offset_ = layout.add(workers_ * worker_words_, kLimbBytes);
  spills_offset_ = layout.add(spills_.size(), sizeof(DoubleLimb));
  pipeline_offset_ = layout.add(std::max({gather_a_.scratch_bytes(), gather_b_.scratch_bytes(),
                                          rows_.scratch_bytes(), scatter_.scratch_bytes()}),
                                1);
  scratch_bytes_ = layout.bytes();
}

Range DistributedProduct::columns_of(int rank) const {
  return split_range(stages_.columns(), ranks_, rank, stages_.strip_width());
}

Index DistributedProduct::own_limbs(Index size) const {
  return ceil_div(size, row_limbs_) * limbs_in(width_);
}

Index DistributedProduct::spill_position(Index spill) const {
  return spill / ranks_ * row_limbs_ + limbs_in(columns_of(static_cast<int>(spill % ranks_)).end);
}

/// All ranks take the same rows of limbs in a round, each its own columns of them.
Rounds DistributedProduct::limb_rounds(Index size) const {
  return {ceil_div(size, row_limbs_), 1,
          piece_bytes_ / (limbs_in(columns_of(0).size()) * kLimbBytes)};
}

Stream DistributedProduct::limb_stream(Index size) const {
  return {block_starts(size, ranks_), row_limbs_, kLimbBytes,
          [this, rounds = limb_rounds(size)](int rank, Index round) {
            const Range columns = columns_of(rank);
            return Panel{rounds(0, round), {limbs_in(columns.begin), limbs_in(columns.end)}};
          }};
}

/// Each rank's whole matrix counts as one row here, so a panel holds a run of rows from each.
Stream DistributedProduct::residue_stream() const {
  const Index words = stages_.rows() * pitch_;
  return {block_starts(ranks_, ranks_, words), words, kLimbBytes, [this](int rank, Index round) {
            const Range rows = row_rounds_(rank, round);
            return Panel{{0, ranks_}, {rows.begin * pitch_, rows.end * pitch_}};
          }};
}

/// One spill for each row and rank. It belongs to the rank that has the limb where it enters.
Stream DistributedProduct::spill_stream() const {
  const Index size = sizes_.a + sizes_.b;
  std::vector<Index> starts = block_starts(size, ranks_);
  for (Index& start : starts) {
    Index spill = greater(start / row_limbs_ - 1, 0) * ranks_;
    while (spill_position(spill) < start) ++spill;
    start = spill;
  }
  return {std::move(starts), ranks_, sizeof(DoubleLimb),
          [rounds = limb_rounds(size)](int rank, Index round) {
            return Panel{rounds(0, round), {rank, rank + 1}};
          }};
}

Pipeline DistributedProduct::plan_gather(Index size) const {
  return {network_, limb_rounds(size).count(), piece_bytes_, {limb_stream(size)}, {}};
}

bigint::Number DistributedProduct::gather_columns(const Pipeline& pipeline, const Limb* block,
                                                  Limb* columns, const Memory& memory) const {
  const Stream& stream = pipeline.source();
  Index filled = 0;
  pipeline.run({block}, {}, memory.pipeline, [&](Index round, const auto& in, const auto&) {
    const Index count = stream.present(stream.panel(rank_, round));
    std::memcpy(columns + filled, in[0], count * kLimbBytes);
    filled += count;
  });
  return {columns, filled};
}

void DistributedProduct::multiply_rows(int prime, Word* a, const Word* b,
                                       const Memory& memory) const {
  rows_.run({a, b}, {a}, memory.pipeline, [&](Index round, const auto& in, const auto& out) {
    const Range rows = row_rounds_(rank_, round);
    parallel_for(rows.size(), workers_, [&](Index row, int worker) {
      Word* const a_row = memory.workers + worker * worker_words_;
      Word* const b_row = sizes_.square ? a_row : a_row + stages_.columns();
      const auto for_each_part = [&](const auto& copy) {
        for (int rank = 0; rank < ranks_; ++rank)
          copy(columns_of(rank), (rank * rows.size() + row) * pitch_);
      };
      for_each_part([&](Range columns, Index at) {
        std::copy_n(static_cast<const Word*>(in[0]) + at, columns.size(), a_row + columns.begin);
        if (sizes_.square) return;
        std::copy_n(static_cast<const Word*>(in[1]) + at, columns.size(), b_row + columns.begin);
      });
      stages_.multiply_row(prime, rows.begin + row, a_row, b_row, a_row + 2 * stages_.columns());
      for_each_part([&](Range columns, Index at) {
        std::copy_n(a_row + columns.begin, columns.size(), static_cast<Word*>(out[0]) + at);
      });
    });
  });
}

void DistributedProduct::recombine(Limb* product, const Memory& memory) const {
  const bigint::Recombination how = stages_.recombination();
  const Rounds rounds = limb_rounds(sizes_.a + sizes_.b);
  const Index limbs = limbs_in(width_);
  scatter_.run({}, {product, memory.spills}, memory.pipeline,
               [&](Index round, const auto&, const auto& out) {
                 const Range rows = rounds(0, round);
                 parallel_for(rows.size(), workers_, [&](Index i, int) {
                   Limb* const part = static_cast<Limb*>(out[0]) + i * limbs;
                   DoubleLimb& spill = static_cast<DoubleLimb*>(out[1])[i];
                   if (rows.begin + i < stages_.rows()) {
                     spill = stages_.kernels().recombine(
                         how, memory.matrices + (rows.begin + i) * pitch_, matrix_words_, width_,
                         part, limbs);
                   } else {
                     // The top limbs can lie past the last coefficient, and then only a carry
                     // reaches them.
                     std::fill_n(part, limbs, 0);
                     spill = 0;
                   }
                 });
               });
}

void DistributedProduct::settle_carries(Limb* product, const Memory& memory) const {
  const Block block = block_of(sizes_.a + sizes_.b, ranks_, rank_);
  DoubleLimb outgoing = 0;
  for (Index spill = spills_.begin; spill < spills_.end; ++spill) {
    const Index first = spill_position(spill) - block.first;
    const Index end = lesser(spill_position(spill + 1) - block.first, block.count);
    outgoing = bigint::add_carry(product + first, end - first,
                                 outgoing + memory.spills[spill - spills_.begin]);
  }

  // The last carries pass from rank to rank. Each knows beforehand whether one would run through
  // its block, so it can pass that on before it does the work.
  const Index head = lesser(2, block.count), tail = block.count - head;
  const bool saturated =
      std::all_of(product + head, product + block.count, [](Limb limb) { return ~limb == 0; });
  DoubleLimb incoming = 0;
  if (rank_ > 0) network_.receive(&incoming, sizeof incoming, rank_ - 1, 0);
  network_.wait(0);
  incoming = bigint::add_carry(product, head, incoming);
  if (saturated) outgoing += incoming;
  if (rank_ + 1 < ranks_) network_.send(&outgoing, sizeof outgoing, rank_ + 1, 0);
  network_.wait(0);
  bigint::add_carry(product + head, tail, incoming);
}

void DistributedProduct::run(Limb* product, const Limb* a, const Limb* b,
                             std::byte* scratch) const {
  const auto words_at = [&](Index offset) { return reinterpret_cast<Word*>(scratch + offset); };
  const Memory memory{words_at(0), words_at(workers_offset_),
                      reinterpret_cast<DoubleLimb*>(scratch + spills_offset_),
                      scratch + pipeline_offset_};
  Word* const b_matrix = b_in_product_ ? bigint::cache_aligned(product) : words_at(b_offset_);
  const bigint::Number a_columns = gather_columns(gather_a_, a, words_at(a_offset_), memory);
  const bigint::Number b_columns =
      sizes_.square ? a_columns
                    : gather_columns(gather_b_, b,
                                     memory.matrices + (kPrimeCount - 1) * matrix_words_, memory);

  const auto buffer = [&](int worker) { return memory.workers + worker * worker_words_; };
  for (int prime = 0; prime < kPrimeCount; ++prime) {
    Word* const a_matrix = memory.matrices + prime * matrix_words_;
    const auto transform = [&](bigint::Number number, Word* matrix) {
      stages_.for_each_strip(width_, workers_, [&](Index column, int worker) {
        stages_.transform_strip(prime, number, width_, column, matrix, pitch_, buffer(worker));
      });
    };
    if (!sizes_.square) transform(b_columns, b_matrix);
    transform(a_columns, a_matrix);
    multiply_rows(prime, a_matrix, b_matrix, memory);
    stages_.for_each_strip(width_, workers_, [&](Index column, int worker) {
      stages_.invert_strip(prime, a_matrix + column, pitch_, buffer(worker));
    });
  }
  recombine(product, memory);
  settle_carries(product, memory);
}

}  // namespace tilewright::mpi
