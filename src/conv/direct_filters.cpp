#include "conv/direct_filters.hpp"

#include "conv/filters.hpp"

namespace tilewright::conv {
namespace {

// It fixes the order of the sums, so it is a constant and not taken from the caches.
constexpr Index kPassSteps = 512;

}  // namespace

DirectFilters::DirectFilters(const Problem& problem, Isa isa)
    : kernels_(*find_product_kernels(isa, problem.layouts.x.dtype)),
      sums_(find_sum_kernels(isa, DType::f32)),
      channels_(problem.channels),
      filters_(problem.filters),
      taps_(problem.taps()),
      words_(kernels_.steps_for(channels_)),
      steps_(taps_ * words_),
      // A little over the limit is cheaper than a second pass.
      pass_steps_(even_block(steps_, steps_ <= kPassSteps * 5 / 4 ? steps_ : kPassSteps, 16)),
      panels_(ceil_div(filters_, kernels_.panel_cols())) {}

void DirectFilters::pack(const View& weights, Index group, Range pass, Range filters,
                         std::byte* target) const {
  const Index panel_bytes = kernels_.panel_bytes();
  for (Index step = pass.begin; step < pass.end;) {
    const Index word = step % words_, count = lesser(words_ - word, pass.end - step);
    const Index channel = word * kernels_.group;
    const Matrix tap = tap_of(weights, step / words_, group * filters_ + filters.begin);
    kernels_.pack_panels(
        tap.at(channel, 0), lesser(count * kernels_.group, channels_ - channel), filters.size(),
        {target + (step - pass.begin) * panel_bytes, panel_bytes, pass.size() * panel_bytes});
    step += count;
  }
}

/// A tap of planar filters has no contiguous axis, so all taps are transposed together and then
/// sorted into their steps.
void DirectFilters::pack_planar(const View& weights, Index group, Range filters,
                                std::byte* whole) const {
  const Index panel_bytes = kernels_.panel_bytes(), first = group * filters_;
  TapBuffer buffer;
  const Rows rows{buffer.bytes, panel_bytes};
  for (Index channel = 0; channel < channels_; channel += TapBuffer::kRows / taps_) {
    const Index count = lesser(TapBuffer::kRows / taps_, channels_ - channel);
    read_taps(sums_, weights, {first + filters.begin, first + filters.end},
              {channel, channel + count}, rows);
    for (Index tap = 0; tap < taps_; ++tap) {
      for (Index done = 0; done < count;) {
        const Index step = tap * channels_ + channel + done;
        const Range pass = steps_of(step / pass_steps_);
        const Index length = lesser(count - done, pass.end - step);
        const Rows source{rows.from(done * taps_ + tap).data, taps_ * panel_bytes};
        const Rows target{whole + offset_of(group, pass, filters.begin), panel_bytes};
        sums_.read(kernels_.as_matrix(source), length, filters.size(),
                   target.from(step - pass.begin));
        done += length;
      }
    }
  }
}

void DirectFilters::pack_panel(const View& weights, Index group, Index panel,
                               std::byte* whole) const {
  const Index first = panel * kernels_.panel_cols();
  const Range filters{first, lesser(first + kernels_.panel_cols(), filters_)};
  if (is_planar(weights) && kernels_.operand == DType::f32 && taps_ <= TapBuffer::kRows) {
    return pack_planar(weights, group, filters, whole);
  }
  for (Index pass = 0; pass < passes(); ++pass) {
    pack(weights, group, steps_of(pass), filters, whole + offset_of(group, steps_of(pass), first));
  }
}

}  // namespace tilewright::conv
