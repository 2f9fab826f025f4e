// One transform along one axis of an array, for every index of the other axes.
#pragma once

#include "fft/planner.hpp"
#include "tilewright/view.hpp"

namespace tilewright::fourier {

/// The indices of some axes of two arrays, in one count.
class AxisLoop {
 public:
  struct Axis {
    Index extent, in, out;
  };

  /// All axes but `skipped`, with the extents of `out`, merged where both arrays allow.
  AxisLoop(const Layout& in, const Layout& out, int skipped);

  std::span<const Axis> axes() const { return {axes_, size_}; }
  Axis take(std::size_t axis);
  Index count() const;
  /// The offsets of an index, in bytes.
  Axis offsets(Index index) const;

 private:
  Axis axes_[kMaxRank] = {};  ///< The smallest stride first.
  std::size_t size_ = 0;
};

class Step {
 public:
  /// Settles which of the other axes gives the lines that run together. `problem` needs only its
  /// form, length, sign, scale, `in_place` and footprint.
  Step(Planner& planner, const Layout& in, const Layout& out, int axis, const Problem& problem,
       bool may_braid);

  /// What the transform is to be built for.
  const Problem& problem() const { return problem_; }
  void set_transform(TransformPointer transform) { transform_ = std::move(transform); }

  void run(const std::byte* in, std::byte* out, Team team) const;
  Index scratch_bytes(int workers) const;
  double nanoseconds() const { return nanoseconds_; }
  std::string describe() const;

 private:
  /// Whether workers take whole lines, and do not share each.
  bool shares_lines(int workers) const;

  int axis_;
  AxisLoop outer_;
  AxisLoop::Axis along_, lines_{1, 0, 0};
  Problem problem_;
  double nanoseconds_;
  Index lanes_;
  TransformPointer transform_;
};

/// Copies an array to another of the same shape and type.
void copy_array(const View& from, const MutableView& to);

/// Completes the spectrum of a real array, of which `real_axis` has its first n/2 + 1 values.
void mirror_spectrum(const MutableView& spectrum, const Dims& axes, int real_axis);

}  // namespace tilewright::fourier
