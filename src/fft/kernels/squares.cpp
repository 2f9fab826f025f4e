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

/// The elements of one or two lines, in rows. An inverse butterfly is a forward one that reads or
/// writes its legs backwards, so the rows from 1 up may be reversed.
struct Grid {
  std::byte* data;
  Index wrap, sign;
  Index second;  ///< From a point's first vector of pairs to its second.

  TW_INLINE std::byte* at(Index row_offset, Index column_offset) const {
    return data + (row_offset == 0 ? 0 : wrap + sign * row_offset) + column_offset;
  }
};

template <class T, int P, int Q, int Side>
void run_square(const Square& given) {
  const Square job = given;
  constexpr Index kPair = 2 * sizeof(T), kLines = kLanes<T> / Side;
  for (Index line = 0; line < job.count; line += kLines) {
    const Index sign = recomputed(job.inverse ? -1 : 1), wrap = job.inverse ? P * Q * kPair : 0;
    const auto grid_of = [&](const fourier::Lines& lines) TW_INLINE_LAMBDA {
      const Index next_line = line + 1 < job.count ? lines.pitch : 0;
      return Grid{lines.from(line).data, wrap, sign, kLines == 1 ? kVectorBytes : next_line};
    };
    const Grid in = grid_of(job.in), out = grid_of(job.out);
    // Hoisted out of the loop, the twiddles would only be spilled.
    const std::byte* twiddles = job.twiddles + recomputed(0);

    Complex<T> rows[Q / Side][P];
    TW_UNROLL for (int column = 0; column < P; column += Side, twiddles += Q * kPointBytes) {
      if (job.ahead != 0) {
        TW_UNROLL for (Index offset = 0; offset < Side * Q * kPair; offset += kCacheLineBytes) {
          const Index ahead = job.ahead + column * Q * kPair + offset;
          prefetch(in.data, ahead);
          if constexpr (kLines == 2) prefetch(in.data, ahead + in.second);
        }
      }
      Complex<T> squares[Q / Side][Side];
      const auto get = [&](int j) TW_INLINE_LAMBDA {
        return load_pairs<T>(in.at(j * P * kPair, column * kPair), in.second);
      };
      untwiddled_butterfly<Q, T>(get, [&](int k, Complex<T> value) TW_INLINE_LAMBDA {
        const Complex<T> twiddle = load_split<T>(twiddles + k * kPointBytes);
        squares[k / Side][k % Side] = k == 0 ? value * twiddle.re : value * twiddle;
      });
      TW_UNROLL for (int square = 0; square < Q / Side; ++square) {
        transpose_points<T>(squares[square]);
        TW_UNROLL for (int j = 0; j < Side; ++j) rows[square][column + j] = squares[square][j];
      }
    }
    TW_UNROLL for (int square = 0; square < Q / Side; ++square) {
      const auto put = [&](int k, Complex<T> value) TW_INLINE_LAMBDA {
        store_pairs(out.at(k * Q * kPair, square * Side * kPair), value, out.second);
      };
      untwiddled_butterfly<P, T>([&](int j) TW_INLINE_LAMBDA { return rows[square][j]; }, put);
    }
  }
}

// Empirical: beyond these sizes so much spills that loops of passes do as well, with less code.
constexpr int kMostBits = 9, kMostPoints = kVectorBytes == 16 ? 16 : 2 * kVectorRegisters;

template <class T, int Bits = kMostBits>
SquareKernel square_kernel(int bits) {
  constexpr int kQ = 1 << Bits / 2, kP = (1 << Bits) / kQ, kSide = lesser(kQ, kLanes<T>);
  if constexpr (2 * kSide >= kLanes<T> && kP * kQ / kSide <= kMostPoints) {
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
