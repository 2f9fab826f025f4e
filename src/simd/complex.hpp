// Vectors of complex numbers, and moving them between pairs in memory and lanes in registers.
#pragma once

#include "simd/shuffle.hpp"

namespace tilewright::TW_ISA {

/// One complex number in each lane. With the parts apart, arithmetic needs no shuffles.
template <class T>
struct Complex {
  Vec<T> re, im;

  TW_INLINE friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  TW_INLINE friend Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  TW_INLINE friend Complex operator*(Complex a, Vec<T> b) { return {a.re * b, a.im * b}; }
  TW_INLINE friend Complex operator*(Complex a, Complex b) {
    return {fma(a.re, b.re, -(a.im * b.im)), fma(a.re, b.im, a.im * b.re)};
  }
};

template <class T>
TW_INLINE Complex<T> conjugate(Complex<T> a) {
  return {a.re, -a.im};
}

template <class T>
TW_INLINE Complex<T> times_minus_i(Complex<T> a) {
  return {a.im, -a.re};
}

/// a·b + c for a real b.
template <class T>
TW_INLINE Complex<T> multiply_add(Complex<T> a, Vec<T> b, Complex<T> c) {
  return {fma(a.re, b, c.re), fma(a.im, b, c.im)};
}

/// a·b + c.
template <class T>
TW_INLINE Complex<T> multiply_add(Complex<T> a, Complex<T> b, Complex<T> c) {
  return {fma(a.re, b.re, fma(-a.im, b.im, c.re)), fma(a.re, b.im, fma(a.im, b.re, c.im))};
}

template <class T>
TW_INLINE Complex<T> splat_pair(const T* pair) {
  return {splat(pair[0]), splat(pair[1])};
}

template <class T>
TW_INLINE Complex<T> load_split(const std::byte* source) {
  return {load_as<Vec<T>>(source), load_as<Vec<T>>(source + kVectorBytes)};
}

/// For a point whose parts are each used twice, which the compiler would rather load twice.
template <class T>
TW_INLINE Complex<T> load_split_once(const std::byte* source, Index second = kVectorBytes) {
  Vec<T> re = load_as<Vec<T>>(source), im = load_as<Vec<T>>(source + second);
  keep_in_register(re);
  keep_in_register(im);
  return {re, im};
}

template <class T>
TW_INLINE void store_split(std::byte* target, Complex<T> value) {
  store(target, value.re);
  store(target + kVectorBytes, value.im);
}

template <class T>
inline constexpr int kLanesIn128Bits = 16 / sizeof(T);

/// Which of the consecutive pairs `split_pairs` puts in a lane. This order keeps every shuffle
/// within 128 bits, where it is cheapest.
template <class T>
TW_INLINE constexpr int pair_in_lane(int lane) {
  constexpr int kSpan = kLanesIn128Bits<T>, kHalf = kSpan / 2;
  return lane % kSpan / kHalf * (kLanes<T> / 2) + lane / kSpan * kHalf + lane % kHalf;
}

template <class T, int Part>
struct PartOfPairs {
  static constexpr int source(int lane) { return 2 * pair_in_lane<T>(lane) + Part; }
};

template <class T>
TW_INLINE Complex<T> split_pairs(Vec<T> low, Vec<T> high) {
  return {shuffle<PartOfPairs<T, 0>>(low, high), shuffle<PartOfPairs<T, 1>>(low, high)};
}

/// The second vector of pairs lies `second` bytes after the first.
template <class T>
TW_INLINE Complex<T> load_pairs(const std::byte* source, Index second = kVectorBytes) {
  const Complex<T> halves = load_split_once<T>(source, second);
  return split_pairs<T>(halves.re, halves.im);
}

template <class T>
TW_INLINE void store_pairs(std::byte* target, Complex<T> value, Index second = kVectorBytes) {
  interleave<kLanesIn128Bits<T>, 1>(value.re, value.im);
  store(target, value.re);
  store(target + second, value.im);
}

template <class T>
struct IntoPairOrder {
  static constexpr int source(int lane) { return pair_in_lane<T>(lane); }
};

template <class T>
struct OutOfPairOrder {
  static constexpr int source(int position) {
    int lane = 0;
    while (pair_in_lane<T>(lane) != position) ++lane;
    return lane;
  }
};

template <class V>
TW_INLINE V load_halves(const std::byte* low, const std::byte* high) {
#if defined(__AVX512F__)
  return as<V>(
      _mm512_insertf32x8(_mm512_castps256_ps512(load_as<__m256>(low)), load_as<__m256>(high), 1));
#elif defined(__AVX2__)
  return as<V>(
      _mm256_insertf128_ps(_mm256_castps128_ps256(load_as<__m128>(low)), load_as<__m128>(high), 1));
#else
  return as<V>(Vec<std::uint64_t>{load_as<std::uint64_t>(low), load_as<std::uint64_t>(high)});
#endif
}

template <int Half, class V>
TW_INLINE void store_half(std::byte* target, V value) {
#if defined(__AVX512F__)
  store(target, Half == 0 ? _mm512_castps512_ps256(as<__m512>(value))
                          : _mm512_extractf32x8_ps(as<__m512>(value), 1));
#elif defined(__AVX2__)
  store(target, Half == 0 ? _mm256_castps256_ps128(as<__m256>(value))
                          : _mm256_extractf128_ps(as<__m256>(value), 1));
#else
  store(target, as<Vec<std::uint64_t>>(value)[Half]);
#endif
}

/// How many vectors are transposed at a time. Wide ones go as two squares side by side, so that
/// the loads and stores of their halves replace the dearest shuffles.
template <class T>
inline constexpr int kTransposed = kVectorBytes == 16 ? kLanes<T> : kLanes<T> / 2;

/// Lane l of `vectors[i]` becomes scalar i at `address_of(l)`.
template <class V, int N, class Address>
TW_INLINE void load_transposed(V (&vectors)[N], Address address_of) {
  TW_UNROLL for (int row = 0; row < N; ++row) {
    if constexpr (N == kLanesOf<V>) {
      vectors[row] = load_as<V>(address_of(row));
    } else {
      vectors[row] = load_halves<V>(address_of(row), address_of(row + N));
    }
  }
  transpose(vectors);
}

/// The reverse of `load_transposed`. It overwrites `vectors`.
template <class V, int N, class Address>
TW_INLINE void store_transposed(V (&vectors)[N], Address address_of) {
  transpose(vectors);
  TW_UNROLL for (int row = 0; row < N; ++row) {
    if constexpr (N == kLanesOf<V>) {
      store(address_of(row), vectors[row]);
    } else {
      store_half<0>(address_of(row), vectors[row]);
      store_half<1>(address_of(row + N), vectors[row]);
    }
  }
}

/// Writes an aligned vector to memory without reading its cache line or keeping it, which pays only
/// if the rest of the line follows. Other threads see it after `finish_streaming`.
template <class V>
TW_INLINE void store_streamed(std::byte* target, V value) {
#if defined(__AVX512F__)
  _mm512_stream_ps(reinterpret_cast<float*>(target), as<__m512>(value));
#elif defined(__AVX2__)
  _mm256_stream_ps(reinterpret_cast<float*>(target), as<__m256>(value));
#else
  store(target, value);
#endif
}

TW_INLINE void finish_streaming() {
#if defined(__AVX2__)
  _mm_sfence();
#endif
}

template <int Mask>
struct FlipLanes {
  static constexpr int source(int lane) { return lane ^ Mask; }
};

template <class V>
TW_INLINE V swap_parts(V pairs) {
  return shuffle<FlipLanes<1>>(pairs, pairs);
}

/// Reads pairs in reverse order. AVX2's shuffles across halves are slow on some CPUs.
template <class V>
TW_INLINE V load_pairs_reversed(const std::byte* source) {
  if constexpr (kVectorBytes == 32 && sizeof(V) == 32) {
    const V value = load_halves<V>(source + 16, source);
    return shuffle<FlipLanes<kLanesOf<V> / 2 - 2>>(value, value);
  } else {
    const V value = load_as<V>(source);
    return shuffle<FlipLanes<kLanesOf<V> - 2>>(value, value);
  }
}

template <class V>
TW_INLINE void store_pairs_reversed(std::byte* target, V value) {
  if constexpr (kVectorBytes == 32 && sizeof(V) == 32) {
    value = shuffle<FlipLanes<kLanesOf<V> / 2 - 2>>(value, value);
    store_half<1>(target, value);
    store_half<0>(target + 16, value);
  } else {
    store(target, shuffle<FlipLanes<kLanesOf<V> - 2>>(value, value));
  }
}

}  // namespace tilewright::TW_ISA
