// Depthwise convolution: a few neighbouring outputs at a time, through all their channels.
#include "conv/kernels.hpp"
#include "conv/kernels/channels.hpp"
#include "tile/kernels/register_tile.hpp"

namespace tilewright::TW_ISA {
namespace {

using V = Vec<float>;

// Enough independent sums to hide the latency of the multiply-add.
constexpr int kMaxPixels = 8;

/// Computes `Count` outputs at a time along `cols` of one row. `taps_at(col)` gives
/// `add_taps(sums, offset, lanes, filters)`, which adds the products for the channels at `offset`.
template <int Count, class TapsAt>
TW_INLINE void for_each_group(const DepthwiseProduct& product, Index row, Range cols,
                              const TapsAt& taps_at) {
  const Destination target = product.target;
  const Index channels = product.channels, bytes = channels * kChannelBytes;
  const Index filter_bytes = product.filter_rows * product.filter_cols * kVectorBytes;
  for (Index col = cols.begin; col < cols.end; col += Count) {
    const auto add_taps = taps_at(col);
    const std::byte* filters = product.filters;
    for (Index offset = 0; offset < bytes; offset += kVectorBytes, filters += filter_bytes) {
      const Channels lanes(channels - offset / kChannelBytes);
      V sums[Count];
      TW_UNROLL for (V& sum : sums) sum = load(target.bias + offset / sizeof(float));
      add_taps(sums, offset, lanes, filters);
      if (target.residual.data != nullptr) {
        TW_UNROLL for (int i = 0; i < Count; ++i) {
          sums[i] += lanes.load(target.residual.at(row, col + i) + offset);
        }
      }
      if (target.clamp.is_active) {
        TW_UNROLL for (V& sum : sums) sum = clamped(sum, target.clamp);
      }
      std::byte* out = target.out.at(row, col) + offset;
      TW_UNROLL for (const V sum : sums) {
        lanes.store(out, sum);
        out += target.out.col_stride;
        asm("" : "+r"(out));
      }
    }
  }
}

/// Loads each input once for all the taps of a row that use it.
template <int Taps, int Step, int Count>
void slide(const DepthwiseProduct& product, Index row, Range cols) {
  constexpr int kSpan = (Count - 1) * Step + Taps, kMargin = Taps / 2;
  const Window source = product.source;
  const std::byte* zeros = product.zeros;
  const Index top = source.top + row * product.row_step, down = product.row_dilation;
  const Index bottom = top + product.filter_rows * down;
  for_each_group<Count>(product, row, cols, [&](Index col) TW_INLINE_LAMBDA {
    const Index left = source.left + col * Step, inside_end = source.width - left;
    return [=](V(&sums)[Count], Index offset, Channels lanes, const std::byte* filters)
               TW_INLINE_LAMBDA {
                 for (Index y = top; y < bottom; y += down) {
                   V taps[Taps];
                   TW_UNROLL for (V& tap : taps) {
                     tap = load_as<V>(filters);
                     filters += kVectorBytes;
                   }
                   const bool is_padding = y < 0 || y >= source.height;
                   const std::byte* next = is_padding ? zeros : source.image.at(y, left) + offset;
                   const Index stride = is_padding ? 0 : source.image.col_stride;
                   TW_UNROLL for (int x = 0; x < kSpan; ++x, next += stride) {
                     const bool is_outside =
                         (x < kMargin && x < -left) || (x >= kSpan - kMargin && x >= inside_end);
                     V value = lanes.load(is_outside ? zeros : next);
                     keep_in_register(value);
                     TW_UNROLL for (int s = 0; s < Taps; ++s) {
                       const int i = (x - s) / Step;
                       if (x >= s && (x - s) % Step == 0 && i < Count)
                         sums[i] = fma(value, taps[s], sums[i]);
                     }
                   }
                 }
               };
  });
}

template <int Count>
void sum_taps(const DepthwiseProduct& product, Index row, Range cols) {
  const Window source = product.source;
  const Index rows = product.filter_rows, width = product.filter_cols;
  const Index down = product.row_dilation * source.image.row_stride;
  const Index across = product.col_dilation * source.image.col_stride;
  const Index stride = product.col_step * source.image.col_stride;
  for_each_group<Count>(product, row, cols, [&](Index col) TW_INLINE_LAMBDA {
    const std::byte* corner =
        source.image.at(source.top + row * product.row_step, source.left + col * product.col_step);
    return [=](V(&sums)[Count], Index offset, Channels lanes, const std::byte* filters)
               TW_INLINE_LAMBDA {
                 for (Index r = 0; r < rows; ++r) {
                   const std::byte* first = corner + r * down + offset;
                   for (Index s = 0; s < width; ++s, first += across, filters += kVectorBytes) {
                     const V tap = load_as<V>(filters);
                     TW_UNROLL for (int i = 0; i < Count; ++i) {
                       sums[i] = fma(lanes.load(first + i * stride), tap, sums[i]);
                     }
                   }
                 }
               };
  });
}

template <class Table>
void for_each_row(const DepthwiseProduct& product, const Table& by_count) {
  const Index width = product.target.width;
  const Strips groups = cut_into_strips<kMaxPixels>(width);
  const Index split = groups.first_row(groups.taller);
  for (Index row = 0; row < product.target.height; ++row) {
    if (split > 0) by_count[groups.height(0)](product, row, {0, split});
    by_count[groups.low_height](product, row, {split, width});
  }
}

template <int Taps, int Step>
void sliding(const DepthwiseProduct& product) {
  static constexpr auto kSlides =
      for_sizes<kMaxPixels>([](auto count) { return &slide<Taps, Step, count()>; });
  for_each_row(product, kSlides);
}

DepthwiseKernel find_sliding(Index filter_cols, Index col_step) {
  static constexpr DepthwiseKernel kByShape[3][2] = {{sliding<3, 1>, sliding<3, 2>},
                                                     {sliding<5, 1>, sliding<5, 2>},
                                                     {sliding<7, 1>, sliding<7, 2>}};
  const bool exists = (filter_cols == 3 || filter_cols == 5 || filter_cols == 7) && col_step <= 2;
  return exists ? kByShape[filter_cols / 2 - 1][col_step - 1] : nullptr;
}

void general(const DepthwiseProduct& product) {
  static constexpr auto kTapSums =
      for_sizes<kMaxPixels>([](auto count) { return &sum_taps<count()>; });
  for_each_row(product, kTapSums);
}

constexpr DepthwiseKernels kKernels = {find_sliding, general};

}  // namespace

const DepthwiseKernels* depthwise_kernels() { return &kKernels; }

}  // namespace tilewright::TW_ISA
