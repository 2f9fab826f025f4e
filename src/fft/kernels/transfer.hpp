// Copies between the caller's lines and panels.
#pragma once

#include "fft/kernels/turn.hpp"

namespace tilewright::TW_ISA {

using fourier::kCacheWayBytes;
using fourier::kLeastRunBytes;
using fourier::Lines;
using fourier::Transfer;

// Empirical: enough rows of a column block to cover the latency of memory.
inline constexpr Index kRowsAhead = 8;

template <class T>
struct Transfers {
  static constexpr int kWidth = kLanes<T>, kSide = kTransposed<T>;
  static constexpr Index kScalar = sizeof(T);

  /// Whether neighbouring lines are adjacent in memory, or the scalars of each line are.
  TW_INLINE static bool packed(const Transfer& job, Index stride) {
    return job.real ? stride == kScalar : stride == 2 * kScalar && job.imaginary == kScalar;
  }

  template <bool Planar>
  TW_INLINE static void prefetch_rows(const Transfer& job, const std::byte* row) {
    const Index bytes = job.count * job.lines.pitch, ahead = kRowsAhead * job.lines.step;
    const auto fetch = [&](Index offset) TW_INLINE_LAMBDA {
      prefetch(row, ahead + offset);
      if (Planar && !job.real) prefetch(row, ahead + offset + job.imaginary);
    };
    for (Index offset = 0; offset < bytes; offset += kCacheLineBytes) fetch(offset);
    fetch(bytes - 1);
  }

  /// Neighbouring lines are adjacent: as pairs, or with a row for each part if `Planar`.
  template <bool Planar>
  static void gather_columns(const Transfer job) {
    const Index whole = job.count / kWidth, rest = job.count % kWidth;
    for (Index j = 0; j < job.length; ++j) {
      const std::byte* row = job.lines.data + j * job.lines.step;
      std::byte* point = job.panels + j * kPointBytes;
      prefetch_rows<Planar>(job, row);
      const auto put_planar = [&](auto read) TW_INLINE_LAMBDA {
        const Vec<T> re = read(row), im = job.real ? Vec<T>{} : read(row + job.imaginary);
        store_split<T>(point,
                       {shuffle<IntoPairOrder<T>>(re, re), shuffle<IntoPairOrder<T>>(im, im)});
      };
      for (Index panel = 0; panel < whole; ++panel) {
        if constexpr (Planar) {
          put_planar([](const std::byte* part) TW_INLINE_LAMBDA { return load_as<Vec<T>>(part); });
        } else {
          store_split(point, load_pairs<T>(row));
        }
        row += kWidth * job.lines.pitch;
        point += job.panel_bytes;
      }
      if (rest == 0) continue;
      if constexpr (Planar) {
        put_planar([&](const std::byte* part)
                       TW_INLINE_LAMBDA { return load_first<Vec<T>>(part, rest); });
      } else {
        const Index low = lesser(2 * rest, kWidth);
        store_split(point, split_pairs<T>(load_first<Vec<T>>(row, low),
                                          load_first<Vec<T>>(row + low * kScalar, 2 * rest - low)));
      }
    }
  }

  template <bool Planar>
  static void scatter_columns(const Transfer job) {
    const Index whole = job.count / kWidth, rest = job.count % kWidth;
    for (Index j = 0; j < job.length; ++j) {
      std::byte* row = job.lines.data + j * job.lines.step;
      const std::byte* point = job.panels + j * kPointBytes;
      prefetch_rows<Planar>(job, row);
      // The two vectors of the next point, as the caller stores them.
      const auto halves = [&]() TW_INLINE_LAMBDA -> Complex<T> {
        Complex<T> value = load_split<T>(point);
        if constexpr (Planar) {
          return {shuffle<OutOfPairOrder<T>>(value.re, value.re),
                  shuffle<OutOfPairOrder<T>>(value.im, value.im)};
        } else {
          interleave<kLanesIn128Bits<T>, 1>(value.re, value.im);
          return value;
        }
      };
      const Index second = Planar ? job.imaginary : kVectorBytes;
      for (Index panel = 0; panel < whole; ++panel) {
        const Complex<T> value = halves();
        store(row, value.re);
        if (!Planar || !job.real) store(row + second, value.im);
        row += kWidth * job.lines.pitch;
        point += job.panel_bytes;
      }
      if (rest == 0) continue;
      const Complex<T> value = halves();
      const Index low = Planar ? rest : lesser(2 * rest, kWidth);
      const Index high = !Planar ? 2 * rest - low : job.real ? 0 : rest;
      store_first(row, value.re, low);
      if (high > 0) store_first(row + second, value.im, high);
    }
  }

  /// The elements of a line that are transposed at a time.
  template <bool Real>
  static constexpr int kElements = Real ? kSide : kSide / 2;
  using Piece = Vec<T, kSide>;

