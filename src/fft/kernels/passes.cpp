// Loops of butterflies, for each radix and each place in a transform.
#include "fft/kernels/butterfly.hpp"
#include "fft/kernels/turn.hpp"

namespace tilewright::TW_ISA {
namespace {

using fourier::Head;
using fourier::Pass;
using fourier::RadixKernels;

constexpr int kAnyOddRadix = 0;

TW_INLINE void prefetch_runs(const fourier::Runs& runs, Index offset) {
  for (Index left = runs.count; left > 0; --left, offset += runs.step) {
    for (Index done = 0; done < runs.bytes; done += 2 * kCacheLineBytes) {
      prefetch_far(runs.data, offset + done);
      prefetch_far(runs.data, offset + done + kCacheLineBytes);
    }
  }
}

template <class T, int Radix, bool Twiddled, bool FromPairs, bool ToPairs>
void run_pass(const Pass& given) {
  const Pass pass = given;
  const Index radix = Radix == kAnyOddRadix ? pass.radix : Radix;
  const auto scale = static_cast<T>(pass.scale);
  for (Index round = 0; round < pass.outer.count; ++round) {
    const std::byte* in = pass.in + round * pass.outer.in;
    std::byte* out = pass.out + round * pass.outer.out;
    const std::byte* table = pass.table + round * pass.outer.table;
    Index ahead = round * pass.outer.ahead;
    for (Index left = pass.inner.count; left > 0; --left) {
      if (pass.ahead.count > 0) {
        prefetch_runs(given.ahead, ahead);
        ahead += given.inner.ahead;
      }
      const Index in_leg = recomputed(pass.in_leg), out_leg = recomputed(pass.out_leg);
      const std::byte* legs = in + pass.in_wrap;
      std::byte* target = Twiddled ? out : out + load_as<Index>(table);
      const auto source = [&](int leg)
                              TW_INLINE_LAMBDA { return leg == 0 ? in : legs + leg * in_leg; };
      const auto twiddle = [&](int leg) TW_INLINE_LAMBDA {
        return splat_pair(reinterpret_cast<const T*>(table) + 2 * (leg - 1));
      };
      const auto get = [&](int leg) TW_INLINE_LAMBDA {
        if constexpr (Twiddled) {
          if (leg == 0) return load_split<T>(in) * splat(scale);
          return load_split_once<T>(source(leg)) * twiddle(leg);
        } else {
          return FromPairs ? load_pairs<T>(source(leg)) : load_split<T>(source(leg));
        }
      };
      const auto put = [&](int leg, Complex<T> value) TW_INLINE_LAMBDA {
        ToPairs ? store_pairs(target + leg * out_leg, value)
                : store_split(target + leg * out_leg, value);
      };
      if constexpr (Radix == kAnyOddRadix) {
        odd_butterfly(radix, reinterpret_cast<const T*>(pass.roots), get, put);
      } else if constexpr (Twiddled) {
        // a + w·b takes no more than w·b alone, and a − w·b is twice a less that.
        const auto combine = [&](int leg, int other) TW_INLINE_LAMBDA -> SumAndGap<T> {
          const Complex<T> a = get(leg);
          if (!kPrefersFma || other == 0) return sum_and_gap(a, get(other));
          const Complex<T> sum = multiply_add(load_split_once<T>(source(other)), twiddle(other), a);
          return {sum, multiply_add(a, splat<T>(2), Complex<T>{-sum.re, -sum.im})};
        };
        butterfly<Radix, T>(get, combine, put);
      } else {
        untwiddled_butterfly<Radix, T>(get, put);
      }
      in += pass.inner.in;
      out += pass.inner.out;
      table += pass.inner.table;
    }
  }
}

template <class T, int Radix>
void run_head(const Head& given) {
  const Head head = given;
  constexpr int kWidth = kLanes<T>;
  for (Index line = 0; line < head.count; ++line) {
    const std::byte* twiddles = head.twiddles;
    for (Index next = 0; next < head.columns; next += kWidth, twiddles += Radix * kPointBytes) {
      const Index column = lesser(next, head.columns - kWidth), leg = recomputed(head.in_leg);
      const std::byte* in = head.in.from(line).data + column * 2 * sizeof(T);
      const std::byte* legs = in + head.in_wrap;
      if (head.ahead != 0) {
        TW_UNROLL for (Index offset = 0; offset < Radix * kPointBytes; offset += kCacheLineBytes) {
          prefetch(head.in.from(line).data, head.ahead + column * Radix * 2 * sizeof(T) + offset);
        }
      }
      Complex<T> points[Radix];
      untwiddled_butterfly<Radix, T>(
          [&](int j) TW_INLINE_LAMBDA { return load_pairs<T>(j == 0 ? in : legs + j * leg); },
          [&](int k, Complex<T> value) TW_INLINE_LAMBDA { points[k] = value; });
      std::byte* rows = head.rows + line * head.rows_line + column * kPointBytes;
      TW_UNROLL for (int first = 0; first < Radix; first += kWidth, rows += head.rows_panel) {
        store_square<T>(rows, [&](int k) TW_INLINE_LAMBDA {
          if (first + k == 0) return points[0];
          return points[first + k] * twiddle_at<T, false>(twiddles, first + k);
        });
      }
    }
  }
}

template <class T, int Radix>
consteval RadixKernels radix_kernels() {
  // Products of primes pay where passes are bound by loads and stores, which narrow vectors are
  // not.
  constexpr bool kLeftOut = Radix == 14 || (kVectorBytes == 16 && (Radix == 6 || Radix > 8));
  RadixKernels kernels{};
  if constexpr (!kLeftOut) {
    kernels.first = run_pass<T, Radix, false, false, false>;
    kernels.first_from_pairs = run_pass<T, Radix, false, true, false>;
    kernels.twiddled = run_pass<T, Radix, true, false, false>;
    kernels.twiddled_to_pairs = run_pass<T, Radix, true, false, true>;
    if constexpr (Radix == 4 || Radix == 8 || Radix == 16) {
      kernels.only_to_pairs = run_pass<T, Radix, false, false, true>;
      kernels.only_on_pairs = run_pass<T, Radix, false, true, true>;
      if constexpr (Radix > 4 && Radix % kLanes<T> == 0) kernels.head = run_head<T, Radix>;
    }
  }
  return kernels;
}

template <class T, int... Radix>
consteval fourier::PassKernels pass_kernels(std::integer_sequence<int, Radix...>) {
  return {{radix_kernels<T, Radix>()...}};
}

template <class T>
constexpr fourier::PassKernels kPassKernels =
    pass_kernels<T>(std::make_integer_sequence<int, fourier::kMaxUnrolledRadix + 1>());

}  // namespace

const fourier::PassKernels& fft_pass_kernels(bool single) {
  return single ? kPassKernels<float> : kPassKernels<double>;
}

}  // namespace tilewright::TW_ISA
