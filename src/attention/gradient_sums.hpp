// Where the backward pass adds up each gradient.
//
// Heads that share an input, by broadcasting or grouping, add to one gradient. A *unit* is the
// smallest block of heads that shares no gradient with any other, so units are independent tasks.
#pragma once

#include "attention/problem.hpp"
#include "base/memory.hpp"

namespace tilewright {

class GradientSums {
 public:
  /// A mask that all queries share gets `strip_width` columns of sums, which `finish` adds up.
  GradientSums(const AttentionProblem& problem, Index strip_width);

  Index units() const { return units_; }
  Index heads_per_unit() const { return heads_per_unit_; }
  /// The memory for one unit's sums.
  Index bytes() const { return bytes_; }
  /// Whether blocks of different keys add to different sums of the mask.
  bool keys_are_independent() const {
    return !problem_.has(kGradMask) || mask_keys_ == problem_.keys;
  }

  Index head_of(Index unit, Index member) const;

  /// The sums of one head. K's and V's have a row for each key. Q's and the mask's are transposed,
  /// with a lane for each query.
  Rows rows(const AttentionArrays& arrays, Role gradient, Index unit, Index member,
            std::byte* memory) const;

  /// Adds the gradients of a block of transposed scores to the mask's sums.
  void add_to_mask(Rows mask_sums, Rows gradients, Range queries, Range keys) const;

  void clear(const AttentionArrays& arrays, Index unit, std::byte* memory) const;
  /// Scales, rounds and writes the unit's gradients.
  void finish(const AttentionArrays& arrays, Index unit, std::byte* memory) const;

 private:
  struct Sums {
    Index lines = 0, cols = 0, stride = 0, offset = 0;
    bool in_place = false;  ///< Whether the caller's array itself holds the sums.
  };

  /// Calls `visit(gradient, member)` for the first head of the unit that adds to each matrix.
  template <class Visit>
  void for_each_matrix(const Visit& visit) const;
  /// Which of the unit's matrices a head adds to, or −1 if `only_first` and an earlier head does.
  Index matrix_index(Role gradient, Index member, bool only_first) const;

  const AttentionProblem& problem_;
  Dims unit_shape_;
  Index units_ = 1, heads_per_unit_ = 1, bytes_ = 0, mask_queries_ = 0, mask_keys_ = 0;
  Sums sums_[kRoleCount - kGradQ];
};

/// Writes zeros to every gradient of the call.
void zero_gradients(const AttentionArrays& arrays);

}  // namespace tilewright
