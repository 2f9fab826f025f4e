// Vectors of 64-bit words: 52-bit products, and moving words in pairs.
#pragma once

#include "simd/shuffle.hpp"

namespace tilewright::TW_ISA {

#if defined(__AVX512IFMA__)
inline constexpr bool kHasIfma = true;
#else
inline constexpr bool kHasIfma = false;
#endif

/// Whether `fma` rounds only once.
#if defined(__AVX2__) || defined(__aarch64__)
inline constexpr bool kHasFma = true;
#else
inline constexpr bool kHasFma = false;
#endif

template <int N>
using WordVec = Vec<std::uint64_t, N>;

/// `sum` plus the low or the high half of the 104-bit product of the low 52 bits of `a` and `b`.
TW_INLINE WordVec<1> add_low52(WordVec<1> sum, WordVec<1> a, WordVec<1> b) {
  return sum + (a * b << 12 >> 12);
}
TW_INLINE WordVec<1> add_high52(WordVec<1> sum, WordVec<1> a, WordVec<1> b) {
  const auto product = static_cast<__uint128_t>(a[0] << 12) * (b[0] << 12 >> 12);
  return sum + static_cast<std::uint64_t>(product >> 64);
}

#if defined(__AVX512IFMA__)
TW_INLINE WordVec<8> add_low52(WordVec<8> sum, WordVec<8> a, WordVec<8> b) {
  return as<WordVec<8>>(_mm512_madd52lo_epu64(as<__m512i>(sum), as<__m512i>(a), as<__m512i>(b)));
}
TW_INLINE WordVec<8> add_high52(WordVec<8> sum, WordVec<8> a, WordVec<8> b) {
  return as<WordVec<8>>(_mm512_madd52hi_epu64(as<__m512i>(sum), as<__m512i>(a), as<__m512i>(b)));
}
#endif

/// The 16 bytes at `address(First)`, `address(First + 2)` and so on, joined.
template <int N, int First, class Address>
TW_INLINE WordVec<N> join_pairs(const Address& address) {
  if constexpr (N == 2) {
    return load_as<WordVec<2>>(address(First));
  } else {
    const auto lower = join_pairs<N / 2, First>(address);
    const auto upper = join_pairs<N / 2, First + N / 2>(address);
#if defined(__AVX2__)
    // Only this form makes GCC insert straight from memory, which needs no shuffle unit.
    if constexpr (N == 4) return as<WordVec<4>>(_mm256_set_m128i(__m128i(upper), __m128i(lower)));
#endif
    return shuffle_lanes<LanesFrom<0>>(lower, upper, std::make_integer_sequence<int, N>());
  }
}

/// Lane i of `first` and of `second` become the two words at `address(i)`.
template <class V, class Address>
TW_INLINE void load_pairs(V& first, V& second, const Address& address) {
  if constexpr (kLanesOf<V> == 1) {
    first = load_as<V>(address(0));
    second = load_as<V>(reinterpret_cast<const char*>(address(0)) + sizeof(V));
  } else {
    first = as<V>(join_pairs<kLanesOf<V>, 0>(address));
    second = as<V>(join_pairs<kLanesOf<V>, 1>(address));
    interleave<2, 1>(first, second);
  }
}

/// The reverse. The pairs are written in order, so they may overlap.
template <int Lane = 0, class V, class Address>
TW_INLINE void store_pairs(V first, V second, const Address& address) {
  if constexpr (kLanesOf<V> == 1) {
    store(address(0), first);
    store(reinterpret_cast<char*>(address(0)) + sizeof(V), second);
  } else if constexpr (Lane < kLanesOf<V>) {
    if constexpr (Lane == 0) interleave<2, 1>(first, second);
    store(address(Lane), slice<Lane, 2>(first));
    store(address(Lane + 1), slice<Lane, 2>(second));
    store_pairs<Lane + 2>(first, second, address);
  }
}

#if defined(__AVX512BW__)
/// Reads a field of up to 49 bits into each lane, from anywhere in `kSpanBytes` bytes. What lies
/// above a field in its lane is arbitrary.
class FieldReader {
 public:
  static constexpr int kSpanBytes = 104;

  /// Lane i's field starts at bit `first` + i·`step`.
  TW_INLINE FieldReader(int first, int step) {
    const WordVec<8> bits = WordVec<8>{0, 1, 2, 3, 4, 5, 6, 7} * step + first;
    const auto places = as<Vec<std::uint16_t>>((bits >> 4) * 0x1000100010001 + 0x3000200010000);
    places_ = as<__m512i>(places < 32 ? places : places + (128 - kSpanBytes) / 2);
    shifts_ = bits & 15;
  }
  TW_INLINE WordVec<8> read(const char* source) const {
    const auto lower = load_as<__m512i>(source), upper = load_as<__m512i>(source + kSpanBytes - 64);
    return as<WordVec<8>>(_mm512_permutex2var_epi16(lower, places_, upper)) >> shifts_;
  }

 private:
  __m512i places_;
  WordVec<8> shifts_;
};
#endif

/// Moves the lanes of `value` up by one. The last lane of `before` becomes the first.
template <class V>
TW_INLINE V shift_in(V before, V value) {
  if constexpr (kLanesOf<V> == 1) {
    return before;
  } else {
    return shuffle<LanesFrom<kLanesOf<V> - 1>>(before, value);
  }
}

template <int N>
TW_INLINE bool any_bit(WordVec<N> value) {
  if constexpr (N == 1) {
    return value[0] != 0;
  } else {
    return any(value != 0);
  }
}

}  // namespace tilewright::TW_ISA