  /// The CPU does not follow so many short lines at once.
  TW_INLINE static void prefetch_lines(const Transfer& job, Index offset) {
    if (job.ahead == 0 || offset % kCacheLineBytes != 0) return;
    for (Index line = 0; line < kWidth; ++line) {
      prefetch_far(job.lines.data, job.ahead + line * job.lines.pitch + offset);
    }
  }

  /// Transposes one panel's lines. Lanes past the last line repeat it.
  template <bool Real>
  TW_INLINE static void gather_rows(const Transfer& job) {
    constexpr int kCount = kElements<Real>, kScalars = Real ? 1 : 2;
    const auto square = [&](Index j, Index count, auto address_of) TW_INLINE_LAMBDA {
      Vec<T> vectors[kSide];
      load_transposed(vectors, address_of);
      TW_UNROLL for (int i = 0; i < kCount; ++i) {
        if (i == count) break;
        store_split<T>(job.panels + (j + i) * kPointBytes,
                       {vectors[kScalars * i], Real ? Vec<T>{} : vectors[(2 * i + 1) % kSide]});
      }
    };
    const std::byte* rows[kWidth];
    TW_UNROLL for (int lane = 0; lane < kWidth; ++lane) {
      rows[lane] = job.lines.from(lesser(pair_in_lane<T>(lane), job.count - 1)).data;
    }
    if (job.length < kCount) {
      Piece pieces[kWidth];
      for (int lane = 0; lane < kWidth; ++lane) {
        pieces[lane] = load_first<Piece>(rows[lane], job.length * kScalars);
      }
      return square(0, job.length, [&](int lane) TW_INLINE_LAMBDA {
        return reinterpret_cast<const std::byte*>(pieces + lane);
      });
    }
    for (Index next = 0; next < job.length; next += kCount) {
      const Index j = lesser(next, job.length - kCount);  // The last square overlaps.
      prefetch_lines(job, next * kScalars * kScalar);
      square(j, kCount,
             [&](int lane) TW_INLINE_LAMBDA { return rows[lane] + j * kScalars * kScalar; });
    }
  }

  /// Transposes `count` points from point `j` on, at most a square, to `address_of(line)`.
  template <bool Real, bool Twiddled, class Address>
  TW_INLINE static void scatter_square(const Transfer& job, Index j, Index count,
                                       Address address_of) {
    Vec<T> vectors[kSide];
    TW_UNROLL for (int i = 0; i < kElements<Real>; ++i) {
      const Index k = j + lesser(i, count - 1);
      const std::byte* source = job.panels + k * kPointBytes;
      const Complex<T> point = Twiddled
                                   ? load_split_once<T>(source) *
                                         twiddle_at<T, true>(job.twiddles, job.first_twiddle + k)
                                   : load_split<T>(source);
      vectors[Real ? i : 2 * i] = point.re;
      if constexpr (!Real) vectors[2 * i + 1] = point.im;
    }
    store_transposed(vectors,
                     [&](int lane) TW_INLINE_LAMBDA { return address_of(pair_in_lane<T>(lane)); });
  }

  /// The reverse of `gather_rows`, from point `first` on. Lanes past the last line go to a dump.
  template <bool Real, bool Twiddled>
  TW_INLINE static void scatter_rows(const Transfer& job, Index first) {
    constexpr int kCount = kElements<Real>, kScalars = Real ? 1 : 2;
    Piece pieces[kWidth];
    const auto piece = [&](int line)
                           TW_INLINE_LAMBDA { return reinterpret_cast<std::byte*>(pieces + line); };
    if (job.length < kCount) {
      scatter_square<Real, Twiddled>(job, 0, job.length, piece);
      for (Index line = 0; line < job.count; ++line) {
        store_first(job.lines.from(line).data, pieces[line], job.length * kScalars);
      }
      return;
    }
    const auto run = [&](bool full) TW_INLINE_LAMBDA {
      for (Index next = first; next < job.length; next += kCount) {
        const Index j = lesser(next, job.length - kCount);
        std::byte* start = job.lines.data + j * kScalars * kScalar;
        scatter_square<Real, Twiddled>(job, j, kCount, [&](int line) TW_INLINE_LAMBDA {
          return full || line < job.count ? start + line * job.lines.pitch : piece(0);
        });
      }
    };
    job.count == kWidth ? run(true) : run(false);
  }

