// Vectors on the compiler's extensions: operators, comparisons and `?:` work lane by lane.
// Only kernel files include this, and everything lives in their instruction set's namespace.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#if defined(__AVX2__)
// GCC 12's own AVX-512 header trips these warnings with its "undefined" placeholder vectors.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "base/arithmetic.hpp"

/// Unrolls a loop of constant length, so that arrays of vectors stay in registers.
#define TW_UNROLL _Pragma("GCC unroll 64")
#define TW_INLINE_LAMBDA __attribute__((always_inline))

namespace tilewright::TW_ISA {

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64, kVectorRegisters = 32;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32, kVectorRegisters = 16;
#elif defined(__aarch64__)
inline constexpr int kVectorBytes = 16, kVectorRegisters = 32;
#else
inline constexpr int kVectorBytes = 16, kVectorRegisters = 16;
#endif

/// Whether `load_first` and `store_first` are single instructions.
inline constexpr bool kMasksLanes = kVectorBytes == 64;

template <class T>
inline constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int N>
struct VectorType {
  typedef T Type __attribute__((vector_size(N * sizeof(T))));
};
template <class T, int N = kLanes<T>>
using Vec = typename VectorType<T, N>::Type;

template <class V>
using LaneOf = std::remove_cvref_t<decltype(std::declval<V>()[0])>;
template <class V>
inline constexpr int kLanesOf = sizeof(V) / sizeof(LaneOf<V>);

/// The signed integer as wide as T. Comparisons give vectors of it, with all bits set for true.
template <class T>
using IntLike = std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t>;

template <class To, class From>
TW_INLINE To as(From value) {
  return __builtin_bit_cast(To, value);
}

/// Converts each lane's value to T.
template <class T, class V>
TW_INLINE Vec<T, kLanesOf<V>> convert(V value) {
  return __builtin_convertvector(value, Vec<T, kLanesOf<V>>);
}

/// Reads any trivial type from any address.
template <class V>
TW_INLINE V load_as(const void* source) {
  V value;
  __builtin_memcpy(&value, source, sizeof value);
  return value;
}

template <class T>
TW_INLINE Vec<T> load(const T* source) {
  return load_as<Vec<T>>(source);
}

template <class V>
TW_INLINE void store(void* target, V value) {
  __builtin_memcpy(target, &value, sizeof value);
}

template <class V, int... I>
TW_INLINE V repeat_lane(LaneOf<V> value, std::integer_sequence<int, I...>) {
  return V{(static_cast<void>(I), value)...};
}

template <class T>
TW_INLINE Vec<T> splat(T value) {
  return repeat_lane<Vec<T>>(value, std::make_integer_sequence<int, kLanes<T>>());
}

template <class V, int... I>
TW_INLINE V lane_numbers(std::integer_sequence<int, I...>) {
  return V{static_cast<LaneOf<V>>(I)...};
}

/// 0, 1, 2, ...
template <class T, int N = kLanes<T>>
TW_INLINE Vec<T, N> iota() {
  return lane_numbers<Vec<T, N>>(std::make_integer_sequence<int, N>());
}

/// Copies fewer than 2·Piece bytes without a library call.
template <int Piece>
TW_INLINE void copy_short(char* target, const char* source, Index bytes) {
  if (bytes >= Piece) {
    __builtin_memcpy(target, source, Piece);
    __builtin_memcpy(target + bytes - Piece, source + bytes - Piece, Piece);
  } else if constexpr (Piece > 1) {
    copy_short<Piece / 2>(target, source, bytes);
  }
}

/// Reads the first `count` lanes, at most all, and no byte past them. The others are zero.
template <class V>
TW_INLINE V load_first(const void* source, Index count) {
  const Index bytes = count * sizeof(LaneOf<V>);
#if defined(__AVX512F__)
  const std::uint64_t mask = _bzhi_u64(~0ULL, bytes);
  if constexpr (sizeof(V) == 64) return as<V>(_mm512_maskz_loadu_epi8(mask, source));
  if constexpr (sizeof(V) == 32) return as<V>(_mm256_maskz_loadu_epi8(mask, source));
  if constexpr (sizeof(V) == 16) return as<V>(_mm_maskz_loadu_epi8(mask, source));
#elif defined(__AVX2__)
  if constexpr (sizeof(V) == 32 && sizeof(LaneOf<V>) >= 4) {
    const auto mask = iota<std::int32_t>() < static_cast<std::int32_t>(bytes / 4);
    return as<V>(_mm256_maskload_ps(static_cast<const float*>(source), as<__m256i>(mask)));
  }
#endif
  V value{};
  copy_short<sizeof(V)>(reinterpret_cast<char*>(&value), static_cast<const char*>(source), bytes);
  return value;
}

/// Writes the first `count` lanes, at most all.
template <class V>
TW_INLINE void store_first(void* target, V value, Index count) {
  const Index bytes = count * sizeof(LaneOf<V>);
#if defined(__AVX512F__)
  const std::uint64_t mask = _bzhi_u64(~0ULL, bytes);
  if constexpr (sizeof(V) == 64) return _mm512_mask_storeu_epi8(target, mask, as<__m512i>(value));
  if constexpr (sizeof(V) == 32) return _mm256_mask_storeu_epi8(target, mask, as<__m256i>(value));
  if constexpr (sizeof(V) == 16) return _mm_mask_storeu_epi8(target, mask, as<__m128i>(value));
#endif
  // AVX2's masked store is microcoded on AMD.
  copy_short<sizeof(V)>(static_cast<char*>(target), reinterpret_cast<const char*>(&value), bytes);
}

/// a·b + c, rounded once where the CPU can. Negated arguments fold into the instruction.
template <class V>
TW_INLINE V fma(V a, V b, V c) {
  [[maybe_unused]] constexpr bool kSingle = std::is_same_v<LaneOf<V>, float>;
  [[maybe_unused]] constexpr bool kDouble = std::is_same_v<LaneOf<V>, double>;
#if defined(__AVX512F__)
  if constexpr (sizeof(V) == 64 && kSingle) return _mm512_fmadd_ps(a, b, c);
  if constexpr (sizeof(V) == 64 && kDouble) return _mm512_fmadd_pd(a, b, c);
#endif
#if defined(__AVX2__)
  if constexpr (sizeof(V) == 32 && kSingle) return _mm256_fmadd_ps(a, b, c);
  if constexpr (sizeof(V) == 32 && kDouble) return _mm256_fmadd_pd(a, b, c);
  if constexpr (sizeof(V) == 16 && kSingle) return _mm_fmadd_ps(a, b, c);
  if constexpr (sizeof(V) == 16 && kDouble) return _mm_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
  if constexpr (sizeof(V) == 16 && kSingle) return vfmaq_f32(c, a, b);
  if constexpr (sizeof(V) == 16 && kDouble) return vfmaq_f64(c, a, b);
#endif
  return a * b + c;
}

/// c − a·b. With several uses of `a`, GCC would negate it in an instruction of its own.
TW_INLINE Vec<float> subtract_product(Vec<float> c, Vec<float> a, Vec<float> b) {
#if defined(__AVX512F__)
  return _mm512_fnmadd_ps(a, b, c);
#elif defined(__AVX2__)
  return _mm256_fnmadd_ps(a, b, c);
#else
  return fma(-a, b, c);
#endif
}

/// The larger lane, and `b`'s if either is NaN.
template <class V>
TW_INLINE V max(V a, V b) {
  // GCC compiles the plain form to a comparison and a blend when one side is a constant.
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<V, Vec<float>>) return _mm512_max_ps(a, b);
#elif defined(__AVX2__)
  if constexpr (std::is_same_v<V, Vec<float>>) return _mm256_max_ps(a, b);
#endif
  return a > b ? a : b;
}

