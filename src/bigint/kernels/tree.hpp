// Walking the transform's tree: whole subtrees in radix-4 steps, and the ragged edge of a
// truncated transform, after van der Hoeven, in radix-2 steps.
#pragma once

#include "bigint/kernels/field.hpp"

namespace tilewright::TW_ISA {

using bigint::Tree;

using TwinResidues = std::conditional_t<kResidueLanes == 1, Residues, Twin<Residues>>;
inline constexpr Index kTwinWords = sizeof(TwinResidues) / sizeof(Word);

/// Subtrees of this many words are walked level by level, since they stay in L1.
inline constexpr Index kResidentWords = 2048;

enum class Direction { forward, inverse };

/// Two levels of `nodes` consecutive nodes, each of 4·`quarter` words.
template <Direction kDirection, class X>
[[gnu::noinline]] void radix4_steps(const Tree& tree, Index node, Index nodes, Word* out,
                                    const Word* in, Index quarter) {
  const Field<X> f(*tree.prime);
  const Word* roots = kDirection == Direction::forward ? tree.roots : tree.inverse_roots;
  for (const Index last = node + nodes; node < last; ++node) {
    const auto w = f.factor(f.fill(roots[node]));
    const auto left = f.factor(f.fill(roots[2 * node]));
    const auto right = f.factor(f.fill(roots[2 * node + 1]));
    const Word* const end = in + quarter;
    do {
      X x0 = f.read(in), x1 = f.read(in + quarter);
      X x2 = f.read(in + 2 * quarter), x3 = f.read(in + 3 * quarter);
      if constexpr (kHasIfma) {
        // Or GCC loads each again for every use.
        keep_in_register(x0), keep_in_register(x1), keep_in_register(x2), keep_in_register(x3);
      }
      if constexpr (kDirection == Direction::forward) {
        f.butterfly(x1, x3, w);
        x0 = f.trim(x0);
        f.butterfly(x0, x2, w);
        f.butterfly(x0, x1, left);
        f.butterfly(x2, x3, right);
      } else {
        f.inverse_butterfly(x0, x1, left);
        f.inverse_butterfly(x2, x3, right);
        f.inverse_butterfly(x0, x2, w);
        x0 = f.trim(x0);
        f.inverse_butterfly(x1, x3, w);
        x1 = f.trim(x1);
      }
      f.write(out, x0);
      f.write(out + quarter, x1);
      f.write(out + 2 * quarter, x2);
      f.write(out + 3 * quarter, x3);
      in += sizeof(X) / sizeof(Word);
      out += sizeof(X) / sizeof(Word);
    } while (in != end);
    in += 3 * quarter;
    out += 3 * quarter;
  }
}

/// The nodes of one tree down to those of `stop` words.
class TreeWalk {
 public:
  TreeWalk(const Tree& tree, Index stop) : tree_(tree), stop_(stop) {}

  /// Reads `filled` words of `in`, which may be `out`, and may use all `size` words of `out`.
  void forward(Index node, Word* out, const Word* in, Index size, Index filled,
               Index wanted) const {
    const Index half = size / 2;
    if (filled == size && wanted >= size) return forward_whole(node, out, in, size);
    if (size == stop_) {
      copy(out, in, filled);
      __builtin_memset(out + filled, 0, (size - filled) * sizeof(Word));
      return;
    }
    // While the upper half is zero, both children equal the lower one.
    if (filled > half) {
      copy(out + filled - half, in + filled - half, size - filled);
      if (wanted > half) {
        forward_step<true>(node, out, in, half, filled - half);
        copy(out + filled, in + filled - half, size - filled);
        forward(2 * node + 1, out + half, out + half, half, half, wanted - half);
      } else {
        forward_step<false>(node, out, in, half, filled - half);
      }
      forward(2 * node, out, out, half, half, wanted);
    } else {
      if (wanted > half) forward(2 * node + 1, out + half, in, half, filled, wanted - half);
      forward(2 * node, out, in, half, filled, wanted);
    }
  }

