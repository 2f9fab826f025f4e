// The kernel's body, in both forms. It is plain C++14 apart from the pragmas.
#pragma once

#include "../common/shape.hpp"

// The stretch of K that the local buffers hold.
constexpr int kDepth = 256;
// Trip counts are those of a cube of this side. They affect reports only.
constexpr int kTypicalSide = 256;
constexpr int kRowTiles = (kTypicalSide + kRows - 1) / kRows;
constexpr int kColTiles = (kTypicalSide + kCols - 1) / kCols;
constexpr int kWaveSteps = kDepth + kRows + kCols - 2;

using LocalA = Operand[kRows][kDepth];
using LocalB = Operand[kDepth][kCols];
using LocalC = unsigned[kRows][kCols];  // Unsigned, because signed sums may not wrap in C++.

// Each operand drives a whole row or column of multipliers.
struct BroadcastGrid {
  static void accumulate(const LocalA& a, const LocalB& b, LocalC& sums, int depth) {
#pragma HLS INLINE
    for (int k = 0; k < depth; ++k) {
#pragma HLS LOOP_TRIPCOUNT min = 1 max = kDepth
#pragma HLS PIPELINE II = 1
      for (int i = 0; i < kRows; ++i) {
#pragma HLS UNROLL
        for (int j = 0; j < kCols; ++j) {
#pragma HLS UNROLL
          sums[i][j] += unsigned(a[i][k]) * unsigned(b[k][j]);
        }
      }
    }
  }
};

// Each operand enters at an edge, skewed, and moves one cell in a step.
struct SystolicGrid {
  static void accumulate(const LocalA& a, const LocalB& b, LocalC& sums, int depth) {
#pragma HLS INLINE
    Operand a_at[kRows][kCols] = {}, b_at[kRows][kCols] = {};
#pragma HLS ARRAY_PARTITION variable = a_at dim = 0 complete
#pragma HLS ARRAY_PARTITION variable = b_at dim = 0 complete
    for (int step = 0; step < depth + kRows + kCols - 2; ++step) {
#pragma HLS LOOP_TRIPCOUNT min = 1 max = kWaveSteps
#pragma HLS PIPELINE II = 1
      // From the far corner, so that each cell reads its neighbours' values of the step before.
      for (int i = kRows - 1; i >= 0; --i) {
#pragma HLS UNROLL
        for (int j = kCols - 1; j >= 0; --j) {
#pragma HLS UNROLL
          const int k = step - i - j;
          const bool live = k >= 0 && k < depth;
          a_at[i][j] = j > 0 ? a_at[i][j - 1] : live ? a[i][k] : 0;
          b_at[i][j] = i > 0 ? b_at[i - 1][j] : live ? b[k][j] : 0;
          sums[i][j] += unsigned(a_at[i][j]) * unsigned(b_at[i][j]);
        }
      }
    }
  }
};

// Fills the first `width` columns of `height` rows in one burst each, and the rest with zeros. The
// two loops are apart because a conditional read would not become a burst.
template <int Height, int Width>
void load_block(const int* source, long long stride, int height, int width, int padded_height,
                int padded_width, Operand (&local)[Height][Width]) {
#pragma HLS INLINE
  for (int i = 0; i < padded_height; ++i) {
#pragma HLS LOOP_TRIPCOUNT min = 1 max = Height
    const int present = i < height ? width : 0;
    for (int j = 0; j < present; ++j) {
#pragma HLS LOOP_TRIPCOUNT min = 0 max = Width
#pragma HLS PIPELINE II = 1
      local[i][j] = Operand(source[i * stride + j]);
    }
    for (int j = present; j < padded_width; ++j) {
#pragma HLS LOOP_TRIPCOUNT min = 0 max = Width avg = 0
#pragma HLS PIPELINE II = 1
      local[i][j] = 0;
    }
  }
}

inline int at_most(long long value, int limit) { return value < limit ? int(value) : limit; }

template <class Grid>
void tiled_product(const int* a, const int* b, int* c, int m, int k, int n) {
  LocalA local_a;
  LocalB local_b;
  LocalC sums;
#pragma HLS ARRAY_PARTITION variable = local_a dim = 1 complete
#pragma HLS ARRAY_PARTITION variable = local_b dim = 2 complete
#pragma HLS ARRAY_PARTITION variable = sums dim = 0 complete
  for (long long top = 0; top < m; top += kRows) {
#pragma HLS LOOP_TRIPCOUNT min = 1 max = kRowTiles
    for (long long left = 0; left < n; left += kCols) {
#pragma HLS LOOP_TRIPCOUNT min = 1 max = kColTiles
      const int height = at_most(m - top, kRows), width = at_most(n - left, kCols);
      for (int i = 0; i < kRows; ++i) {
#pragma HLS UNROLL
        for (int j = 0; j < kCols; ++j) {
#pragma HLS UNROLL
          sums[i][j] = 0;
        }
      }
      for (long long front = 0; front < k; front += kDepth) {
#pragma HLS LOOP_TRIPCOUNT min = 1 max = 1
        const int depth = at_most(k - front, kDepth);
        load_block(a + top * k + front, k, height, depth, kRows, depth, local_a);
        load_block(b + front * n + left, n, depth, width, depth, kCols, local_b);
        Grid::accumulate(local_a, local_b, sums, depth);
      }
      for (int i = 0; i < height; ++i) {
#pragma HLS LOOP_TRIPCOUNT min = 1 max = kRows
        for (int j = 0; j < width; ++j) {
#pragma HLS LOOP_TRIPCOUNT min = 1 max = kCols
#pragma HLS PIPELINE II = 1
          c[(top + i) * n + left + j] = int(sums[i][j]);
        }
      }
    }
  }
}
