// Dot atoms: the multiply-add instructions that tiles are built from.
//
// An instruction works on *words*, each as wide as a lane of the sum and holding `kGroup` operands
// that are neighbours along K. Vectors of words travel as `Vec<Sum>`, whatever is in them.
#pragma once

#include "simd/convert.hpp"

namespace tilewright::TW_ISA {

template <class SumType, class OperandType>
struct Instruction {
  using Sum = SumType;
  using Operand = OperandType;
  using Words = Vec<Sum>;
  static constexpr int kGroup = kLanes<Operand> / kLanes<Sum>;
  /// Whether the instruction wants B unsigned, so that B is stored plus 128.
  static constexpr bool kOffsetB = false;
  /// Registers that `multiply_add` needs beyond its arguments.
  static constexpr int kTemporaries = 0;
  /// In cycles, on recent cores, which start two of them in each.
  static constexpr int kLatency = std::is_same_v<Operand, BFloat16> ? 6 : 4;
};

template <class T>
struct FloatFma : Instruction<T, T> {
  static constexpr int kTemporaries = kVectorBytes == 16 && kVectorRegisters == 16;
  TW_INLINE static Vec<T> multiply_add(Vec<T> sum, Vec<T> a, Vec<T> b) {
#if defined(__AVX2__) && !defined(__clang__)
    // Given the choice of forms, GCC moves sums between registers and spills a full tile.
    if constexpr (sizeof(T) == 4) asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    if constexpr (sizeof(T) == 8) asm("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return fma(a, b, sum);
#endif
  }
};

/// Adds with wrap-around, as the dot instructions do.
template <class V>
TW_INLINE V wrapping_add(V a, V b) {
  using T = LaneOf<V>;
  if constexpr (std::is_integral_v<T>) {
    using Unsigned = Vec<std::make_unsigned_t<T>, kLanesOf<V>>;
    return as<V>(as<Unsigned>(a) + as<Unsigned>(b));
  } else {
    return a + b;
  }
}

/// int8 widened to int16. x86's byte instruction before VNNI saturates, so it cannot be exact.
struct Int16Dot : Instruction<std::int32_t, std::int16_t> {
  static constexpr int kTemporaries = 1;
  TW_INLINE static Words multiply_add(Words sum, Words a, Words b) {
#if defined(__AVX512F__)
    const auto dots = _mm512_madd_epi16(as<__m512i>(a), as<__m512i>(b));
#elif defined(__AVX2__)
    const auto dots = _mm256_madd_epi16(as<__m256i>(a), as<__m256i>(b));
#elif defined(__SSE2__)
    const auto dots = _mm_madd_epi16(as<__m128i>(a), as<__m128i>(b));
#else
    const Words products = as<Words>(as<Vec<Operand>>(a) * as<Vec<Operand>>(b));
    const Words dots = ((products << 16) >> 16) + (products >> 16);
#endif
    sum = wrapping_add(sum, as<Words>(dots));
    keep_in_register(sum);  // Or GCC reorders the additions of an unrolled loop, and spills.
    return sum;
  }
};

#if defined(__AVX512BF16__)
struct Bf16Dot : Instruction<float, BFloat16> {
  TW_INLINE static Words multiply_add(Words sum, Words a, Words b) {
    return _mm512_dpbf16_ps(sum, as<__m512bh>(a), as<__m512bh>(b));
  }
  /// It flushes subnormal results, as the multiply-add has already done.
  TW_INLINE static Vec<std::uint16_t, 16> round_to_bf16(Words sum) {
    return as<Vec<std::uint16_t, 16>>(_mm512_cvtneps_pbh(sum));
  }
};

struct Int8Dot : Instruction<std::int32_t, std::int8_t> {
  static constexpr bool kOffsetB = true;
  TW_INLINE static Words multiply_add(Words sum, Words a, Words b) {
    // With the intrinsic, GCC 12 copies each sum to another register and back.
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(b), "v"(a));
    return sum;
  }
};

/// Words from the neighbours in two lines of bf16, or four of int8, that lie `stride` apart.
TW_INLINE Vec<float> interleave_lines(const BFloat16* first, Index stride) {
  const auto order = iota<std::uint16_t>() / 2 + iota<std::uint16_t>() % 2 * 32;
  const auto line = [=](int k) TW_INLINE_LAMBDA {
    return _mm512_castsi256_si512(load_as<__m256i>(first + k * stride));
  };
  return as<Vec<float>>(_mm512_permutex2var_epi16(line(0), as<__m512i>(order), line(1)));
}

TW_INLINE Vec<std::int32_t> interleave_lines(const std::int8_t* first, Index stride) {
  const auto line = [=](int k) TW_INLINE_LAMBDA { return load_as<__m128i>(first + k * stride); };
  __m512i lines = _mm512_inserti32x4(_mm512_castsi128_si512(line(0)), line(1), 1);
  lines = _mm512_inserti32x4(_mm512_inserti32x4(lines, line(2), 2), line(3), 3);
  // A 4×4 transposition of words, and then of the bytes in each 128 bits.
  const auto words = iota<std::int32_t>() % 4 * 4 + iota<std::int32_t>() / 4;
  const auto bytes = iota<std::int32_t>() % 4 * 0x01010101 + 0x0c080400;
  lines = _mm512_permutexvar_epi32(as<__m512i>(words), lines);
  return as<Vec<std::int32_t>>(_mm512_shuffle_epi8(lines, as<__m512i>(bytes)));
}
#else
using Bf16Dot = FloatFma<float>;
using Int8Dot = Int16Dot;
#endif

template <class Mac>
concept RoundsToBf16 = requires(typename Mac::Words sum) {
  Mac::round_to_bf16(sum);
};

/// An instruction, and how elements of one storage type become its words.
template <class InputType, class InstructionType>
struct Atom : InstructionType {
  using Input = InputType;
  using Mac = InstructionType;
  using Mac::kGroup;
  using typename Mac::Operand;
  using typename Mac::Sum;
  using typename Mac::Words;

