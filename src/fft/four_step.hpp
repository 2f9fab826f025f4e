// The parallel four-step algorithm, for N = P·Q with any factors.
//
// With ζ = exp(sign·2πi/N), the first stage takes each column p < P, that is a[p], a[P + p], ...,
// to the row b[p][k] = ζ^(pk)·DFT_Q(column)[k]. The second takes each column k < Q of b to
// X[k], X[Q + k], ... = scale·DFT_P(b[·][k]). The first stage transposes as it writes, so the
// second can work in place in the output, which ends in natural order.
#pragma once

#include "fft/lane_batch.hpp"

namespace tilewright::fourier {

/// The stages can run apart, on any columns, which is how a transform spreads over machines:
///
///     Planner planner(/*single=*/true, active_isa());
///     const FourStep fft(planner, {.length = p * q, .sign = -1}, p);
///     const Scratch scratch("fft", fft.stage_scratch_bytes(workers));
///     fft.first_stage(columns, rows, {begin, end}, {scratch.data(), workers});
class FourStep final : public Transform {
 public:
  FourStep(Planner& planner, const Problem& problem, Index p);

  /// Line i of `in` is column `columns.begin + i`, of Q elements, and line i of `out` takes its
  /// row, which must be contiguous. They must not overlap. It is fastest if the columns are
  /// adjacent (`in.pitch` is one element).
  void first_stage(Lines in, Lines out, Range columns, Team team) const;
  /// Transforms `count` lines of P elements, with any strides. `out` may be `in`.
  void second_stage(Lines in, Lines out, Index count, Team team) const;
  Index stage_scratch_bytes(int workers) const { return shared_bytes(workers, worker_bytes_); }

  void run(Lines in, Lines out, Index count, Team team) const override;
  Index scratch_bytes(int workers) const override {
    return copy_bytes_ + stage_scratch_bytes(workers);
  }
  bool threaded() const override { return true; }
  std::string describe() const override;

 private:
  void twiddle_rows(Lines rows, Range columns) const;

  Machine machine_;
  Index p_, q_;
  TwiddleGrid grid_;
  TransformPointer first_, second_;
  const LaneBatch* first_in_lanes_;  ///< `first_`, if it can apply the twiddles itself.
  Index copy_bytes_;                 ///< For the rows, where the output cannot hold them.
  Index worker_bytes_;
};

}  // namespace tilewright::fourier
