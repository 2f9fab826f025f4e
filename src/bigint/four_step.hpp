// The transform product in four-step form. The coefficients fill a matrix row by row. The top of
// the tree transforms its columns, which leaves one node in each row, and the rest of the tree
// stays within rows. The twiddles between the two are part of each row's own roots.
#pragma once

#include <string>

#include "bigint/transform.hpp"
#include "parallel/parallel.hpp"

namespace tilewright::bigint {

/// The first limb from here on that starts a cache line.
inline Word* cache_aligned(Limb* limbs) {
  return limbs + -reinterpret_cast<std::uintptr_t>(limbs) % kCacheLineBytes / sizeof(Word);
}

/// The stages, on any set of columns or rows, so that threads and MPI ranks can share them out.
class FourStep {
 public:
  /// `sharers` is how many threads or ranks must each find strips of columns and rows to work on.
  FourStep(const Machine& machine, const Sizes& sizes, Index sharers);

  const NttKernels& kernels() const { return kernels_; }
  int bits() const { return bits_; }
  /// The product's coefficients.
  Index length() const { return length_; }
  Index rows() const { return rows_; }
  Index columns() const { return columns_; }
  /// Columns are transformed in strips of this many.
  Index strip_width() const { return strip_width_; }
  /// What a call of any stage needs as `buffer`.
  Index buffer_words() const;

  /// Calls `body(column, worker)` for each strip of `width` columns.
  template <class Body>
  void for_each_strip(Index width, int workers, const Body& body) const {
    // A task is a run of strips. Threads on neighbouring ones would prefetch each other's lines
    // away.
    const Index strips = width / strip_width_, tasks = lesser(strips, Index{32} * workers);
    parallel_for(tasks, workers, [&](Index task, int worker) {
      const Range run = split_range(strips, tasks, task);
      for (Index strip = run.begin; strip < run.end; ++strip) body(strip * strip_width_, worker);
    });
  }

  /// Transforms the strip at `column` of a number whose rows have `width` coefficients, and writes
  /// it to the same columns of `matrix`.
  void transform_strip(int prime, Number number, Index width, Index column, Word* matrix,
                       Index pitch, Word* buffer) const;
  /// Transforms one row of each operand, multiplies them and transforms back, into `a`.
  void multiply_row(int prime, Index row, Word* a, Word* b, Word* buffer) const;
  void invert_strip(int prime, Word* strip, Index pitch, Word* buffer) const;
  Recombination recombination() const {
    return moduli_->recombination(bits_, tree_rows_ * columns_);
  }

  std::string describe() const;

 private:
  const NttKernels& kernels_;
  int bits_;
  Index length_, rows_, tree_rows_, columns_, strip_width_;
  const Moduli* moduli_;
};

/// The stages on this machine's threads, one prime after another.
class FourStepProduct {
 public:
  FourStepProduct(const Machine& machine, const Sizes& sizes, int threads);

  Index scratch_bytes() const { return scratch_bytes_; }
  void run(Limb* product, Number a, Number b, std::byte* scratch) const;
  std::string describe() const { return stages_.describe(); }

 private:
  FourStep stages_;
  Sizes sizes_;
  int workers_;
  Index pitch_, matrix_words_;
  /// The product's own limbs hold the second operand's matrix if they are enough.
  bool b_in_product_;
  Index buffers_offset_, spills_offset_, scratch_bytes_;
};

}  // namespace tilewright::bigint
