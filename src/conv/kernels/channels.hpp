// A vector of a pixel's channels, on its way from and to the caller's images.
#pragma once

#include "conv/kernels.hpp"
#include "simd/convert.hpp"

namespace tilewright::TW_ISA {

inline constexpr Index kChannelBytes = sizeof(float);

/// The lanes of a vector that hold channels. Without masks, all count as such.
class Channels {
 public:
  /// `remaining` counts from the vector's first channel to the end.
  TW_INLINE explicit Channels(Index remaining) : count_(lesser(remaining, kLanes<float>)) {}

  template <class T = float>
  TW_INLINE Vec<float> load(const std::byte* source) const {
    using Stored = Narrow<T, float>;
    return widen<float, T>(kMasksLanes ? load_first<Stored>(source, count_)
                                       : load_as<Stored>(source));
  }

  template <class T = float>
  TW_INLINE void store(std::byte* target, Vec<float> value) const {
    if constexpr (kMasksLanes) return store_first(target, narrow<T>(value), count_);
    TW_ISA::store(target, narrow<T>(value));
  }

 private:
  Index count_;
};

TW_INLINE Vec<float> clamped(Vec<float> value, const Clamp& clamp) {
  return min(splat(clamp.high), max(splat(clamp.low), value));
}

}  // namespace tilewright::TW_ISA
