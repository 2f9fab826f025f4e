// Walking over blocks of scores.
#pragma once

#include "attention/kernels.hpp"
#include "simd/vec.hpp"

namespace tilewright::TW_ISA {

template <class T>
TW_INLINE T* vector_at(Rows rows, Index line, Index v) {
  return rows.row<T>(line) + v * kLanes<T>;
}

template <class T>
TW_INLINE Vec<T> load_at(Rows rows, Index line, Index v) {
  return load(vector_at<T>(rows, line, v));
}

/// Replaces each vector by `change(vector, line, v)`.
template <class T, class Change>
TW_INLINE void update_block(const Block block, const Change& change) {
  for (Index line = 0; line < block.lines; ++line) {
    for (Index v = 0; v < block.vectors; ++v) {
      store(vector_at<T>(block, line, v), change(load_at<T>(block, line, v), line, v));
    }
  }
}

}  // namespace tilewright::TW_ISA
