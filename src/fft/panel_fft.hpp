// A transform of any length on a panel.
#pragma once

#include <optional>

#include "fft/planner.hpp"

namespace tilewright::fourier {

/// Runs passes where the length's prime factors are small. Otherwise the transform becomes a
/// cyclic convolution: Rader's, of length − 1, for a prime, or Bluestein's, of any length from
/// inputs + outputs − 1 up.
class PanelFft {
 public:
  /// Only the first `inputs` points are read, the others counting as zero, and only the first
  /// `outputs` are right afterwards. `out_step` is as for `Planner::passes`.
  PanelFft(Planner& planner, Index length, Index inputs, Index outputs, int sign, double scale,
           Index out_step = 0);

  /// The passes, if they are the whole transform.
  const Passes* direct() const {
    return choice_.method == PanelChoice::passes ? &passes_ : nullptr;
  }
  Index panel_bytes() const;
  Index work_bytes() const;
  std::string describe() const;

  /// Transforms `count` panels in place, with as many work areas.
  void run(std::byte* panels, Index next, Index count, std::byte* work) const;

 private:
  void prepare_rader(TableMemory& memory, int sign);
  void prepare_bluestein(Planner& planner, int sign);
  void transform_filter();
  void run_rader(std::byte* panel, std::byte* work) const;
  void run_bluestein(std::byte* panel, std::byte* work) const;

  Machine machine_;
  Index length_, inputs_, outputs_;
  double scale_;
  PanelChoice choice_;
  Passes passes_;
  std::optional<Passes> back_;
  Buffer filter_;  ///< The spectrum of what the convolution is with.
  Buffer chirp_, order_;
};

}  // namespace tilewright::fourier
