// The register tile's walk for convolution: rows of A through a table, and the next operands
// fetched meanwhile, since filters are read too few times to pay for waiting on them.
#include "conv/kernels.hpp"
#include "simd/math.hpp"
#include "tile/kernels/register_tile.hpp"

namespace tilewright::TW_ISA {
namespace {

constexpr int kStepBytes = 4, kUnrolledSteps = 4, kUnrolledBytes = kUnrolledSteps * kStepBytes;

// Enough to fetch all of the next B while four strips pass over this one.
constexpr int kFetchesOfB = ceil_div(kPanelBytes, kCacheLineBytes);

/// Reads ahead in B at a steady rate.
struct Fetcher {
  const std::byte* next;
  Index step;

  TW_INLINE void fetch() {
    TW_UNROLL for (int i = 0; i < kFetchesOfB; ++i) {
      prefetch_far(next);
      next += step;
    }
  }
};

template <int Height, int Width>
TW_INLINE void prefetch_rows(Rows rows) {
  TW_UNROLL for (int r = 0; r < Height; ++r) {
    TW_UNROLL for (int line = 0; line < Width * kVectorBytes; line += kCacheLineBytes) {
      prefetch(rows.data, r * rows.stride + line);
    }
  }
}

template <class Tile, int Height, int Width>
TW_INLINE void finish_tile(Tile& tile, const IndirectProduct& product, Index row, Index offset) {
  const auto update = [&](Rows rows, const auto& change) TW_INLINE_LAMBDA {
    std::byte* line = rows.from(row, offset).data;
    TW_UNROLL for (int r = 0; r < Height; ++r, line += rows.stride) {
      TW_UNROLL for (int v = 0; v < Width; ++v) change(tile.sums[r][v], line + v * kVectorBytes);
    }
  };
  using V = Vec<float>;
  const auto add = [](V& sum, std::byte* source) TW_INLINE_LAMBDA { sum += load_as<V>(source); };
  if (product.addend.data != nullptr) update(product.addend, add);
  if (product.residual.data != nullptr) update(product.residual, add);
  if (product.relu) update({}, [](V& sum, std::byte*) TW_INLINE_LAMBDA { sum = relu(sum); });
  update(product.out, [](V& sum, std::byte* target) TW_INLINE_LAMBDA { store(target, sum); });
}

/// One strip of rows times some panels.
template <class Mac, int Height, int Width>
void multiply_strip(const IndirectProduct& product, Index row, Range panels,
                    const std::byte* const* next_rows, Fetcher& shared_fetcher) {
  using Words = typename Mac::Words;
  const std::byte* a[Height];
  TW_UNROLL for (int r = 0; r < Height; ++r) a[r] = product.a.data + product.row_starts[row + r];
  const std::byte* b = product.b.data + panels.begin * product.steps * kPanelBytes;
  Fetcher fetcher = shared_fetcher;
  // A short product would end before its own results arrive from memory.
  const Index fetched_row = product.out_is_cold ? row + Height : row;

  for (Index panel = panels.begin; panel < panels.end; ++panel) {
    prefetch_rows<Height, Width>(product.out.from(fetched_row, panel * kPanelBytes));
    if (product.residual.data != nullptr) {
      prefetch_rows<Height, Width>(product.residual.from(fetched_row, panel * kPanelBytes));
    }
    RegisterTile<Mac, Height, Width> tile(product, row);
    if (product.bias != nullptr) {
      TW_UNROLL for (int v = 0; v < Width; ++v) {
        const Words bias = load(product.bias + (panel * kTileVectors + v) * kLanes<float>);
        TW_UNROLL for (int r = 0; r < Height; ++r) tile.sums[r][v] = bias;
      }
    }
    const auto step = [&](Index offset, int index) TW_INLINE_LAMBDA {
      Words words[Width];
      TW_UNROLL for (int v = 0; v < Width; ++v) {
        words[v] = load_as<Words>(b + index * kPanelBytes + v * kVectorBytes);
      }
      TW_UNROLL for (int r = 0; r < Height; ++r) {
        const Words word = splat(load_as<float>(a[r] + offset + index * kStepBytes));
        TW_UNROLL for (int v = 0; v < Width; ++v) {
          tile.sums[r][v] = Mac::multiply_add(tile.sums[r][v], word, words[v]);
        }
      }
    };

    for (const Run* run = product.runs; run != product.runs + product.run_count; ++run) {
      Index offset = run->offset;
      const Index end = offset + run->steps * kStepBytes;
      for (const Index last = end - kUnrolledBytes; offset <= last; offset += kUnrolledBytes) {
        // Or the compiler walks each row with a pointer of its own.
        asm("" : "+r"(offset));
        // The four rounds that read one line of each row fetch a line of two next rows each.
        const std::byte* const* pair = next_rows + (offset & 48) / sizeof(void*);
        prefetch(pair[0], offset);
        prefetch(pair[1], offset);
        fetcher.fetch();
        // With few strips, B has to arrive faster.
        if (fetcher.step == kCacheLineBytes) fetcher.fetch();
        TW_UNROLL for (int i = 0; i < kUnrolledSteps; ++i) step(offset, i);
        b += kUnrolledSteps * kPanelBytes;
      }
      for (; offset < end; offset += kStepBytes, b += kPanelBytes) step(offset, 0);
    }
    finish_tile<decltype(tile), Height, Width>(tile, product, row, panel * kPanelBytes);
  }
  shared_fetcher = fetcher;
}

template <class Mac, int Height>
constexpr auto kStripsByWidth = for_sizes<kTileVectors>([](auto width) {
  return &multiply_strip<Mac, Height, width()>;
});

template <class Mac>
constexpr auto kStrips = for_sizes<kTileRows>([](auto height) {
  return kStripsByWidth<Mac, height()>;
});

template <class Mac>
void multiply(const IndirectProduct& product) {
  const Index panels = product.vectors / kTileVectors, last_width = product.vectors % kTileVectors;
  const Strips strips = cut_into_strips<kTileRows>(product.rows);
  const Index fetch_step = ceil_div(kUnrolledSteps * kPanelBytes / kFetchesOfB, strips.count);
  Fetcher fetcher{product.next_b, lesser(fetch_step, kCacheLineBytes)};

  for (Index strip = 0; strip < strips.count; ++strip) {
    const bool is_last = strip + 1 == strips.count;
    const std::byte* next = is_last ? product.next_a : product.a.data;
    const Index row = strips.first_row(strip), next_row = is_last ? 0 : strips.first_row(strip + 1);
    const std::byte* next_rows[8];
    TW_UNROLL for (int r = 0; r < 8; ++r) {
      next_rows[r] = next + product.row_starts[lesser(next_row + r % kTileRows, product.rows - 1)];
    }
    const auto& by_width = kStrips<Mac>[strips.height(strip)];
    if (panels > 0) by_width[kTileVectors](product, row, {0, panels}, next_rows, fetcher);
    if (last_width > 0)
      by_width[last_width](product, row, {panels, panels + 1}, next_rows, fetcher);
  }
}

}  // namespace

IndirectMultiply indirect_multiply(DType operand) {
  using Mac = AtomFor<BFloat16>::Mac;
  return operand == dtype_of<Mac::Operand> ? multiply<Mac> : nullptr;
}

}  // namespace tilewright::TW_ISA
