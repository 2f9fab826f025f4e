// An attention call, checked and reduced to a batch of heads with plain matrices.
#pragma once

#include <vector>

#include "attention/arrays.hpp"
#include "attention/kernels.hpp"

namespace tilewright {

/// The sizes that q, k and v imply. The constructor throws unless they fit together.
struct AttentionShape {
  AttentionShape(const AttentionArrays& arrays, const AttentionOptions& options);

  /// The batch axes followed by `last`.
  Dims with(std::initializer_list<Index> last) const;

  DType input, sum;
  Dims batch;
  Index queries, keys, head_size, value_size;
};

class AttentionProblem : public AttentionShape {
 public:
  AttentionProblem(const AttentionArrays& arrays, const AttentionOptions& options);

  bool has(Role role) const { return operands_[role].present; }
  /// The array's matrix for a head, counted over all batch axes, without an address.
  Matrix layout(Role role) const { return operands_[role].matrix; }
  /// The same in the arrays of a call. Row-wise results are one or two columns.
  Matrix matrix(const AttentionArrays& arrays, Role role, Index head) const;
  /// How many neighbours along a batch axis share one of the array's matrices.
  Index repeats(Role role, int axis) const { return operands_[role].repeats[axis]; }
  Index batch_stride(Role role, int axis) const { return operands_[role].strides[axis]; }

  /// The keys that the position rules (causal, window, sequences) let a query see. Neither end
  /// falls as the query rises.
  Range visible_keys(Index query) const;
  /// The keys that any of these queries sees.
  Range visible_keys(Range some) const {
    return {visible_keys(some.begin).begin, visible_keys(some.end - 1).end};
  }
  bool limits_positions() const { return left_ < kNoLimit || right_ < kNoLimit || sequences() > 1; }

  Index sequences() const { return query_starts_.empty() ? 1 : std::ssize(query_starts_) - 1; }
  Range queries_of(Index sequence) const;

  /// Roughly what one core needs for a product of `depth` over all the visible scores.
  double nanoseconds(Index depth) const;

  Isa isa;
  const ProductKernels* products;
  const SumKernels* sums;
  const ScoreKernels* scores;
  Index heads;  ///< Over all batch axes.
  double scale, softcap, dropout_p;
  /// Whether scores are stored scaled. Otherwise the exponential applies the scale, for free.
  bool scales_scores;
  bool statistics_are_lse;
  AttentionBackend backend;

 private:
  static constexpr Index kNoLimit = Index{1} << 61;

  struct Operand {
    bool present = false;
    Matrix matrix;
    Dims strides, repeats;
  };

  void check_array(const AttentionArrays& arrays, Role role) const;
  void add_operand(const Layout& layout, Role role);
  void set_positions(const AttentionOptions& options);

  Operand operands_[kRoleCount];
  Index left_ = kNoLimit, right_ = kNoLimit;
  bool bottom_right_ = false;
  std::vector<Index> query_starts_, key_starts_;
};

}  // namespace tilewright
