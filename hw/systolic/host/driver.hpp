// Cuts a product of any size into the beats of systolic_array's streams, and gathers the results.
// It knows no transport, so it serves a simulation and a DMA engine alike.
#pragma once

#include <cstdint>

template <class Lane, int Rows, int Cols>
class Driver {
 public:
  struct Beat {
    Lane lanes[Rows + Cols];
    bool last;
  };

  // c = a·b on packed row-major data: a is m×k and b is k×n, with k of at least 1.
  Driver(const int* a, const int* b, int* c, std::int64_t m, std::int64_t n, std::int64_t k)
      : a_(a), b_(b), c_(c), m_(m), n_(n), k_(k), across_((n + Cols - 1) / Cols) {}

  std::int64_t input_beats() const { return tiles() * k_; }
  std::int64_t output_beats() const { return tiles() * Rows; }

  // Lanes past the edge of a matrix are zero.
  Beat input(std::int64_t index) const {
    const std::int64_t tile = index / k_, p = index % k_, i = top(tile), j = left(tile);
    Beat beat{{}, p == k_ - 1};
    for (int r = 0; r < Rows && i + r < m_; ++r) beat.lanes[r] = Lane(a_[(i + r) * k_ + p]);
    for (int c = 0; c < Cols && j + c < n_; ++c) beat.lanes[Rows + c] = Lane(b_[p * n_ + j + c]);
    return beat;
  }

  void store_output(std::int64_t index, const std::int32_t* sums) {
    const std::int64_t tile = index / Rows, i = top(tile) + index % Rows, j = left(tile);
    for (int c = 0; i < m_ && c < Cols && j + c < n_; ++c) c_[i * n_ + j + c] = sums[c];
  }

 private:
  std::int64_t tiles() const { return (m_ + Rows - 1) / Rows * across_; }
  std::int64_t top(std::int64_t tile) const { return tile / across_ * Rows; }
  std::int64_t left(std::int64_t tile) const { return tile % across_ * Cols; }

  const int *a_, *b_;
  int* c_;
  std::int64_t m_, n_, k_, across_;
};