  /// The same with twiddles and through buffers, so that each row is written a run at a time. One
  /// buffer empties while the other fills. Returns how many points made whole runs.
  static Index scatter_runs(const Transfer job, bool streamed) {
    constexpr Index kRun = kLeastRunBytes, kPoints = kRun / (2 * kScalar),
                    kPiece = kPoints / kWidth;
    alignas(kCacheLineBytes) std::byte buffers[2][kWidth * kRun];
    const Index runs = job.length / kPoints;
    for (Index run = 0; run <= runs; ++run) {
      for (Index line = 0; line < kWidth; ++line) {
        for (Index j = line * kPiece; run < runs && j < (line + 1) * kPiece;
             j += kElements<false>) {
          std::byte* start = buffers[run % 2] + j * 2 * kScalar;
          scatter_square<false, true>(job, run * kPoints + j, kElements<false>,
                                      [&](int row) TW_INLINE_LAMBDA { return start + row * kRun; });
        }
        if (run == 0 || line >= job.count) continue;
        std::byte* target = job.lines.from(line).data + (run - 1) * kRun;
        const std::byte* source = buffers[(run - 1) % 2] + line * kRun;
        TW_UNROLL for (Index offset = 0; offset < kRun; offset += kVectorBytes) {
          const auto value = load_as<Vec<T>>(source + offset);
          streamed ? store_streamed(target + offset, value) : store(target + offset, value);
        }
      }
    }
    if (streamed) finish_streaming();
    return runs * kPoints;
  }

  TW_INLINE static void scatter_twiddled_rows(const Transfer& job) {
    const auto address = reinterpret_cast<std::uintptr_t>(job.lines.data);
    const bool streamed = job.streamed && (address | job.lines.pitch) % kCacheLineBytes == 0;
    // More than 8 rows in one set of the cache may evict each other.
    const bool crowded = kWidth > 8 && job.lines.pitch % kCacheWayBytes == 0;
    scatter_rows<false, true>(job, streamed || crowded ? scatter_runs(job, streamed) : 0);
  }

  /// Calls `visit(element, real part in the panel)` for each element.
  template <class Visit>
  TW_INLINE static void each_element(const Transfer& job, Visit visit) {
    for (Index j = 0; j < job.length; ++j) {
      std::byte* row = job.lines.data + j * job.lines.step;
      TW_UNROLL for (int lane = 0; lane < kWidth; ++lane) {
        const int line = pair_in_lane<T>(lane);
        if (line >= job.count) continue;
        visit(row + line * job.lines.pitch, job.panels + j * kPointBytes + lane * kScalar);
      }
    }
  }

  TW_INLINE static Transfer one_panel(Transfer job, Index first_line) {
    job.lines = job.lines.from(first_line);
    job.panels += first_line / kWidth * job.panel_bytes;
    job.count = lesser(job.count - first_line, kWidth);
    return job;
  }

  static void gather(const Transfer& given) {
    const Transfer all = given;
    const bool by_rows = packed(all, all.lines.step);
    if (!by_rows && all.lines.pitch == kScalar) return gather_columns<true>(all);
    if (!by_rows && packed(all, all.lines.pitch)) return gather_columns<false>(all);
    for (Index line = 0; line < all.count; line += kWidth) {
      const Transfer job = one_panel(all, line);
      if (by_rows) {
        job.real ? gather_rows<true>(job) : gather_rows<false>(job);
        continue;
      }
      for (Index j = 0; (job.real || job.count < kWidth) && j < job.length; ++j) {
        store_split<T>(job.panels + j * kPointBytes, {Vec<T>{}, Vec<T>{}});
      }
      each_element(job, [&](const std::byte* element, std::byte* lane) TW_INLINE_LAMBDA {
        store(lane, load_as<T>(element));
        if (!job.real) store(lane + kVectorBytes, load_as<T>(element + job.imaginary));
      });
    }
  }

  TW_INLINE static void apply_twiddles(const Transfer& job) {
    for (Index j = 0; j < job.length; ++j) {
      std::byte* point = job.panels + j * kPointBytes;
      store_split(point,
                  load_split<T>(point) * twiddle_at<T, true>(job.twiddles, job.first_twiddle + j));
    }
  }

  static void scatter(const Transfer& given) {
    const Transfer all = given;
    const bool by_rows = packed(all, all.lines.step), twiddled = all.twiddles != nullptr;
    if (by_rows && twiddled) return scatter_twiddled_rows(all);
    if (twiddled) apply_twiddles(all);
    if (!by_rows && all.lines.pitch == kScalar) return scatter_columns<true>(all);
    if (!by_rows && packed(all, all.lines.pitch)) return scatter_columns<false>(all);
    for (Index line = 0; line < all.count; line += kWidth) {
      const Transfer job = one_panel(all, line);
      if (by_rows) {
        job.real ? scatter_rows<true, false>(job, 0) : scatter_rows<false, false>(job, 0);
        continue;
      }
      each_element(job, [&](std::byte* element, const std::byte* lane) TW_INLINE_LAMBDA {
        store(element, load_as<T>(lane));
        if (!job.real) store(element + job.imaginary, load_as<T>(lane + kVectorBytes));
      });
    }
  }
};

}  // namespace tilewright::TW_ISA
