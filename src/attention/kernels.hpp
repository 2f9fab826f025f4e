// Attention's own kernels: everything between its products, which are the shared tile multiply.
#pragma once

#include <cstdint>

#include "tile/kernels.hpp"

namespace tilewright {

/// Lines of sums, each `vectors` vectors long.
struct Block : Rows {
  Index lines = 0, vectors = 0;
};

/// Scores usually have a line for each key and a lane for each query, so that softmax needs no
/// work across lanes. With too few queries to fill a vector it is the other way round.
enum class LaneAxis : bool { queries, keys };

/// The columns of a mask that let any key in, and those that change any score. Both may be wide.
struct MaskScan {
  Range allowed, changed;
};

/// One block of keys in the online softmax, with a lane for each query.
struct SoftmaxStep {
  Block scores;      ///< They become weights, as the words of the next product.
  Rows statistics;   ///< The running maximum and sum, as two lines.
  Block output;      ///< Rescaled where the maximum rises.
  Rows factors;      ///< Optional, from `dropout_factors`.
  double rate;       ///< A weight is 2^(rate·(score − maximum)).
  bool pairs_lines;  ///< Whether words are bf16 pairs of neighbouring keys.
};

/// The same block in the backward pass.
struct GradientStep {
  Block scores;     ///< They become probabilities, after dropout.
  Rows gradients;   ///< Those of the probabilities, which become those of the scores.
  Rows statistics;  ///< Three lines: the maximum, the sum, and the dot of out with its gradient.
  Rows factors;
  double rate;
};

/// Untyped arrays hold a sum for each query, padded to whole vectors. Blocks that go together have
/// the same stride.
struct ScoreKernels {
  /// Scales and, if `softcap` is positive, caps. `slopes` may receive the cap's derivative.
  void (*scale)(Block scores, double scale, double softcap, Rows slopes);
  /// Adds a mask, or applies a boolean one. A key that is masked out scores −∞ even if it is NaN.
  void (*apply_mask)(Block scores, Rows mask, bool is_boolean);
  /// Sets to −∞ the keys outside each query's [begin, end), which are integers as wide as a sum.
  void (*limit_keys)(Block scores, LaneAxis axis, Index first_key, const void* begins,
                     const void* ends);
  /// 0 with probability `p`, and else 1/(1 − p), as a pure function of the key's index and of two
  /// random words for each query.
  void (*dropout_factors)(Block factors, LaneAxis axis, Index first_key, const std::uint32_t* first,
                          const std::uint32_t* second, double p);

  void (*softmax_step)(const SoftmaxStep& step);
  /// Divides each lane of `output` by its sum, and gives 0 where that is 0.
  void (*normalize)(Block output, const void* sums);
  /// With a line for each query: turns scores into weights, and gives each maximum and sum.
  void (*softmax_lines)(Block scores, Rows factors, double rate, void* maxima, void* sums);

  void (*gradient_step)(const GradientStep& step);
  /// Multiplies by the cap's slopes, and keeps zeros.
  void (*apply_slopes)(Block gradients, Rows slopes);
  /// Adds to `dots` the dot product of each line of `a` with that of `b`.
  void (*add_line_dots)(Block a, Rows b, void* dots);

  MaskScan (*scan_mask)(const Matrix& mask, Index rows, Index cols);
  /// Zeroes NaN and infinities in words of this operand type. Returns whether there were any.
  bool (*clear_non_finite)(Block words, DType operand);
};

/// The exponential is only as accurate as the input type needs.
TW_DECLARE_KERNELS(const ScoreKernels* score_kernels(DType input));

}  // namespace tilewright
