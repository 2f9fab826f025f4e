// Loads that widen storage types to the type of a sum, and stores that narrow them again.
#pragma once

#include "simd/shuffle.hpp"

namespace tilewright::TW_ISA {

/// The arithmetic type that holds T's bits.
template <class T>
using Bits = std::conditional_t<std::is_class_v<T>, std::uint16_t,
                                std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>>;

/// Widens integer lanes until they fill a vector. GCC 12's generic form does it in two halves.
template <class Wide, class V>
TW_INLINE Vec<Wide> extend(V narrow) {
  using Narrow = LaneOf<V>;
  [[maybe_unused]] constexpr bool kFromU16 = std::is_same_v<Narrow, std::uint16_t>;
  [[maybe_unused]] constexpr bool kFromI8 = std::is_same_v<Narrow, std::int8_t>;
#if defined(__AVX512F__)
  if constexpr (kFromU16 && sizeof(Wide) == 4) {
    return as<Vec<Wide>>(_mm512_cvtepu16_epi32(as<__m256i>(narrow)));
  } else if constexpr (kFromI8 && sizeof(Wide) == 2) {
    return as<Vec<Wide>>(_mm512_cvtepi8_epi16(as<__m256i>(narrow)));
  } else if constexpr (kFromI8 && sizeof(Wide) == 4) {
    return as<Vec<Wide>>(_mm512_cvtepi8_epi32(as<__m128i>(narrow)));
  }
#elif defined(__AVX2__)
  if constexpr (kFromU16 && sizeof(Wide) == 4) {
    return as<Vec<Wide>>(_mm256_cvtepu16_epi32(as<__m128i>(narrow)));
  } else if constexpr (kFromI8 && sizeof(Wide) == 2) {
    return as<Vec<Wide>>(_mm256_cvtepi8_epi16(as<__m128i>(narrow)));
  } else if constexpr (kFromI8 && sizeof(Wide) == 4) {
    return as<Vec<Wide>>(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(as<long long>(narrow))));
  }
#endif
  return convert<Wide>(narrow);
}

/// The lower 16 bits of each lane, which must hold no more.
TW_INLINE Vec<std::uint16_t, kLanes<float>> lower_halves(Vec<std::uint32_t> wide) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  const auto both = as<__m256i>(wide);
  return as<Vec<std::uint16_t, 8>>(
      _mm_packus_epi32(_mm256_castsi256_si128(both), _mm256_extracti128_si256(both, 1)));
#else
  return convert<std::uint16_t>(wide);
#endif
}

TW_INLINE Vec<float> from_float16(Vec<std::uint16_t, kLanes<float>> halves) {
#if defined(__AVX512F__)
  return _mm512_cvtph_ps(as<__m256i>(halves));
#elif defined(__AVX2__)
  return _mm256_cvtph_ps(as<__m128i>(halves));
#elif defined(__aarch64__)
  return vcvt_f32_f16(as<float16x4_t>(halves));
#else
  using Word = Vec<std::int32_t>;
  const Word bits = extend<std::int32_t>(halves), magnitude = bits & 0x7fff;
  const Word normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 0x70000000 : 0x38000000);
  const Word subnormal = as<Word>(convert<float>(magnitude) * 0x1p-24f);
  const auto sign = as<Word>(as<Vec<std::uint32_t>>(bits & 0x8000) << 16);
  return as<Vec<float>>((magnitude < 0x400 ? subnormal : normal) | sign);
#endif
}

TW_INLINE Vec<std::uint16_t, kLanes<float>> to_float16(Vec<float> value) {
  using Halves [[maybe_unused]] = Vec<std::uint16_t, kLanes<float>>;
#if defined(__AVX512F__)
  return as<Halves>(_mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__AVX2__)
  return as<Halves>(_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__aarch64__)
  return as<Halves>(vcvt_f16_f32(value));
#else
  using Word = Vec<std::int32_t>;
  const Word magnitude = as<Word>(value) & 0x7fffffff;
  const auto wrapping = as<Vec<std::uint32_t>>(magnitude);
  const Word normal = as<Word>((wrapping - 0x38000000 + 0xfff + ((wrapping >> 13) & 1)) >> 13);
  // Adding one half leaves exactly the subnormal's bits at the bottom of the sum, rounded.
  const Word subnormal = as<Word>(as<Vec<float>>(magnitude) + 0.5f) - 0x3f000000;
  const Word special = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  const Word bits = magnitude >= 0x47800000 ? special : magnitude < 0x38800000 ? subnormal : normal;
  return convert<std::uint16_t>(bits | ((as<Word>(value) >> 16) & 0x8000));
#endif
}

