// Depthwise convolution: a few neighbouring outputs at a time, through all their channels.
#include "conv/kernels.hpp"
#include "conv/kernels/channels.hpp"
#include "tile/kernels/register_tile.hpp"

namespace tilewright::TW_ISA {
namespace {

using V = Vec<float>;

// Enough independent sums to hide the latency of the multiply-add.
constexpr int kMaxPixels = 8;

/// Fetches what the groups further along a row will read first and write. Each vector of channels
/// takes a share, in the order of the memory, since their own order defeats the hardware.
class RowFetcher {
 public:
  RowFetcher() = default;
  [[gnu::noinline]] RowFetcher(const DepthwiseProduct& product, Index row, Index col, Index count) {
    const Pixels in = product.source.image, out = product.target.out;
    const Index vectors = ceil_div(product.channels, kLanes<float>);
    const Index last_row = product.source.top + row * product.row_step +
                           (product.filter_rows - 1) * product.row_dilation;
    const Index ahead = col + count * ceil_div(kLeadLines, count * vectors);
    in_ = in.at(last_row, product.source.left + ahead * product.col_step);
    out_ = out.at(row, ahead);
    const Index in_bytes = count * product.col_step * in.col_stride;
    in_share_ = lesser(ceil_div(in_bytes, vectors), 2 * count * kCacheLineBytes);
    out_share_ = lesser(ceil_div(count * out.col_stride, vectors), count * kCacheLineBytes);
    other_row_ = product.row_step > 1 && product.filter_rows > 1 ? -in.row_stride : 0;
  }

  TW_INLINE void fetch() {
    for (Index i = 0; i < in_share_; i += kCacheLineBytes) {
      prefetch_far(in_, i);
      if (other_row_ != 0) prefetch_far(in_, i + other_row_);
    }
    for (Index i = 0; i < out_share_; i += kCacheLineBytes) prefetch_far(out_, i);
    in_ += in_share_;
    out_ += out_share_;
  }

 private:
  static constexpr Index kLeadLines = 64;

