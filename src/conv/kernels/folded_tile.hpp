// A tile with one vector of filters or less would load a word of A for each multiply-add, and leave
// most lanes idle. This one multiplies several steps at once, in neighbouring lanes, and adds those
// up at the end.
#pragma once

#include "simd/shuffle.hpp"
#include "tile/kernels/register_tile.hpp"

namespace tilewright::TW_ISA {

/// For at most `Cols` columns.
template <class Mac, int Height, int Cols>
class FoldedTile {
  using Words = typename Mac::Words;
  static constexpr int kSide = kLanesOf<Words>;

 public:
  /// The steps that one call multiplies.
  static constexpr int kSteps = Cols < kSide ? 4 : 2;

  /// `b` is a vector for each step.
  template <class Cursor>
  TW_INLINE void multiply_add(const Cursor& a, Index a_offset, const std::byte* b) {
    Words words[kSteps];
    TW_UNROLL for (int i = 0; i < kSteps; ++i) words[i] = load_as<Words>(b + i * kVectorBytes);
    if constexpr (kSteps == 2) {
      interleave<4, 1>(words[0], words[1]);
    } else {
      const Words first = shuffle<Zip<1, 0>>(words[0], words[1]);
      const Words second = shuffle<Zip<1, 0>>(words[2], words[3]);
      words[0] = shuffle<Zip<2, 0>>(first, second);
      words[1] = shuffle<Zip<2, kSide / 2>>(first, second);
    }
    TW_UNROLL for (int r = 0; r < Height; ++r) {
      const Words repeated = load_repeated<kSteps>(a.row(r) + a_offset);
      TW_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums_[r][v] = Mac::multiply_add(sums_[r][v], repeated, words[v]);
      }
    }
  }

  /// A lane for each column. Those past `Cols` are arbitrary.
  TW_INLINE Words total(int row) const {
    const Words lower = sums_[row][0], upper = sums_[row][kVectors - 1];
    if constexpr (kSteps == 2) {
      return shuffle<UnzipFours<0>>(lower, upper) + shuffle<UnzipFours<1>>(lower, upper);
    } else {
      const Words pairs = shuffle<Unzip<0>>(lower, upper) + shuffle<Unzip<1>>(lower, upper);
      return shuffle<Unzip<0>>(pairs, pairs) + shuffle<Unzip<1>>(pairs, pairs);
    }
  }

 private:
  static constexpr int kVectors = Cols * kSteps / kSide;

  /// `Run` lanes from each vector in turn, from lane `First` on.
  template <int Run, int First>
  struct Zip {
    static constexpr int source(int lane) {
      return lane / Run % 2 * kSide + First + lane / (2 * Run) * Run + lane % Run;
    }
  };
  template <int Parity>
  struct Unzip {
    static constexpr int source(int lane) { return 2 * lane + Parity; }
  };
  /// The same within every four lanes.
  template <int Parity>
  struct UnzipFours {
    static constexpr int source(int lane) {
      return lane % 4 / 2 * kSide + lane / 4 * 4 + lane % 2 * 2 + Parity;
    }
  };

  Words sums_[Height][kVectors] = {};
};

}  // namespace tilewright::TW_ISA
