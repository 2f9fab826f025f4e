// The rules that turn products of queries and keys into scores, for a block in either orientation.
#pragma once

#include "attention/problem.hpp"
#include "base/memory.hpp"

namespace tilewright {

/// Where the rules work, in a worker's scratch.
struct ScoreScratch {
  ScoreScratch() = default;
  /// For blocks of at most `lines` lines of `line_bytes`, and `queries` queries.
  ScoreScratch(ScratchLayout& layout, const AttentionProblem& problem, Index lines,
               Index line_bytes, Index queries);

  /// The offsets of a block for the mask and then the dropout, and of two arrays for each query.
  Index block = 0, first_array = 0, second_array = 0;
};

/// The rules of one head.
class ScoreRules {
 public:
  ScoreRules(const AttentionProblem& problem, const AttentionArrays& arrays, Index head,
             const ScoreScratch& offsets, std::byte* scratch);

  /// Some queries and keys, and the keys among them whose scores the mask may change.
  struct Region {
    Range queries, keys, masked;
  };

  /// Narrows `keys` to those that any of the queries may see, by position and by mask. The first
  /// stays a whole number of words from `keys.begin`.
  Region narrow(Range queries, Range keys) const;

  /// Scales, caps and masks. Lanes of keys past the last become −∞.
  void apply(Block scores, LaneAxis axis, const Region& region, Rows slopes = {}) const;

  /// The dropout's factor for each score, or no rows if there is no dropout.
  Rows dropout_factors(Block scores, LaneAxis axis, const Region& region) const;

  /// A weight is 2^(rate·(score − maximum)).
  static double rate(const AttentionProblem& problem);

  /// Writes the optional row-wise results from two lines, of maxima and of sums.
  void write_statistics(Rows statistics, Range queries) const;

 private:
  void apply_mask(Block scores, LaneAxis axis, const Region& region) const;
  void limit_positions(Block scores, LaneAxis axis, const Region& region) const;

  const AttentionProblem& problem_;
  const AttentionArrays& arrays_;
  Index head_;
  Matrix mask_;
  std::byte *block_, *first_array_, *second_array_;
};

/// Scalar access to arrays of sums, for the few places that need no vectors.
inline double sum_at(DType sum, const void* array, Index index) {
  return sum == DType::f64 ? static_cast<const double*>(array)[index]
                           : static_cast<const float*>(array)[index];
}

inline void set_sum(DType sum, void* array, Index index, double value) {
  if (sum == DType::f64) {
    static_cast<double*>(array)[index] = value;
  } else {
    static_cast<float*>(array)[index] = static_cast<float>(value);
  }
}

}  // namespace tilewright
