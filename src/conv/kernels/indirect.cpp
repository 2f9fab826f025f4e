// The register tile's walk for convolution: rows of A through a table, and the next operands
// fetched meanwhile, since filters are read too few times to pay for waiting on them.
#include "conv/kernels.hpp"
#include "conv/kernels/channels.hpp"
#include "conv/kernels/folded_tile.hpp"

namespace tilewright::TW_ISA {
namespace {

constexpr int kStepBytes = 4, kUnrolledSteps = 4, kUnrolledBytes = kUnrolledSteps * kStepBytes;

constexpr int kStreams = 8;

/// Folded tiles need the registers, and pay only where vectors are wide.
constexpr bool kFoldsTiles = kLanes<float> == 16;

/// What a product fetches for later, and how far it has come.
struct Fetching {
  const std::byte* next_b;
  Index b_step;  ///< Bytes of the next B for each vector of a round.
  bool twice;
  Index streams;  ///< That each tile gives to the lookahead.
};

/// A tile fetches eight streams, each as long as a row of A. This gives the last `count` of them to
/// the queue.
TW_INLINE void take_streams(SpanQueue& queue, Index count, Index bytes,
                            const std::byte* (&streams)[kStreams]) {
  for (Index i = kStreams - count; i < kStreams && queue.next != queue.end; ++i) {
    streams[i] = queue.next->begin;
    queue.next->begin += bytes;
    if (queue.next->begin >= queue.next->end) ++queue.next;
  }
}

template <int Height>
struct ScatteredRows {
  const std::byte* starts[Height];

