#include "conv/direct_filters.hpp"

#include "conv/filters.hpp"

namespace tilewright::conv {
namespace {

// It fixes the order of the sums, so it is a constant and not taken from the caches.
constexpr Index kPassSteps = 512;

}  // namespace

DirectFilters::DirectFilters(const Problem& problem, Isa isa)
    : kernels_(*find_product_kernels(isa, problem.layouts.x.dtype)),
      operands_(*find_product_kernels(isa, kernels_.operand)),
      indirect_(find_indirect_kernels(isa, kernels_.operand)),
      sums_(find_sum_kernels(isa, DType::f32)),
      channels_(problem.channels),
      filters_(problem.filters),
      taps_(problem.taps()),
      words_(kernels_.steps_for(channels_)),
      steps_(taps_ * words_),
      // A little over the limit is cheaper than a second pass.
      pass_steps_(even_block(steps_, steps_ <= kPassSteps * 5 / 4 ? steps_ : kPassSteps, 16)),
      panels_(ceil_div(filters_, kernels_.panel_cols())) {}

bool DirectFilters::is_finite(Range pass, Range panel, const std::byte* packed) const {
  return indirect_.are_finite(packed, pass.size() * kernels_.vectors_for(panel.size()));
}

void DirectFilters::pack_steps(const View& weights, Index group, Range pass, Range panel,
                               std::byte* target) const {
  // Taps that adjoin are packed as one.
  const bool adjoin = channels_ % kernels_.group == 0 && has_adjoining_taps(weights);
  const Index words = adjoin ? steps_ : words_, depth = adjoin ? taps_ * channels_ : channels_;
  for (Index step = pass.begin; step < pass.end;) {
    const Index word = step % words, count = lesser(words - word, pass.end - step);
    const Index channel = word * kernels_.group;
    Matrix tap = tap_of(weights, step / words, group * filters_ + panel.begin);
    if (adjoin) tap.row_stride = 1;
    kernels_.pack_panels(tap.at(channel, 0), lesser(count * kernels_.group, depth - channel),
                         panel.size(),
                         {target + (step - pass.begin) * step_bytes(panel), step_bytes(panel)});
    step += count;
  }
}

bool DirectFilters::pack(const View& weights, Index group, Range pass, Range filters,
                         std::byte* target) const {
  bool finite = true;
  for (Index first = filters.begin; first < filters.end; first += kernels_.panel_cols()) {
    const Range panel{first, lesser(first + kernels_.panel_cols(), filters.end)};
    pack_steps(weights, group, pass, panel, target);
    finite &= is_finite(pass, panel, target);
    target += pass.size() * kernels_.panel_bytes();
  }
  return finite;
}

/// Packs `depth` rows of operands as the steps from `step` on, which may span passes.
void DirectFilters::place_steps(const Matrix& source, Index depth, Index step, Index group,
                                Range panel, std::byte* whole) const {
  for (Index done = 0; done < depth;) {
    const Range pass = steps_of(step / pass_steps_);
    const Index length = lesser(depth - done, (pass.end - step) * kernels_.group);
    std::byte* target = whole + offset_of(group, pass, panel.begin);
    operands_.pack_panels(source.at(done, 0), length, panel.size(),
                          {target + (step - pass.begin) * step_bytes(panel), step_bytes(panel)});
    done += length;
    step = pass.end;
  }
}

/// A tap of planar filters has no contiguous axis, so runs of taps are transposed together and then
/// sorted into their steps.
void DirectFilters::pack_planar(const View& weights, Index group, Range panel,
                                std::byte* whole) const {
  constexpr Index kLeastChannels = 4;
  const Index taps_at_once = lesser(taps_, TapBuffer::kRows / kLeastChannels);
  const Index channels_at_once = round_down(TapBuffer::kRows / taps_at_once, kLeastChannels);
  const Matrix filters{tap_of(weights, 0, group * filters_ + panel.begin).data, weights.dtype, 1,
                       weights.strides[0]};
  TapBuffer widened, narrowed;
  const Rows rows{widened.bytes, kernels_.panel_bytes()};
  Matrix operands{widened.bytes, kernels_.operand, kernels_.panel_cols(), 1};
  if (kernels_.operand != DType::f32) operands.data = narrowed.bytes;

  for (Index channel = 0; channel < channels_; channel += channels_at_once) {
    const Index count = lesser(channels_at_once, channels_ - channel);
    for (Index first = 0; first < taps_; first += taps_at_once) {
      const Index taps = lesser(taps_at_once, taps_ - first), run = taps == taps_ ? count : 1;
      for (Index i = 0; i < count; i += run) {
        sums_.read(filters.at((channel + i) * taps_ + first, 0), run * taps, panel.size(),
                   rows.from(i * taps));
      }
      if (kernels_.operand != DType::f32) sums_.write(rows, count * taps, panel.size(), operands);
      for (Index tap = 0; tap < taps; ++tap) {
        Matrix source = operands.at(tap, 0);
        source.row_stride *= taps;
        place_steps(source, count, (first + tap) * words_ + channel / kernels_.group, group, panel,
                    whole);
      }
    }
  }
}

bool DirectFilters::pack_panel(const View& weights, Index group, Index index,
                               std::byte* whole) const {
  const Index first = index * kernels_.panel_cols();
  const Range panel{first, lesser(first + kernels_.panel_cols(), filters_)};
  const bool transposes = is_planar(weights) && channels_ > 1;
  if (transposes) pack_planar(weights, group, panel, whole);
  bool finite = true;
  for (Index pass = 0; pass < passes(); ++pass) {
    std::byte* target = whole + offset_of(group, steps_of(pass), first);
    if (!transposes) pack_steps(weights, group, steps_of(pass), panel, target);
    finite &= is_finite(steps_of(pass), panel, target);
  }
  return finite;
}

}  // namespace tilewright::conv