  const std::byte *in_ = nullptr, *out_ = nullptr;
  Index in_share_ = 0, out_share_ = 0, other_row_ = 0;
};

/// One vector of channels of `Count` neighbouring outputs.
template <int Count>
struct Group {
  V sums[Count];
  Index col, offset;  ///< `offset` is the channels' bytes into a pixel.
  Channels lanes;
  const std::byte* filters;
};

/// Computes `cols` of one row of images of T. `add_taps(group)` adds the products.
template <class T, int Count, class AddTaps>
TW_INLINE void for_each_group(const DepthwiseProduct& product, Index row, Range cols,
                              const AddTaps& add_taps) {
  const Destination target = product.target;
  const Index channels = product.channels;
  const Index filter_bytes = product.filter_rows * product.filter_cols * kVectorBytes;
  const bool is_cold = product.is_cold;
  RowFetcher fetcher;
  if (is_cold) fetcher = RowFetcher(product, row, cols.begin, Count);
  for (Index col = cols.begin; col < cols.end; col += Count) {
    const std::byte* filters = product.filters;
    for (Index first = 0; first < channels; first += kLanes<float>, filters += filter_bytes) {
      if (is_cold) fetcher.fetch();
      Group<Count> group{{}, col, first * Index{sizeof(T)}, Channels(channels - first), filters};
      TW_UNROLL for (V& sum : group.sums) sum = load(target.bias + first);
      add_taps(group);
      if (target.residual.data != nullptr) {
        TW_UNROLL for (int i = 0; i < Count; ++i) {
          const std::byte* residual = target.residual.at(row, col + i) + group.offset;
          group.sums[i] += group.lanes.template load<T>(residual);
        }
      }
      if (target.clamp.is_active) {
        TW_UNROLL for (V& sum : group.sums) sum = clamped(sum, target.clamp);
      }
      std::byte* out = target.out.at(row, col) + group.offset;
      TW_UNROLL for (const V sum : group.sums) {
        group.lanes.template store<T>(out, sum);
        out += target.out.col_stride;
        asm("" : "+r"(out));
      }
    }
  }
}

/// Loads each input once for all the taps of a row that use it.
template <class T, int Taps, int Step, int Count>
void slide(const DepthwiseProduct& product, Index row, Range cols) {
  constexpr int kSpan = (Count - 1) * Step + Taps, kMargin = Taps / 2;
  const Window source = product.source;
  const std::byte* zeros = product.zeros;
  const Index top = source.top + row * product.row_step, down = product.row_dilation;
  const Index bottom = top + product.filter_rows * down;
  for_each_group<T, Count>(product, row, cols, [&](Group<Count>& group) TW_INLINE_LAMBDA {
    const Index left = source.left + group.col * Step, inside_end = source.width - left;
    for (Index y = top; y < bottom; y += down) {
      V taps[Taps];
      TW_UNROLL for (V& tap : taps) {
        tap = load_as<V>(group.filters);
        group.filters += kVectorBytes;
      }
      const bool is_padding = y < 0 || y >= source.height;
      const std::byte* next = is_padding ? zeros : source.image.at(y, left) + group.offset;
      const Index stride = is_padding ? 0 : source.image.col_stride;
      TW_UNROLL for (int x = 0; x < kSpan; ++x, next += stride) {
        const bool is_outside =
            (x < kMargin && x < -left) || (x >= kSpan - kMargin && x >= inside_end);
        V value = group.lanes.template load<T>(is_outside ? zeros : next);
        keep_in_register(value);
        TW_UNROLL for (int s = 0; s < Taps; ++s) {
          const int i = (x - s) / Step;
          if (x < s || (x - s) % Step != 0 || i >= Count) continue;
          group.sums[i] = fma(value, taps[s], group.sums[i]);
        }
      }
    }
  });
}

template <class T, int Count>
void sum_taps(const DepthwiseProduct& product, Index row, Range cols) {
  const Window source = product.source;
  const Index rows = product.filter_rows, width = product.filter_cols;
  const Index down = product.row_dilation * source.image.row_stride;
  const Index across = product.col_dilation * source.image.col_stride;
  const Index stride = product.col_step * source.image.col_stride;
  const std::byte* start = source.image.at(source.top + row * product.row_step, source.left);
  for_each_group<T, Count>(product, row, cols, [&](Group<Count>& group) TW_INLINE_LAMBDA {
    for (Index r = 0; r < rows; ++r) {
      const std::byte* first = start + group.col * stride + r * down + group.offset;
      for (Index s = 0; s < width; ++s, first += across, group.filters += kVectorBytes) {
        const V tap = load_as<V>(group.filters);
        TW_UNROLL for (int i = 0; i < Count; ++i) {
          group.sums[i] = fma(group.lanes.template load<T>(first + i * stride), tap, group.sums[i]);
        }
      }
    }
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

template <class T, int Taps, int Step>
void sliding(const DepthwiseProduct& product) {
  static constexpr auto kSlides =
      for_sizes<kMaxPixels>([](auto count) { return &slide<T, Taps, Step, count()>; });
  for_each_row(product, kSlides);
}

template <class T>
DepthwiseKernel find_sliding(Index filter_cols, Index col_step) {
  if (col_step > 2) return nullptr;
  if (filter_cols == 3) return col_step == 1 ? sliding<T, 3, 1> : sliding<T, 3, 2>;
  // Wider filters do enough with each input to pay for a widened copy.
  if constexpr (std::is_same_v<T, float>) {
    if (filter_cols == 5) return col_step == 1 ? sliding<T, 5, 1> : sliding<T, 5, 2>;
    if (filter_cols == 7) return col_step == 1 ? sliding<T, 7, 1> : sliding<T, 7, 2>;
  }
  return nullptr;
}

template <class T>
void general(const DepthwiseProduct& product) {
  static constexpr auto kTapSums =
      for_sizes<kMaxPixels>([](auto count) { return &sum_taps<T, count()>; });
  for_each_row(product, kTapSums);
}

template <class T>
constexpr DepthwiseKernels kKernels = {find_sliding<T>, general<T>};

}  // namespace

const DepthwiseKernels* depthwise_kernels(DType images) {
  if (images == DType::bf16) return &kKernels<BFloat16>;
  return images == DType::f32 ? &kKernels<float> : nullptr;
}

}  // namespace tilewright::TW_ISA