TW_INLINE Vec<float> from_bfloat16(Vec<std::uint16_t, kLanes<float>> halves) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  // The broadcast is part of the load, which leaves one cheap shuffle.
  const __m256i order = _mm256_setr_epi16(-1, 0x100, -1, 0x302, -1, 0x504, -1, 0x706, -1, 0x908, -1,
                                          0xb0a, -1, 0xd0c, -1, 0xf0e);
  return as<Vec<float>>(
      _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(as<__m128i>(halves)), order));
#else
  return as<Vec<float>>(extend<std::uint32_t>(halves) << 16);
#endif
}

/// Rounds to nearest even and keeps subnormals, which x86's own instruction flushes.
TW_INLINE Vec<std::uint16_t, kLanes<float>> to_bfloat16(Vec<float> value) {
#if defined(__AVX512BF16__)
  constexpr int kSubnormal = 0x20;
  if (_mm512_fpclass_ps_mask(value, kSubnormal) == 0) [[likely]] {
    return as<Vec<std::uint16_t, 16>>(_mm512_cvtneps_pbh(value));
  }
#endif
  const auto bits = as<Vec<std::uint32_t>>(value);
  const auto rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  return lower_halves(is_nan(value) ? 0x7fc0 : rounded);
}

/// As many T as a vector has lanes of Sum.
template <class T, class Sum>
using Narrow = Vec<Bits<T>, kLanes<Sum>>;

template <class Sum, class T>
TW_INLINE Vec<Sum> widen(Narrow<T, Sum> bits) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    return from_bfloat16(bits);
  } else if constexpr (std::is_same_v<T, Float16>) {
    return from_float16(bits);
  } else if constexpr (sizeof(T) == 1) {
    return convert<Sum>(extend<IntLike<Sum>>(as<Narrow<std::int8_t, Sum>>(bits)));
  } else {
    return convert<Sum>(bits);
  }
}

template <class T, class V>
TW_INLINE Narrow<T, LaneOf<V>> narrow(V value) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    return to_bfloat16(value);
  } else if constexpr (std::is_same_v<T, Float16>) {
    return to_float16(value);
  } else {
    return convert<T>(value);
  }
}

struct EveryOtherLane {
  static constexpr int source(int lane) { return 2 * lane; }
};

/// Out of line, since it is long and slow either way.
template <class V>
[[gnu::noinline]] static V load_lanes_apart(const void* source, Index stride, Index count) {
  constexpr Index kCount = kLanesOf<V>;
  const auto* first = static_cast<const LaneOf<V>*>(source);
  if (kMasksLanes && stride == 2 && count > 0) {
    const Index span = 2 * count - 1;
    return shuffle<EveryOtherLane>(
        load_first<V>(first, lesser(span, kCount)),
        span > kCount ? load_first<V>(first + kCount, span - kCount) : V{});
  }
  V value{};
  for (Index lane = 0; lane < count; ++lane)
    value[lane] = load_as<LaneOf<V>>(first + lane * stride);
  return value;
}

/// Reads `count` lanes, at most all, that lie `stride` elements apart. The others are zero.
template <class V>
TW_INLINE V load_strided(const void* source, Index stride, Index count) {
  if (stride == 1) return count >= kLanesOf<V> ? load_as<V>(source) : load_first<V>(source, count);
  if (stride == 0 && count >= kLanesOf<V>) {
    return repeat_lane<V>(load_as<LaneOf<V>>(source),
                          std::make_integer_sequence<int, kLanesOf<V>>());
  }
  return load_lanes_apart<V>(source, stride, lesser(count, kLanesOf<V>));
}

template <class V>
TW_INLINE void store_strided(void* target, V value, Index stride, Index count) {
  if (stride == 1) {
    return count >= kLanesOf<V> ? store(target, value) : store_first(target, value, count);
  }
  for (Index lane = 0; lane < lesser(count, kLanesOf<V>); ++lane) {
    store<LaneOf<V>>(static_cast<LaneOf<V>*>(target) + lane * stride, value[lane]);
  }
}

template <class Sum, class T>
TW_INLINE Vec<Sum> load_widened(const T* source, Index stride = 1, Index count = kLanes<Sum>) {
  return widen<Sum, T>(load_strided<Narrow<T, Sum>>(source, stride, count));
}

template <class T, class V>
TW_INLINE void store_narrowed(T* target, V value, Index stride = 1, Index count = kLanesOf<V>) {
  store_strided(target, narrow<T>(value), stride, count);
}

}  // namespace tilewright::TW_ISA
