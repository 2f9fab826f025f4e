// Four-step transforms of lines so short that both stages are one butterfly.
#include "fft/kernels/butterfly.hpp"
#include "fft/kernels/turn.hpp"

namespace tilewright::TW_ISA {
namespace {

using fourier::Square;
using fourier::SquareKernel;

/// Exchanges the index of `Side` points with that of the pairs in their lanes, a bit at a time.
template <class T, int Side, int Bit = 1>
TW_INLINE void transpose_points(Complex<T> (&points)[Side]) {
  if constexpr (Bit < Side) {
    constexpr int kLaneBit = OutOfPairOrder<T>::source(Bit);
    TW_UNROLL for (int row = 0; row < Side; ++row) {
      if ((row & Bit) != 0) continue;
      interleave<2 * kLaneBit, kLaneBit>(points[row].re, points[row + Bit].re);
      interleave<2 * kLaneBit, kLaneBit>(points[row].im, points[row + Bit].im);
    }
    transpose_points<T, Side, 2 * Bit>(points);
  }
}

template <class T, int P, int Q, int Side>
void run_square(const Square& given) {
  const Square job = given;
  constexpr Index kPair = 2 * sizeof(T), kLines = kLanes<T> / Side;
  for (Index line = 0; line < job.count; line += kLines) {
    // A point is two vectors of pairs, which are neighbours or come from two lines.
    const bool both = line + 1 < job.count;
    const Index in_half = kLines == 1 ? kVectorBytes : both ? job.in.pitch : 0;
    const Index out_half = kLines == 1 ? kVectorBytes : both ? job.out.pitch : 0;
    const std::byte* in = job.in.from(line).data;
    // An inverse butterfly is a forward one that reads or writes its legs backwards.
    const Index sign = recomputed(job.inverse ? -1 : 1), wrap = job.inverse ? P * Q * kPair : 0;
    std::byte* out = job.out.from(line).data;
    const std::byte* twiddles = job.twiddles;
    asm volatile("" : "+r"(twiddles));  // Hoisted out of the loop, they would only be spilled.

    Complex<T> rows[Q / Side][P];
    TW_UNROLL for (int column = 0; column < P; column += Side) {
      if (job.ahead != 0) {
        TW_UNROLL for (Index offset = 0; offset < Side * Q * kPair; offset += kCacheLineBytes) {
          const Index ahead = job.ahead + column * Q * kPair + offset;
          prefetch(in, ahead);
          if constexpr (kLines == 2) prefetch(in, ahead + in_half);
        }
      }
      Complex<T> squares[Q / Side][Side];
      untwiddled_butterfly<Q, T>(
          [&](int j) TW_INLINE_LAMBDA {
            const std::byte* source =
                in + (j == 0 ? 0 : wrap + sign * j * P * kPair) + column * kPair;
            Vec<T> low = load_as<Vec<T>>(source), high = load_as<Vec<T>>(source + in_half);
            keep_in_register(low);
            keep_in_register(high);
            return split_pairs<T>(low, high);
          },
          [&](int k, Complex<T> value) TW_INLINE_LAMBDA {
            const Complex<T> twiddle =
                load_split<T>(twiddles + (column / Side * Q + k) * kPointBytes);
            squares[k / Side][k % Side] = k == 0 ? value * twiddle.re : value * twiddle;
          });
      TW_UNROLL for (int square = 0; square < Q / Side; ++square) {
        transpose_points<T>(squares[square]);
        TW_UNROLL for (int j = 0; j < Side; ++j) rows[square][column + j] = squares[square][j];
      }
    }
    TW_UNROLL for (int square = 0; square < Q / Side; ++square) {
      untwiddled_butterfly<P, T>([&](int j) TW_INLINE_LAMBDA { return rows[square][j]; },
                                 [&](int k, Complex<T> value) TW_INLINE_LAMBDA {
                                   std::byte* target = out +
                                                       (k == 0 ? 0 : wrap + sign * k * Q * kPair) +
                                                       square * Side * kPair;
                                   interleave<kLanesIn128Bits<T>, 1>(value.re, value.im);
                                   store(target, value.re);
                                   store(target + out_half, value.im);
                                 });
    }
  }
}

template <class T, int Bits = fourier::kMaxSquareBits>
SquareKernel square_kernel(int bits) {
  constexpr int kQ = 1 << Bits / 2, kP = (1 << Bits) / kQ, kSide = lesser(kQ, kLanes<T>);
  // Where the points outnumber the registers more than twice, passes over memory do as well.
  if constexpr (2 * kSide >= kLanes<T> && kP * kQ / kSide <= kVectorRegisters) {
    if (bits == Bits) return {run_square<T, kP, kQ, kSide>, kP, kQ, kSide};
  }
  if constexpr (Bits > 4) return square_kernel<T, Bits - 1>(bits);
  return {};
}

}  // namespace

SquareKernel fft_square_kernel(bool single, int bits) {
  return single ? square_kernel<float>(bits) : square_kernel<double>(bits);
}

}  // namespace tilewright::TW_ISA
