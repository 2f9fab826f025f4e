#include "bigint/kernels/coefficients.hpp"
#include "bigint/kernels/leaves.hpp"
#include "bigint/kernels/tree.hpp"

namespace tilewright::TW_ISA {
namespace {

void scale_roots(const Prime& prime, Word* out, const Word* roots, Index count, Word factor) {
  const Field<> f(prime);
  const auto w = f.factor(f.fill(factor));
  for (Index i = 0; i < count; i += kResidueLanes) {
    f.write(out + i, f.reduce(f.multiply(f.read(roots + i), w)));
  }
}

void descend(const Tree& tree, Index node, Word* data, Index size, Index filled, Index wanted,
             Index stop) {
  TreeWalk(tree, stop).forward(node, data, data, size, filled, wanted);
}

void ascend(const Tree& tree, Index node, Word* data, Index size, Index known, Index stop) {
  TreeWalk(tree, stop).inverse(node, data, size, known, true);
}

void copy_rows(Word* out, Index out_pitch, const Word* in, Index in_pitch, Index rows,
               Index width) {
  using bigint::kLineWords;
  const Index bytes_ahead = ceil_div(kPrefetchedWords, width) * sizeof(Word);
  for (Index row = 0; row < rows; ++row, in += in_pitch, out += out_pitch) {
    for (Index i = 0; i < width; i += kLineWords) {
      prefetch(in + i, bytes_ahead * in_pitch);
      prefetch(out + i, bytes_ahead * out_pitch);
      TW_UNROLL for (Index j = i; j < i + kLineWords; j += kLanes<Word>)
          store(out + j, load(in + j));
    }
  }
}

}  // namespace

const bigint::NttKernels& ntt_kernels() {
  static constexpr bigint::NttKernels kKernels = {
      .montgomery = Field<>::kMontgomery,
      .granule = greater(bigint::kBlockSize, kLeafSize * kResidueLanes),
      .nanoseconds_per_step = 0.8 / kResidueLanes,
      .least_limbs = kResidueLanes == 8   ? 60
                     : kResidueLanes == 4 ? 128
                                          : 1024 / kResidueLanes,
      .scale_roots = scale_roots,
      .split = split,
      .forward = descend,
      .inverse = ascend,
      .multiply_leaves = multiply_leaves,
      .recombine = recombine,
      .copy_rows = copy_rows,
  };
  return kKernels;
}

}  // namespace tilewright::TW_ISA
