// The four-step product across ranks. Each rank keeps the residues of some columns. Limbs come to
// it as those columns, rows pass through a pipeline and back, and the product's limbs return to
// their blocks, where the carries are settled.
#pragma once

#include "bigint/four_step.hpp"
#include "mpi/pipeline.hpp"

namespace tilewright::mpi {

/// Every rank must give the same arguments. Making it does not communicate.
class DistributedProduct {
 public:
  DistributedProduct(Network& network, const bigint::Machine& machine, const bigint::Sizes& sizes,
                     int most_threads, Index piece_bytes);

  Index scratch_bytes() const { return scratch_bytes_; }
  void run(bigint::Limb* product, const bigint::Limb* a, const bigint::Limb* b,
           std::byte* scratch) const;

 private:
  struct Memory;

  Range columns_of(int rank) const;
  Index limbs_in(Index coefficients) const {
    return bigint::limbs_in(coefficients, stages_.bits());
  }
  /// The limbs of this rank's columns of a number.
  Index own_limbs(Index size) const;
  /// The limb at which the carry out of one rank's part of one row enters.
  Index spill_position(Index spill) const;

  Rounds limb_rounds(Index size) const;
  Stream limb_stream(Index size) const;
  Stream residue_stream() const;
  Stream spill_stream() const;
  Pipeline plan_gather(Index size) const;

  bigint::Number gather_columns(const Pipeline& pipeline, const bigint::Limb* block,
                                bigint::Limb* columns, const Memory& memory) const;
  void multiply_rows(int prime, bigint::Word* a, const bigint::Word* b, const Memory& memory) const;
  void recombine(bigint::Limb* product, const Memory& memory) const;
  void settle_carries(bigint::Limb* product, const Memory& memory) const;

  Network& network_;
  int rank_, ranks_, workers_;
  bigint::Sizes sizes_;
  bigint::FourStep stages_;
  Index width_, pitch_, row_limbs_, piece_bytes_;
  Rounds row_rounds_;
  Pipeline gather_a_, gather_b_, rows_, scatter_;
  Range spills_;
  bool b_in_product_;
  Index matrix_words_, worker_words_;
  Index a_offset_, b_offset_, workers_offset_, spills_offset_, pipeline_offset_, scratch_bytes_;
};

}  // namespace tilewright::mpi
