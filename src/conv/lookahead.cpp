#include "conv/lookahead.hpp"

namespace tilewright::conv {
namespace {

constexpr Index kMostSpans = 2048;

/// Beyond this rate the products would wait for the memory themselves. Empirical.
constexpr double kMostLinesPerMultiplyAdd = 0.1;

Range inputs_of(const Axis& axis, Range outputs) {
  const Index first = outputs.begin * axis.stride - axis.padding;
  return {greater(first, 0), lesser(first + axis.span(outputs.size()), axis.input)};
}

}  // namespace

Index SpanList::bytes_for(const Problem& problem) {
  const bool is_cached = 2 * problem.image_bytes() <= static_cast<double>(cpu_info().l2_bytes);
  return is_cached ? 0 : kMostSpans * sizeof(Span);
}

SpanList::SpanList(const Problem& problem, std::byte* storage)
    : problem_(problem),
      begin_(reinterpret_cast<Span*>(storage)),
      end_(begin_),
      limit_(begin_ + bytes_for(problem) / sizeof(Span)) {}

void SpanList::add_inputs(const Images& x, const Box& box, Range channels) {
  add(x, {box.images, inputs_of(problem_.rows, box.rows), inputs_of(problem_.cols, box.cols)},
      channels);
}

void SpanList::add_outputs(const Operands& operands, const Box& box, Range filters) {
  add(operands.out, box, filters);
  if (problem_.has_residual) add(operands.residual, box, filters);
}

void SpanList::add(const Images& images, const Box& box, Range channels) {
  if (box.rows.empty() || box.cols.empty() || channels.empty()) return;
  struct Extent {
    Index count, stride;
  };
  const Index element = size_of(images.dtype);
  const Extent down{box.rows.size(), images.row_stride * element};
  const Extent across{box.cols.size(), images.col_stride * element};
  const Extent deep{channels.size(), images.channel_stride * element};
  // From the innermost on. Those that leave no whole line unused join into one span.
  Extent extents[3] = {across, down, deep};
  if (images.channel_stride == 1) extents[0] = deep, extents[1] = across, extents[2] = down;
  Index bytes = element;
  for (Extent& extent : extents) {
    if (extent.stride < 0 || extent.stride > bytes + kCacheLineBytes) break;
    bytes += (extent.count - 1) * extent.stride;
    extent.count = 1;
  }
  if (extents[0].count > 1) return;

  for (Index image = box.images.begin; image < box.images.end; ++image) {
    const std::byte* corner =
        pixels_of(images, image, box.rows.begin, box.cols.begin, channels.begin).data;
    for (Index outer = 0; outer < extents[2].count; ++outer) {
      for (Index inner = 0; inner < extents[1].count; ++inner) {
        if (is_full()) return;
        const std::byte* first = corner + outer * extents[2].stride + inner * extents[1].stride;
        const Index lead =
            static_cast<Index>(reinterpret_cast<std::uintptr_t>(first) % kCacheLineBytes);
        *end_++ = {first - lead, first + bytes};
        lines_ += ceil_div(lead + bytes, kCacheLineBytes);
      }
    }
  }
}

SpanQueue SpanList::spread_over(Index multiply_adds) const {
  const double rate = static_cast<double>(lines_) / static_cast<double>(greater(multiply_adds, 1));
  return {begin_, end_, std::min(rate, kMostLinesPerMultiplyAdd)};
}

}  // namespace tilewright::conv
