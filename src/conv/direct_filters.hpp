// Filters as the B of direct convolution, whose K runs over the taps and then the channels.
#pragma once

#include "conv/method.hpp"

namespace tilewright::conv {

/// The layout [group][pass][panel][step], which a task reads in order. It depends on the filters'
/// shape and type and the instruction set alone.
class DirectFilters {
 public:
  DirectFilters(const Problem& problem, Isa isa);

  /// The steps for one tap.
  Index words() const { return words_; }
  Index steps() const { return steps_; }
  Index panels() const { return panels_; }
  /// A pass is the steps that are added up in one go. The first is the longest.
  Index passes() const { return greater(ceil_div(steps_, pass_steps_), 1); }
  Range steps_of(Index pass) const {
    return {pass * pass_steps_, lesser((pass + 1) * pass_steps_, steps_)};
  }
  Index offset_of(Index group, Range pass, Index filter) const {
    const Index panel = filter / kernels_.panel_cols();
    return ((group * steps_ + pass.begin) * panels_ + panel * pass.size()) * kernels_.panel_bytes();
  }

  /// Packs one pass of some of a group's filters. Returns whether they are finite.
  bool pack(const View& weights, Index group, Range pass, Range filters, std::byte* target) const;
  /// The same for all passes of one panel, into their places in the whole layout.
  bool pack_panel(const View& weights, Index group, Index index, std::byte* whole) const;

 private:
  Index step_bytes(Range panel) const {
    return kernels_.vectors_for(panel.size()) * kernels_.vector_bytes();
  }
  void pack_steps(const View& weights, Index group, Range pass, Range panel,
                  std::byte* target) const;
  void pack_planar(const View& weights, Index group, Range panel, std::byte* whole) const;
  void place_steps(const Matrix& source, Index depth, Index step, Index group, Range panel,
                   std::byte* whole) const;
  bool is_finite(Range pass, Range panel, const std::byte* packed) const;

  const ProductKernels& kernels_;
  const ProductKernels&
      operands_;  ///< The kernels whose input is the type of these ones' operands.
  const IndirectKernels& indirect_;
  const SumKernels& sums_;
  Index channels_, filters_, taps_, words_, steps_, pass_steps_, panels_;
};

}  // namespace tilewright::conv