  /// The first `known` words are transformed values and the rest are coefficients, scaled like the
  /// result, or implied zeros if `zero_tail`. Finds the first `known` coefficients.
  void inverse(Index node, Word* data, Index size, Index known, bool zero_tail) const {
    if (known == size) return inverse_whole(node, data, size);
    if (known == 0) return;
    const Index half = size / 2;
    const Twins f(*tree_.prime);
    const auto w = f.factor(f.fill(tree_.roots[node]));
    if (known >= half) {
      inverse_whole(2 * node, data, half);
      // Where y is known, the left child x + w·y gives the right child x − w·y, and so x.
      for (Index i = known - half; i < half; i += kTwinWords) {
        const TwinResidues left = f.read(data + i);
        TwinResidues right = left;
        if (!zero_tail) right = subtract_product(f, left, f.read(data + half + i), w);
        f.write(data + i, f.narrow(left + right));
        f.write(data + half + i, right);
      }
      inverse(2 * node + 1, data + half, half, known - half, false);
      inverse_step(node, data, half, known - half);
      return;
    }
    if (zero_tail) __builtin_memset(data + known, 0, (size - known) * sizeof(Word));
    // All of y is known. Complete the left child x + w·y, invert it, and take w·y off again.
    const auto one_half = f.factor(f.fill(tree_.prime->half));
    for (Index i = known; i < half; i += kTwinWords) {
      TwinResidues x = f.read(data + i), y = f.read(data + half + i);
      f.butterfly(x, y, w);
      f.write(data + i, f.multiply(x, one_half));
    }
    inverse(2 * node, data, half, known, false);
    for (Index i = 0; i < known; i += kTwinWords) {
      const TwinResidues left = f.read(data + i);
      f.write(data + i, subtract_product(f, left + left, f.read(data + half + i), w));
    }
  }

 private:
  using Twins = Field<TwinResidues>;

  TW_INLINE static TwinResidues subtract_product(const Twins& f, TwinResidues x, TwinResidues y,
                                                 Twins::Factor w) {
    f.butterfly(x, y, w);
    return f.narrow(y);
  }

  static void copy(Word* out, const Word* in, Index count) {
    if (out != in) __builtin_memcpy(out, in, count * sizeof(Word));
  }

  bool has_odd_depth(Index size) const {
    return ((__builtin_ctzll(size) - __builtin_ctzll(stop_)) & 1) != 0;
  }

  template <Direction kDirection>
  void steps(Index node, Index nodes, Word* out, const Word* in, Index size) const {
    if constexpr (kTwinWords > bigint::kLeafSize) {
      if (size < 4 * kTwinWords) {
        return radix4_steps<kDirection, Residues>(tree_, node, nodes, out, in, size / 4);
      }
    }
    radix4_steps<kDirection, TwinResidues>(tree_, node, nodes, out, in, size / 4);
  }

  template <bool kWantsRight>
  void forward_step(Index node, Word* out, const Word* in, Index half, Index count) const {
    const Twins f(*tree_.prime);
    const auto w = f.factor(f.fill(tree_.roots[node]));
    for (Index i = 0; i < count; i += kTwinWords) {
      TwinResidues x = f.trim(f.read(in + i)), y = f.read(in + half + i);
      f.butterfly(x, y, w);
      f.write(out + i, x);
      if constexpr (kWantsRight) f.write(out + half + i, y);
    }
  }

  void inverse_step(Index node, Word* data, Index half, Index count) const {
    const Twins f(*tree_.prime);
    const auto w = f.factor(f.fill(tree_.inverse_roots[node]));
    for (Index i = 0; i < count; i += kTwinWords) {
      TwinResidues x = f.read(data + i), y = f.read(data + half + i);
      f.inverse_butterfly(x, y, w);
      f.write(data + i, f.trim(x));
      f.write(data + half + i, y);
    }
  }

  void forward_whole(Index node, Word* out, const Word* in, Index size) const {
    if (size == stop_) return copy(out, in, size);
    Index nodes = 1, part = size;
    if (size > kResidentWords && size >= 4 * stop_) {
      steps<Direction::forward>(node, 1, out, in, size);
      for (Index i = 0; i < 4; ++i) {
        forward_whole(4 * node + i, out + i * size / 4, out + i * size / 4, size / 4);
      }
      return;
    }
    if (has_odd_depth(size)) {
      forward_step<true>(node, out, in, size / 2, size / 2);
      nodes = 2, part /= 2, in = out;
    }
    for (; part > stop_; nodes *= 4, part /= 4, in = out) {
      steps<Direction::forward>(node * nodes, nodes, out, in, part);
    }
  }

  void inverse_whole(Index node, Word* data, Index size) const {
    if (size > kResidentWords && size >= 4 * stop_) {
      for (Index i = 0; i < 4; ++i) inverse_whole(4 * node + i, data + i * size / 4, size / 4);
      return steps<Direction::inverse>(node, 1, data, data, size);
    }
    for (Index part = 4 * stop_; part <= size; part *= 4) {
      const Index nodes = size >> __builtin_ctzll(part);
      steps<Direction::inverse>(node * nodes, nodes, data, data, part);
    }
    if (has_odd_depth(size)) inverse_step(node, data, size / 2, size / 2);
  }

  const Tree& tree_;
  Index stop_;
};

}  // namespace tilewright::TW_ISA
