// Blocks of q, k and v as operands of the tile multiply.
#pragma once

#include <cstdlib>

#include "attention/problem.hpp"
#include "base/memory.hpp"

namespace tilewright {

/// Room for `lines` rows of `words` words, somewhere in a worker's scratch.
struct RowsAt {
  RowsAt() = default;
  RowsAt(ScratchLayout& layout, const ProductKernels& kernels, Index lines, Index words)
      : stride(kernels.row_bytes_for(words)), offset(layout.add(lines, stride)) {}
  Rows in(std::byte* scratch) const { return {scratch + offset, stride}; }

  Index stride = 0, offset = 0;
};

/// Rows that are `reused` by many strips are packed if they lie far apart, where they would crowd
/// a few cache sets and pages. Otherwise they stay in place if they can.
inline Rows rows_as_words(const ProductKernels& kernels, const Matrix& source, Index rows,
                          Index depth, bool reused, Rows buffer) {
  const bool scattered = std::abs(rows_of(source).stride) > 2 * buffer.stride;
  if (kernels.reads_in_place(source, depth) && !(reused && scattered)) return rows_of(source);
  kernels.pack_rows(source, rows, depth, buffer);
  return buffer;
}

/// Whether some keys are hidden from some queries. What those keys hold must then not matter, not
/// even NaN, though it is multiplied by a weight of 0.
inline bool hides_keys(const AttentionProblem& problem) {
  return problem.has(kMask) || problem.limits_positions();
}

/// The keys in a block. It fixes the order of sums, so it depends on the shape and ISA alone: the
/// scores of a strip fit in L1, and K and V in a small part of L2.
inline Index keys_per_block(const AttentionProblem& problem, Index strip_bytes) {
  const ProductKernels& kernels = *problem.products;
  const Index key_bytes = (problem.head_size + problem.value_size + 1) * size_of(kernels.operand);
  const Index limit =
      lesser(lesser((32 << 10) / strip_bytes, 256), greater((144 << 10) / key_bytes, 64));
  return even_block(problem.keys, limit, 16);
}

}  // namespace tilewright
