// Transforms that rewrite each line on its way to and from another, contiguous transform.
#pragma once

#include "fft/planner.hpp"

namespace tilewright::fourier {

class Staged : public Transform {
 public:
  void run(Lines in, Lines out, Index count, Team team) const final;
  Index scratch_bytes(int workers) const final {
    return grain() * (before_.pitch + after_.pitch) + inner_->scratch_bytes(workers);
  }
  Index grain() const final { return inner_->grain(); }
  bool threaded() const final { return inner_->threaded(); }
  std::string describe() const final { return concat(name_, ", ", inner_->describe()); }

 protected:
  Staged(Planner& planner, const Problem& inner, std::string name);

  /// Writes the inner transform's input for the first line of `in`.
  virtual void load(Lines in, std::byte* staged) const = 0;
  /// Writes the first line of `out` from the inner transform's output.
  virtual void store(std::byte* staged, Lines out) const = 0;

 private:
  TransformPointer inner_;
  Lines before_, after_;
  std::string name_;
};

/// The contiguous problem behind a strided one, or the complex one behind a contiguous real one.
Problem staged_problem(const Problem& problem);
TransformPointer make_staged(Planner& planner, const Problem& problem);

/// A DCT or DST of a problem's length, times its scale.
TransformPointer make_trigonometric(Planner& planner, const Problem& problem, Trigonometric kind);

}  // namespace tilewright::fourier