  TW_INLINE const std::byte* row(int index) const { return starts[index]; }
};

/// The columns of one tile.
struct Columns {
  Index first, count;
};

template <class T, int Width>
TW_INLINE void prefetch_row(Rows rows, Index index, Index first_col) {
  constexpr int kBytes = Width * kLanes<float> * sizeof(T);
  const Index start = index * rows.stride + first_col * Index{sizeof(T)};
  TW_UNROLL for (int byte = 0; byte < kBytes; byte += kCacheLineBytes) {
    prefetch(rows.data, start + byte);
  }
}

template <class Operand, int Width>
TW_INLINE void prefetch_results(const IndirectProduct& product, Index index, Index first_col) {
  if (!std::is_same_v<Operand, float> && !product.out_is_final) {
    return prefetch_row<float, Width>(product.out, index, first_col);
  }
  prefetch_row<Operand, Width>(product.out, index, first_col);
  if (product.residual.data != nullptr) {
    prefetch_row<Operand, Width>(product.residual, index, first_col);
  }
}

/// Calls `change(sum, address, lanes)` for each vector of the tile and its place in `rows` of T.
template <class T, int Height, int Width, class Change>
TW_INLINE void for_each_sum(Vec<float> (&sums)[Height][Width], Rows rows, const RowPlace* places,
                            Columns cols, const Change& change) {
  const Channels whole(kLanes<float>), last(cols.count - (Width - 1) * kLanes<float>);
  TW_UNROLL for (int r = 0; r < Height; ++r) {
    std::byte* line = rows.from(places[r].index, cols.first * sizeof(T)).data;
    TW_UNROLL for (int v = 0; v < Width; ++v) {
      change(sums[r][v], line + v * kLanes<float> * sizeof(T), v + 1 < Width ? whole : last);
    }
  }
}

template <class Operand, int Height, int Width>
TW_INLINE void finish_tile(Vec<float> (&sums)[Height][Width], const IndirectProduct& product,
                           const RowPlace* places, Columns cols) {
  using V = Vec<float>;
  const auto add = [&]<class T>(T, Rows rows) TW_INLINE_LAMBDA {
    if (rows.data == nullptr) return;
    for_each_sum<T>(sums, rows, places, cols,
                    [](V& sum, std::byte* source, Channels lanes)
                        TW_INLINE_LAMBDA { sum += lanes.load<T>(source); });
  };
  const auto write = [&]<class T>(T) TW_INLINE_LAMBDA {
    for_each_sum<T>(sums, product.out, places, cols,
                    [](V& sum, std::byte* target, Channels lanes)
                        TW_INLINE_LAMBDA { lanes.store<T>(target, sum); });
  };
  add(float(), product.addend);
  add(Operand(), product.residual);
  if (product.clamp.is_active) {
    TW_UNROLL for (auto& row : sums) {
      TW_UNROLL for (V& sum : row) sum = clamped(sum, product.clamp);
    }
  }
  if (!std::is_same_v<Operand, float> && product.out_is_final) return write(Operand());
  write(float());
}

/// One tile. `next_rows`, if given, are the rows of A that come next, two for each quarter of a
/// line.
template <class Mac, int Height, int Cols, int Width = ceil_div(Cols, kLanes<float>)>
TW_INLINE void multiply_tile(const IndirectProduct& product, const RowPlace* places, Index panel,
                             const std::byte* const* next_rows, const RowPlace* results,
                             Fetching& fetching) {
  using Words = typename Mac::Words;
  constexpr int kRowBytes = Width * kVectorBytes, kRowLines = ceil_div(kRowBytes, kCacheLineBytes);
  constexpr bool kFolds = Width == 1 && kFoldsTiles;
  const Index first_col = panel * kTileVectors * kLanes<float>;
  RegisterTile<Mac, Height, Width> tile(TileProduct(), 0);
  [[maybe_unused]] FoldedTile<Mac, Height, kFolds ? Cols : kLanes<float>> folded;
  if (product.bias != nullptr) {
    TW_UNROLL for (int v = 0; v < Width; ++v) {
      const Words bias = load(product.bias + first_col + v * kLanes<float>);
      TW_UNROLL for (int r = 0; r < Height; ++r) tile.sums[r][v] = bias;
    }
  }
  ScatteredRows<Height> a;
  TW_UNROLL for (int r = 0; r < Height; ++r) a.starts[r] = product.a + places[r].start;
  const std::byte* next_b = fetching.next_b;
  const Index b_step = fetching.b_step;
  const bool fetches_twice = fetching.twice;
  // All of `results` at once would hold up the loads behind them.
  const RowPlace* const last_result = results + Height;
  const auto fetch_result = [&]() TW_INLINE_LAMBDA {
    prefetch_results<typename Mac::Operand, Width>(product, results++->index, first_col);
  };

  for (const Run* run = product.runs; run != product.runs + product.run_count; ++run) {
    const std::byte* b =
        product.b + panel * product.panel_steps * kPanelBytes + run->first_step * kRowBytes;
    Index offset = run->offset;
    const auto step = [&](int index) TW_INLINE_LAMBDA {
      Words words[Width];
      TW_UNROLL for (int v = 0; v < Width; ++v) {
        words[v] = load_as<Words>(b + index * kRowBytes + v * kVectorBytes);
      }
      tile.multiply_add(a, offset + index * kStepBytes, words);
    };
    const auto fetch_b = [&]() TW_INLINE_LAMBDA {
      TW_UNROLL for (int i = 0; i < kRowLines; ++i, next_b += b_step) { prefetch_far(next_b); }
    };
    const Index end = offset + run->steps * kStepBytes;
    for (const Index last = end - kUnrolledBytes; offset <= last; offset += kUnrolledBytes) {
      // Or the compiler walks each row with a pointer of its own.
      asm("" : "+r"(offset));
      if (next_rows != nullptr) {
        const std::byte* const* pair = next_rows + (offset & 48) / sizeof(void*);
        prefetch(pair[0], offset);
        prefetch(pair[1], offset);
      }
      if (results != last_result) fetch_result();
      if (b_step != 0) fetch_b();
      // With few strips, B has to arrive faster.
      if (fetches_twice) fetch_b();
      if constexpr (kFolds) {
        TW_UNROLL for (int i = 0; i < kUnrolledSteps; i += folded.kSteps) {
          folded.multiply_add(a, offset + i * kStepBytes, b + i * kRowBytes);
        }
      } else {
        TW_UNROLL for (int i = 0; i < kUnrolledSteps; ++i) step(i);
      }
      b += kUnrolledSteps * kRowBytes;
    }
    for (; offset < end; offset += kStepBytes, b += kRowBytes) step(0);
  }
  while (results != last_result) fetch_result();
  fetching.next_b = next_b;
  if constexpr (kFolds) {
    TW_UNROLL for (int r = 0; r < Height; ++r) tile.sums[r][0] += folded.total(r);
  }
  finish_tile<typename Mac::Operand>(tile.sums, product, places,
                                     {first_col, product.cols - first_col});
}

/// Strips of one height times some panels of one width.
template <class Mac, int Height, int Cols>
void multiply_strips(const IndirectProduct& product, Range rows, Range panels, Fetching& fetching) {
  const std::byte* next_rows[kStreams];
  const bool fetches_a = product.next_a != nullptr;
  for (Index row = rows.begin; row < rows.end; row += Height) {
    const RowPlace* places = product.places + row;
    const bool is_last = row + Height == product.rows;
    // The next strip may be lower, and then this overlaps the present one.
    const RowPlace* next =
        product.places + (is_last ? 0 : lesser(row + Height, product.rows - Height));
    if (fetches_a) {
      TW_UNROLL for (int r = 0; r < kStreams; ++r) {
        next_rows[r] = (is_last ? product.next_a : product.a) + next[r % Height].start;
      }
    }
    // A short product would end before its own results arrive from memory.
    const RowPlace* results = product.out_is_final ? next : places;
    for (Index panel = panels.begin; panel < panels.end; ++panel) {
      if (fetching.streams > 0) {
        take_streams(*product.lookahead, fetching.streams,
                     round_down(product.panel_steps * kStepBytes, kCacheLineBytes), next_rows);
      }
      multiply_tile<Mac, Height, Cols>(product, places, panel, fetches_a ? next_rows : nullptr,
                                       results, fetching);
    }
  }
}

/// The columns of each kind of tile: whole vectors, and before them a half and a quarter of one.
constexpr int kNarrowKinds = kFoldsTiles ? 2 : 0, kKinds = kNarrowKinds + kTileVectors;
TW_INLINE constexpr int cols_of(int kind) {
  return kind > kNarrowKinds ? (kind - kNarrowKinds) * kLanes<float> : kind * kLanes<float> / 4;
}

template <class Mac, int Height>
constexpr auto kStripsByKind = for_sizes<kKinds>([](auto kind) {
  return &multiply_strips<Mac, Height, cols_of(kind())>;
});

template <class Mac>
constexpr auto kStrips = for_sizes<kTileRows>([](auto height) {
  return kStripsByKind<Mac, height()>;
});

template <class Mac>
void multiply(const IndirectProduct& product) {
  const Index vectors = ceil_div(product.cols, kLanes<float>);
  const Index panels = product.cols / cols_of(kKinds), last_cols = product.cols % cols_of(kKinds);
  int last_kind = 1;
  while (cols_of(last_kind) < last_cols) ++last_kind;
  const Strips strips = cut_into_strips<kTileRows>(product.rows);
  Fetching fetching{product.next_b, 0, false, 0};
  if (product.next_b != nullptr) {
    // All of the next B arrives while the strips pass over this one.
    constexpr Index kShare = kUnrolledSteps * lesser(kPanelBytes, kCacheLineBytes);
    fetching.twice = kShare > strips.count * kCacheLineBytes;
    fetching.b_step =
        lesser(ceil_div(kShare, strips.count * (fetching.twice ? 2 : 1)), kCacheLineBytes);
  }
  if (const SpanQueue* ahead = product.lookahead;
      ahead != nullptr && ahead->next != ahead->end &&
      product.panel_steps * kStepBytes >= kCacheLineBytes) {
    // A stream fetches a line in this many multiply-adds of a tile.
    const Index each_line =
        strips.low_height * lesser(vectors, kTileVectors) * kCacheLineBytes / kStepBytes;
    const double wanted = ahead->lines_per_multiply_add * static_cast<double>(each_line);
    fetching.streams = lesser(1 + static_cast<Index>(wanted), kStreams);
  }
  const auto run = [&](Index height, Range rows) TW_INLINE_LAMBDA {
    const auto& by_kind = kStrips<Mac>[height];
    if (panels > 0) by_kind[kKinds](product, rows, {0, panels}, fetching);
    if (last_cols > 0) by_kind[last_kind](product, rows, {panels, panels + 1}, fetching);
  };
  const Index split = strips.first_row(strips.taller);
  if (split > 0) run(strips.height(0), {0, split});
  run(strips.low_height, {split, product.rows});
}

void copy_short_pixels(Rows source, Index count, Index bytes, Rows target) {
  for (Index pixel = 0; pixel < count; ++pixel) {
    store(target.from(pixel).data,
          load_first<Vec<std::uint16_t>>(source.from(pixel).data, bytes / 2));
  }
}

template <class Mac>
bool are_finite(const std::byte* words, Index vectors) {
  using Words = typename Mac::Words;
  constexpr int kChains = 8;
  Words zeros[kChains] = {};
  for (Index first = 0; first < vectors; first += kChains) {
    TW_UNROLL for (int i = 0; i < kChains; ++i) {
      const auto value = load_as<Words>(words + lesser(first + i, vectors - 1) * kVectorBytes);
      zeros[i] = Mac::multiply_add(zeros[i], Words{}, value);
    }
  }
  TW_UNROLL for (int i = 1; i < kChains; ++i) zeros[0] += zeros[i];
  return !any(zeros[0] != 0);
}

}  // namespace

const IndirectKernels* indirect_kernels(DType operand) {
  using Mac = AtomFor<BFloat16>::Mac;
  static constexpr IndirectKernels kKernels = {kMasksLanes, multiply<Mac>, copy_short_pixels,
                                               are_finite<Mac>};
  return operand == dtype_of<Mac::Operand> ? &kKernels : nullptr;
}

}  // namespace tilewright::TW_ISA
