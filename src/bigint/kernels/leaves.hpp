// Products of leaves, one leaf to a lane. One more level halves each, and the halves multiply as
// polynomials modulo x⁴ ∓ root. That costs no more than the two levels it replaces, and it needs a
// table of roots only an eighth as long as the data.
#pragma once

#include "bigint/kernels/field.hpp"

namespace tilewright::TW_ISA {

using bigint::kLeafSize;
inline constexpr int kHalfLeaf = kLeafSize / 2;

/// Lane i of `terms[k]` becomes coefficient k of leaf i.
TW_INLINE void read_leaves(Residues (&terms)[kLeafSize], const Word* leaves) {
#if defined(__AVX512F__)
  TW_UNROLL for (int i = 0; i < kLeafSize; ++i) terms[i] =
      load_as<Residues>(leaves + i * kLeafSize);
  transpose(terms);
#else
  TW_UNROLL for (int k = 0; k < kLeafSize; k += 2) {
    load_pairs(terms[k], terms[k + 1],
               [&](int leaf) TW_INLINE_LAMBDA { return leaves + leaf * kLeafSize + k; });
  }
#endif
}

TW_INLINE void write_leaves(Word* leaves, Residues (&terms)[kLeafSize]) {
#if defined(__AVX512F__)
  transpose(terms);
  TW_UNROLL for (int i = 0; i < kLeafSize; ++i) store(leaves + i * kLeafSize, terms[i]);
#else
  TW_UNROLL for (int k = 0; k < kLeafSize; k += 2) {
    store_pairs(terms[k], terms[k + 1],
                [&](int leaf) TW_INLINE_LAMBDA { return leaves + leaf * kLeafSize + k; });
  }
#endif
}

TW_INLINE void halve_leaves(const Field<>& f, Residues (&terms)[kLeafSize], Field<>::Factor w) {
  TW_UNROLL for (int k = 0; k < kHalfLeaf; ++k) f.butterfly(terms[k], terms[k + kHalfLeaf], w);
  TW_UNROLL for (Residues& term : terms) term = f.reduce(term);
}

/// a = a·b modulo x⁴ − w.
TW_INLINE void multiply_half_leaves(const Field<>& f, Residues* a, const Residues* b,
                                    Field<>::Factor w) {
  Residues wrapped[kHalfLeaf];
  TW_UNROLL for (int k = 1; k < kHalfLeaf; ++k) wrapped[k] = f.multiply_reduced(b[k], w);
  Field<>::Sum sums[kHalfLeaf];
  TW_UNROLL for (auto& sum : sums) sum = f.modular_sum();
  TW_UNROLL for (int i = 0; i < kHalfLeaf; ++i) {
    TW_UNROLL for (int k = 0; k < kHalfLeaf; ++k) {
      f.add_product(sums[k], a[i], k >= i ? b[k - i] : wrapped[kHalfLeaf + k - i]);
    }
  }
  TW_UNROLL for (int k = 0; k < kHalfLeaf; ++k) a[k] = f.residue_of(sums[k]);
}

inline void multiply_leaves(const bigint::Tree& tree, Index node, Word* a, const Word* b,
                            Index count) {
  const Field<> f(*tree.prime);
  const Word *roots = tree.roots + node, *inverse_roots = tree.inverse_roots + node;
  for (Index leaf = 0; leaf < count / kLeafSize; leaf += kResidueLanes) {
    const Residues root = f.read(roots + leaf);
    const auto w = f.factor(root);
    Residues x[kLeafSize], y[kLeafSize];
    read_leaves(x, a + leaf * kLeafSize);
    halve_leaves(f, x, w);
    if (a == b) {
      TW_UNROLL for (int k = 0; k < kLeafSize; ++k) y[k] = x[k];
    } else {
      read_leaves(y, b + leaf * kLeafSize);
      halve_leaves(f, y, w);
    }
    multiply_half_leaves(f, x, y, w);
    multiply_half_leaves(f, x + kHalfLeaf, y + kHalfLeaf, f.factor(f.negate(root)));
    const auto inverse_w = f.factor(f.read(inverse_roots + leaf));
    TW_UNROLL for (int k = 0; k < kHalfLeaf; ++k) {
      f.inverse_butterfly(x[k], x[k + kHalfLeaf], inverse_w);
      x[k] = f.trim(x[k]);
    }
    write_leaves(a + leaf * kLeafSize, x);
  }
}

}  // namespace tilewright::TW_ISA
