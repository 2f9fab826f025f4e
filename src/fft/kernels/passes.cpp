// Loops of butterflies, for each radix and each place in a transform.
#include "fft/kernels/butterfly.hpp"
#include "fft/kernels/turn.hpp"

namespace tilewright::TW_ISA {
namespace {

using fourier::Head;
using fourier::Pass;
using fourier::RadixKernels;

constexpr int kAnyOddRadix = 0;

/// Stops the compiler from computing each multiple of a stride ahead of the loop. They would not
/// fit the registers, and reloading them costs more than an addition.
TW_INLINE Index recomputed(Index stride) {
  asm volatile("" : "+r"(stride));
  return stride;
}

TW_INLINE void prefetch_legs(const std::byte* first, Index leg, Index radix, Index ahead) {
  for (Index r = 0; r < radix; ++r, ahead += leg) {
    TW_UNROLL for (Index line = 0; line < kPointBytes; line += kCacheLineBytes) {
      prefetch_far(first, ahead + line);
    }
  }
}

template <class T, int Radix, bool Twiddled, bool FromPairs, bool ToPairs>
void run_pass(const Pass& given) {
  const Pass pass = given;
  const Index radix = Radix == kAnyOddRadix ? pass.radix : Radix;
  const Vec<T> scale = splat(static_cast<T>(pass.scale));
  const bool scaled = pass.scale != 1;
  for (Index round = 0; round < pass.outer.count; ++round) {
    const std::byte* in = pass.in + round * pass.outer.in;
    std::byte* out = pass.out + round * pass.outer.out;
    const std::byte* table = pass.table + round * pass.outer.table;
    for (Index left = pass.inner.count; left > 0; --left) {
      const Index in_leg = recomputed(pass.in_leg), out_leg = recomputed(pass.out_leg);
      const std::byte* legs = in + pass.in_wrap;
      std::byte* target = Twiddled ? out : out + load_as<Index>(table);
      if (FromPairs && pass.ahead != 0) {
        prefetch_legs(in, in_leg < 0 ? -in_leg : in_leg, radix, pass.ahead);
      }
      if (ToPairs && pass.ahead != 0) prefetch_legs(target, out_leg, radix, pass.ahead);
      const auto get = [&](int leg) TW_INLINE_LAMBDA {
        const std::byte* source = leg == 0 ? in : legs + leg * in_leg;
        if constexpr (FromPairs) {
          return load_pairs<T>(source);
        } else if constexpr (Twiddled) {
          Complex<T> point = load_split<T>(source);
          if (leg == 0) return point;
          keep_in_register(point.re);
          keep_in_register(point.im);
          return point * splat_pair(reinterpret_cast<const T*>(table) + 2 * (leg - 1));
        } else {
          return load_split<T>(source);
        }
      };
      const auto put = [&](int leg, Complex<T> value) TW_INLINE_LAMBDA {
        if constexpr (ToPairs) {
          if (__builtin_expect(scaled, false)) value = value * scale;
          store_pairs(target + leg * out_leg, value);
        } else {
          store_split(target + leg * out_leg, value);
        }
      };
      if constexpr (Radix == kAnyOddRadix) {
        odd_butterfly(radix, reinterpret_cast<const T*>(pass.roots), get, put);
      } else {
        butterfly<Radix, T>(get, put);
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
      Complex<T> points[Radix];
      butterfly<Radix, T>(
          [&](int j) TW_INLINE_LAMBDA { return load_pairs<T>(j == 0 ? in : legs + j * leg); },
          [&](int k, Complex<T> value) TW_INLINE_LAMBDA { points[k] = value; });
      std::byte* rows = head.rows + line * head.rows_line + column * kPointBytes;
      TW_UNROLL for (int first = 0; first < Radix; first += kWidth, rows += head.rows_panel) {
        store_square<T>(rows, [&](int k) TW_INLINE_LAMBDA {
          return points[first + k] * twiddle_at<T, false>(twiddles, nullptr, first + k);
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
    if constexpr (Radix == 8 || Radix == 16) {
      kernels.only_to_pairs = run_pass<T, Radix, false, false, true>;
      if constexpr (Radix % kLanes<T> == 0) kernels.head = run_head<T, Radix>;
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
