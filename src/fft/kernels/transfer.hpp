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
      const auto put = [&](std::byte* target, Index imaginary) TW_INLINE_LAMBDA {
        const Complex<T> value = load_split<T>(point);
        if constexpr (Planar) {
          store(target, shuffle<OutOfPairOrder<T>>(value.re, value.re));
          if (!job.real) store(target + imaginary, shuffle<OutOfPairOrder<T>>(value.im, value.im));
        } else {
          store_pairs(target, value);
        }
      };
      for (Index panel = 0; panel < whole; ++panel) {
        put(row, job.imaginary);
        row += kWidth * job.lines.pitch;
        point += job.panel_bytes;
      }
      if (rest == 0) continue;
      alignas(kVectorBytes) char last[kPointBytes] = {};
      put(reinterpret_cast<std::byte*>(last), kVectorBytes);
      char* target = reinterpret_cast<char*>(row);
      copy_short<kVectorBytes>(target, last, rest * job.lines.pitch);
      if (Planar && !job.real) {
        copy_short<kVectorBytes / 2>(target + job.imaginary, last + kVectorBytes, rest * kScalar);
      }
    }
  }

  /// Transposes the elements of one panel's lines that fill whole squares, and returns how many.
  /// Lanes past the last line repeat it.
  template <bool Real>
  TW_INLINE static Index gather_rows(const Transfer& job) {
    constexpr int kElements = Real ? kSide : kSide / 2;
    const std::byte* rows[kWidth];
    TW_UNROLL for (int lane = 0; lane < kWidth; ++lane) {
      rows[lane] = job.lines.from(lesser(pair_in_lane<T>(lane), job.count - 1)).data;
    }
    Index j = 0;
    for (Index offset = 0; j + kElements <= job.length; j += kElements, offset += kSide * kScalar) {
      Vec<T> vectors[kSide];
      load_transposed(vectors, [&](int lane) TW_INLINE_LAMBDA { return rows[lane] + offset; });
      TW_UNROLL for (int i = 0; i < kElements; ++i) {
        store_split(job.panels + (j + i) * kPointBytes,
                    Real ? Complex<T>{vectors[i], Vec<T>{}}
                         : Complex<T>{vectors[2 * i % kSide], vectors[(2 * i + 1) % kSide]});
      }
    }
    return j;
  }

  /// The reverse. Lanes past the last line go to a dump.
  template <bool Real, bool Twiddled>
  TW_INLINE static Index scatter_rows(const Transfer& job) {
    constexpr int kElements = Real ? kSide : kSide / 2;
    const auto run = [&](auto address_of) TW_INLINE_LAMBDA {
      Index j = 0;
      for (; j + kElements <= job.length; j += kElements) {
        Vec<T> vectors[kSide];
        TW_UNROLL for (int i = 0; i < kElements; ++i) {
          const std::byte* source = job.panels + (j + i) * kPointBytes;
          const Complex<T> point =
              Twiddled ? load_split_once<T>(source) *
                             twiddle_at<T, true>(job.twiddles, job.first_twiddle + j + i)
                       : load_split<T>(source);
          vectors[Real ? i : 2 * i] = point.re;
          if constexpr (!Real) vectors[2 * i + 1] = point.im;
        }
        const Index offset = j * (Real ? 1 : 2) * kScalar;
        std::byte* first = job.lines.data + offset;
        store_transposed(vectors, [&](int lane) TW_INLINE_LAMBDA {
          return address_of(first, pair_in_lane<T>(lane));
        });
      }
      return j;
    };
    if (job.count == kWidth) {
      return run([&](std::byte* first, int line)
                     TW_INLINE_LAMBDA { return first + line * job.lines.pitch; });
    }
    std::byte dump[kVectorBytes];
    return run([&](std::byte* first, int line) TW_INLINE_LAMBDA {
      return line < job.count ? first + line * job.lines.pitch : dump;
    });
  }

  /// The same with twiddles and through buffers, so that each row is written a run at a time. One
  /// buffer empties while the other fills.
  static Index scatter_runs(const Transfer job, bool streamed) {
    constexpr Index kRun = kLeastRunBytes, kPoints = kRun / (2 * kScalar),
                    kPiece = kPoints / kWidth;
    alignas(kCacheLineBytes) std::byte buffers[2][kWidth * kRun];
    const Index runs = job.length / kPoints;
    for (Index run = 0; run <= runs; ++run) {
      for (Index line = 0; line < kWidth; ++line) {
        if (run < runs) {
          const Index first = run * kPoints + line * kPiece;
          Transfer piece = job;
          piece.lines = {buffers[run % 2] + line * kPiece * 2 * kScalar, 0, kRun};
          piece.count = kWidth;
          piece.length = kPiece;
          piece.panels += first * kPointBytes;
          piece.first_twiddle += first;
          scatter_rows<false, true>(piece);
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

  TW_INLINE static Index scatter_twiddled_rows(Transfer job) {
    const auto address = reinterpret_cast<std::uintptr_t>(job.lines.data);
    const bool streamed = job.streamed && (address | job.lines.pitch) % kCacheLineBytes == 0;
    // More than 8 rows in one set of the cache may evict each other.
    const bool crowded = kWidth > 8 && job.lines.pitch % kCacheWayBytes == 0;
    const Index done = streamed || crowded ? scatter_runs(job, streamed) : 0;
    job.lines.data += done * 2 * kScalar;
    job.length -= done;
    job.panels += done * kPointBytes;
    job.first_twiddle += done;
    return done + scatter_rows<false, true>(job);
  }

  /// Calls `visit(element, real part in the panel)` for the elements from `first` on.
  template <class Visit>
  TW_INLINE static void each_element(const Transfer& job, Index first, Visit visit) {
    for (Index j = first; j < job.length; ++j) {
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
      const Index done = !by_rows ? 0 : job.real ? gather_rows<true>(job) : gather_rows<false>(job);
      if (job.real || job.count < kWidth) {
        for (Index j = done; j < job.length; ++j)
          store_split<T>(job.panels + j * kPointBytes, {Vec<T>{}, Vec<T>{}});
      }
      each_element(job, done, [&](const std::byte* element, std::byte* lane) TW_INLINE_LAMBDA {
        store(lane, load_as<T>(element));
        if (!job.real) store(lane + kVectorBytes, load_as<T>(element + job.imaginary));
      });
    }
  }

  TW_INLINE static void apply_twiddles(const Transfer& job, Index first) {
    for (Index j = first; j < job.length; ++j) {
      std::byte* point = job.panels + j * kPointBytes;
      store_split(point,
                  load_split<T>(point) * twiddle_at<T, true>(job.twiddles, job.first_twiddle + j));
    }
  }

  static void scatter(const Transfer& given) {
    const Transfer all = given;
    const bool by_rows = packed(all, all.lines.step), twiddled = all.twiddles != nullptr;
    if (!by_rows && all.lines.pitch == kScalar) return scatter_columns<true>(all);
    if (!by_rows && packed(all, all.lines.pitch)) {
      if (twiddled) apply_twiddles(all, 0);
      return scatter_columns<false>(all);
    }
    for (Index line = 0; line < all.count; line += kWidth) {
      const Transfer job = one_panel(all, line);
      const Index done = !by_rows   ? 0
                         : twiddled ? scatter_twiddled_rows(job)
                         : job.real ? scatter_rows<true, false>(job)
                                    : scatter_rows<false, false>(job);
      if (twiddled) apply_twiddles(job, done);
      each_element(job, done, [&](std::byte* element, const std::byte* lane) TW_INLINE_LAMBDA {
        store(element, load_as<T>(lane));
        if (!job.real) store(element + job.imaginary, load_as<T>(lane + kVectorBytes));
      });
    }
  }
};

}  // namespace tilewright::TW_ISA