/// The smaller lane, and `b`'s if either is NaN.
template <class V>
TW_INLINE V min(V a, V b) {
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<V, Vec<float>>) return _mm512_min_ps(a, b);
#elif defined(__AVX2__)
  if constexpr (std::is_same_v<V, Vec<float>>) return _mm256_min_ps(a, b);
#endif
  return a < b ? a : b;
}

template <class V>
TW_INLINE auto is_nan(V value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

/// Whether any lane of a comparison is true.
template <class V>
TW_INLINE bool any(V mask) {
  static_assert(sizeof(V) == kVectorBytes);
#if defined(__AVX512F__)
  return _mm512_test_epi32_mask(as<__m512i>(mask), as<__m512i>(mask)) != 0;
#elif defined(__AVX2__)
  return _mm256_movemask_epi8(as<__m256i>(mask)) != 0;
#else
  const auto halves = as<Vec<std::uint64_t>>(mask);
  return (halves[0] | halves[1]) != 0;
#endif
}

/// Hides a value's origin from the optimiser, which then keeps it in a register.
template <class V>
TW_INLINE void keep_in_register(V& value) {
#if defined(__x86_64__)
  asm("" : "+v"(value));
#elif defined(__aarch64__)
  asm("" : "+w"(value));
#endif
}

/// The same, and the work that made the value is never dropped or moved.
template <class V>
TW_INLINE void forget_value(V& value) {
#if defined(__x86_64__)
  asm volatile("" : "+v"(value));
#elif defined(__aarch64__)
  asm volatile("" : "+w"(value));
#else
  asm volatile("" : "+m"(value));
#endif
}

/// Hints that the line `bytes` from `base` is read soon. The address need not be valid.
TW_INLINE void prefetch(const void* base, Index bytes = 0) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(base) + bytes));
}

/// The same for a line that is needed later, and should not displace anything in L1 yet.
TW_INLINE void prefetch_far(const void* base, Index bytes = 0) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(base) + bytes;
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

}  // namespace tilewright::TW_ISA
