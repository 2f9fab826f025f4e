// Depthwise convolution: a few neighbouring outputs at a time, through all their channels.
#include "conv/kernels.hpp"
#include "simd/math.hpp"
#include "tile/kernels/register_tile.hpp"

namespace tilewright::TW_ISA {
namespace {

using V = Vec<float>;

// Enough independent sums to hide the latency of the multiply-add.
constexpr int kMaxPixels = 8;

/// Computes `Count` outputs at a time along `cols` of one row. `add_taps(sums, offset, filters)`
/// comes from `taps_at(col)`, and adds the products for the channels at `offset`.
template <int Count, class TapsAt>
TW_INLINE void for_each_group(const DepthwiseProduct& product, Index row, Range cols,
                              const TapsAt& taps_at) {
  const Destination target = product.target;
  const Index bytes = product.vectors * kVectorBytes;
  const Index filter_bytes = product.filter_rows * product.filter_cols * kVectorBytes;
  const V floor = splat(target.relu ? 0 : -kInfinity<float>);
  for (Index col = cols.begin; col < cols.end; col += Count) {
    const auto add_taps = taps_at(col);
    const std::byte* filters = product.filters;
    for (Index offset = 0; offset < bytes; offset += kVectorBytes, filters += filter_bytes) {
      V sums[Count];
      TW_UNROLL for (V& sum : sums) sum = load(target.bias + offset / sizeof(float));
      add_taps(sums, offset, filters);
      if (target.residual.data != nullptr) {
        TW_UNROLL for (int i = 0; i < Count; ++i) {
          sums[i] += load_as<V>(target.residual.at(row, col + i) + offset);
        }
      }
      std::byte* out = target.out.at(row, col) + offset;
      TW_UNROLL for (const V sum : sums) {
        store(out, max(floor, sum));
        out += target.out.col_stride;
        asm("" : "+r"(out));
      }
    }
  }
}

/// The inputs under one row of the filter. Its ends, or all of it, may be padding.
struct InputRow {
  const std::byte *first, *second, *last;
  Index stride;
};

/// Loads each input once for the three taps of a row that use it.
template <int Step, int Count, int Span = (Count - 1) * Step + 3>
void slide(const DepthwiseProduct& product, Index row, Range cols) {
  const Window source = product.source;
  const std::byte* zeros = product.zeros;
  const Index top = source.top + row * product.row_step;
  for_each_group<Count>(product, row, cols, [&](Index col) TW_INLINE_LAMBDA {
    const Index left = source.left + col * Step, right = left + Span - 1;
    InputRow inputs[3];
    TW_UNROLL for (int r = 0; r < 3; ++r) {
      const Index y = top + r;
      inputs[r] = {zeros, zeros, zeros, 0};
      if (y < 0 || y >= source.height) continue;
      inputs[r] = {left < 0 ? zeros : source.image.at(y, left), source.image.at(y, left + 1),
                   right < source.width ? source.image.at(y, right) : zeros,
                   source.image.col_stride};
    }
    return [inputs](V(&sums)[Count], Index offset, const std::byte* filters) TW_INLINE_LAMBDA {
      for (const InputRow& input : inputs) {
        V taps[3];
        TW_UNROLL for (V& tap : taps) {
          tap = load_as<V>(filters);
          filters += kVectorBytes;
        }
        const std::byte* next = input.second + offset;
        TW_UNROLL for (int x = 0; x < Span; ++x) {
          V value = load_as<V>(x == 0          ? input.first + offset
                               : x == Span - 1 ? input.last + offset
                                               : next);
          keep_in_register(value);
          if (x > 0) next += input.stride;
          TW_UNROLL for (int s = 0; s < 3; ++s) {
            const int i = (x - s) / Step;
            if (x >= s && (x - s) % Step == 0 && i < Count) sums[i] = fma(value, taps[s], sums[i]);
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
    return [=](V(&sums)[Count], Index offset, const std::byte* filters) TW_INLINE_LAMBDA {
      for (Index r = 0; r < rows; ++r) {
        const std::byte* first = corner + r * down + offset;
        for (Index s = 0; s < width; ++s, first += across, filters += kVectorBytes) {
          const V tap = load_as<V>(filters);
          TW_UNROLL for (int i = 0; i < Count; ++i) {
            sums[i] = fma(load_as<V>(first + i * stride), tap, sums[i]);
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

template <int Step>
constexpr auto kSlides = for_sizes<kMaxPixels>([](auto count) { return &slide<Step, count()>; });
constexpr auto kTapSums = for_sizes<kMaxPixels>([](auto count) { return &sum_taps<count()>; });

void sliding(const DepthwiseProduct& product) {
  for_each_row(product, product.col_step == 1 ? kSlides<1> : kSlides<2>);
}

void general(const DepthwiseProduct& product) { for_each_row(product, kTapSums); }

constexpr DepthwiseKernels kKernels = {sliding, general};

}  // namespace

const DepthwiseKernels* depthwise_kernels() { return &kKernels; }

}  // namespace tilewright::TW_ISA
