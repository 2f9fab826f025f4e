// Transforms vectorised across the batch: each line takes one lane.
#pragma once

#include "fft/panel_fft.hpp"

namespace tilewright::fourier {

/// It takes any form, length and strides. Neighbouring panels go as a group, so that strided
/// memory is visited in runs of several cache lines.
class LaneBatch final : public Transform {
 public:
  LaneBatch(Planner& planner, const Problem& problem);

  void run(Lines in, Lines out, Index count, Team team) const override {
    run_twiddled(in, out, count, team.scratch, nullptr, 0);
  }
  /// Multiplies the results by the twiddles of the columns from `first_column` on, unless `grid`
  /// is null. The grid's own scratch follows this transform's.
  void run_twiddled(Lines in, Lines out, Index count, std::byte* scratch, const TwiddleGrid* grid,
                    Index first_column) const;

  Index scratch_bytes(int /*workers*/) const override {
    return group_ * slot_bytes_ + spare_bytes_;
  }
  Index grain() const override { return group_ * machine_.lanes; }
  std::string describe() const override;

  /// Transforms up to a group of panels that lie in slots at the start of the scratch.
  void transform_slots(std::byte* slots, Index panels) const;
  Index slot_bytes() const { return slot_bytes_; }
  /// From one real value in a slot to the next. If it is a point, the imaginary parts count.
  Index real_step() const { return halved_ ? machine_.point / 2 : machine_.point; }

 private:
  Transfer transfer(Lines lines, Index count, bool is_input, std::byte* panels) const;
  bool is_port(const Transfer& transfer) const;
  Port port(const Transfer& transfer) const;
  void scatter_panel(Runs points, Transfer target) const;

  Machine machine_;
  Problem problem_;
  bool halved_;  ///< Whether real lines are read as half as many pairs.
  bool prefetches_lines_, prefetches_columns_, streamed_;
  PanelFft fft_;
  std::optional<UntangleTable> untangle_;
  Index slot_bytes_, spare_bytes_;
  Index group_, together_;  ///< The panels that are moved at a time, and transformed at a time.
};

/// How many panels of that size are best read and written together.
Index panels_in_group(const Machine& machine, const Problem& problem, Index panel_bytes);

/// Readies the start of a real signal's spectrum for a complex transform that ignores the negative
/// frequencies. The signal is then twice the real part of the result.
void halve_constant_term(const Machine& machine, std::byte* point, Index lanes);

}  // namespace tilewright::fourier