  /// The elements in one vector of words.
  static constexpr int kDepth = kLanes<Sum> * kGroup;
  using Elements = Vec<Bits<Input>, kDepth>;

  /// Words from `count` elements that follow each other along K. The rest is zero.
  TW_INLINE static Words along(const Input* source, Index stride = 1, Index count = kDepth) {
    const auto elements = load_strided<Elements>(source, stride, count);
    if constexpr (std::is_same_v<Input, Operand>) {
      return as<Words>(elements);
    } else if constexpr (kGroup == 1) {
      return widen<Sum, Input>(elements);
    } else {
      return as<Words>(extend<Operand>(elements));
    }
  }

  /// The inverse of `along`.
  TW_INLINE static Elements to_elements(Words words) {
    return narrow<std::conditional_t<kGroup == 1, Input, Bits<Input>>>(
        as<Vec<Bits<Operand>>>(words));
  }

  /// A word for each of `count` elements `stride` apart, from `depth` lines that lie `k_stride`
  /// apart along K.
  TW_INLINE static Words across(const Input* source, Index k_stride, Index depth = kGroup,
                                Index count = kLanes<Sum>, Index stride = 1) {
    if constexpr (kGroup == 1) {
      return along(source, stride, count);
    } else {
      [[maybe_unused]] const bool whole = depth >= kGroup && count >= kLanes<Sum> && stride == 1;
#if defined(__AVX2__) && !defined(__AVX512F__)
      if (std::is_same_v<Operand, std::int16_t> && whole) {
        const __m128i pairs =
            _mm_unpacklo_epi8(_mm_loadu_si64(source), _mm_loadu_si64(source + k_stride));
        return as<Words>(_mm256_cvtepi8_epi16(pairs));
      }
#elif defined(__AVX512BF16__)
      if (whole) return interleave_lines(source, k_stride);
#endif
      constexpr int kBits = 8 * sizeof(Operand);
      using Word = Vec<std::uint32_t>;
      Word words{};
      TW_UNROLL for (int k = 0; k < kGroup; ++k) {
        if (k >= depth) break;
        const auto line = load_strided<Narrow<Input, Sum>>(source + k * k_stride, stride, count);
        auto part = as<Word>(extend<std::int32_t>(line));
        if (std::is_signed_v<Input> && k + 1 < kGroup) part &= (1U << kBits) - 1;
        words |= part << (k * kBits);
      }
      return as<Words>(words);
    }
  }

  /// Turns words into the form that the instruction wants for B.
  TW_INLINE static Words for_b(Words words) {
    if constexpr (Mac::kOffsetB) return words ^ static_cast<Sum>(0x80808080U);
    return words;
  }
};

template <class Input>
struct AtomChoice {
  using Type = Atom<Input, FloatFma<std::conditional_t<sizeof(Input) == 8, double, float>>>;
};
template <>
struct AtomChoice<BFloat16> {
  using Type = Atom<BFloat16, Bf16Dot>;
};
template <>
struct AtomChoice<std::int8_t> {
  using Type = Atom<std::int8_t, Int8Dot>;
};

/// The fastest exact way to multiply `Input` on this instruction set.
template <class Input>
using AtomFor = typename AtomChoice<Input>::Type;

}  // namespace tilewright::TW_ISA
