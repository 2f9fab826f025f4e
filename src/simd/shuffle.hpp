// Moving lanes: shuffles, transposes and reductions.
#pragma once

#include "simd/vec.hpp"

namespace tilewright::TW_ISA {

template <class Pattern, class V, int... I>
TW_INLINE auto shuffle_lanes(V a, V b, std::integer_sequence<int, I...>) {
  return __builtin_shufflevector(a, b, Pattern::source(I)...);
}

/// Lane i of the result is lane `Pattern::source(i)` of `a` followed by `b`.
template <class Pattern, class V>
TW_INLINE V shuffle(V a, V b) {
  return shuffle_lanes<Pattern>(a, b, std::make_integer_sequence<int, kLanesOf<V>>());
}

/// Within each span of `Span` lanes, alternates runs of `Run` lanes from `a` and `b`, taken from
/// the span's lower or upper half. Spans of 128 bits are x86's cheap unpack instructions.
template <int Lanes, int Span, int Run, bool Upper>
struct Interleave {
  static constexpr int source(int lane) {
    const int run = lane % Span / Run;
    return run % 2 * Lanes + lane / Span * Span + (Upper ? Span / 2 : 0) + run / 2 * Run +
           lane % Run;
  }
};

template <int Span, int Run, class V>
TW_INLINE void interleave(V& a, V& b) {
  const V lower = shuffle<Interleave<kLanesOf<V>, Span, Run, false>>(a, b);
  b = shuffle<Interleave<kLanesOf<V>, Span, Run, true>>(a, b);
  a = lower;
}

/// Swaps the off-diagonal blocks of side `Side`, then of each larger side.
template <int Side, class V, int N>
TW_INLINE void swap_blocks(V (&rows)[N]) {
  if constexpr (Side < N) {
    TW_UNROLL for (int row = 0; row < N; ++row) {
      if ((row & Side) == 0) interleave<2 * Side, Side>(rows[row], rows[row + Side]);
    }
    swap_blocks<2 * Side>(rows);
  }
}

/// Transposes a square of 32- or 64-bit lanes, or each of several squares that lie side by side.
template <class V, int N>
TW_INLINE void transpose(V (&rows)[N]) {
  static_assert(kLanesOf<V> % N == 0 && sizeof(LaneOf<V>) >= 4);
  if constexpr (sizeof(LaneOf<V>) == 4 && N >= 4) {
    TW_UNROLL for (int row = 0; row < N; row += 4) {
      interleave<4, 1>(rows[row], rows[row + 2]);
      interleave<4, 1>(rows[row + 1], rows[row + 3]);
      interleave<4, 1>(rows[row], rows[row + 1]);
      interleave<4, 1>(rows[row + 2], rows[row + 3]);
    }
    swap_blocks<4>(rows);
  } else {
    swap_blocks<1>(rows);
  }
}

template <int First>
struct LanesFrom {
  static constexpr int source(int lane) { return First + lane; }
};

/// `Count` lanes starting at `First`, as a shorter vector.
template <int First, int Count, class V>
TW_INLINE auto slice(V value) {
  return shuffle_lanes<LanesFrom<First>>(value, value, std::make_integer_sequence<int, Count>());
}

/// `Count` floats, repeated to fill a vector.
template <int Count>
TW_INLINE Vec<float> load_repeated(const void* source) {
#if defined(__AVX512F__)
  if constexpr (Count == 4) return _mm512_broadcast_f32x4(load_as<__m128>(source));
#endif
  if constexpr (Count == 2) return as<Vec<float>>(splat(load_as<double>(source)));
  const auto part = load_as<Vec<float, Count>>(source);
  Vec<float> whole{};
  TW_UNROLL for (int lane = 0; lane < kLanes<float>; ++lane) whole[lane] = part[lane % Count];
  return whole;
}

/// Folds the upper half onto the lower until `Lanes` lanes are left.
template <int Lanes, class V, class Combine>
TW_INLINE auto fold_to(V value, Combine combine) {
  constexpr int kHalf = kLanesOf<V> / 2;
  if constexpr (kLanesOf<V> <= Lanes) {
    return value;
  } else {
    return fold_to<Lanes>(combine(slice<0, kHalf>(value), slice<kHalf, kHalf>(value)), combine);
  }
}

inline constexpr auto kAddLanes = [](auto a, auto b) TW_INLINE_LAMBDA { return a + b; };

template <class V>
TW_INLINE LaneOf<V> reduce_add(V value) {
  const auto pair = fold_to<2>(value, kAddLanes);
  return pair[0] + pair[1];
}

template <class V>
TW_INLINE LaneOf<V> reduce_max(V value) {
  const auto pair = fold_to<2>(value, [](auto a, auto b) TW_INLINE_LAMBDA { return max(a, b); });
  return pair[0] > pair[1] ? pair[0] : pair[1];
}

/// The sums of as many vectors as fill 128 bits with one lane each. Sharing the shuffles makes it
/// much cheaper than reducing them one by one. No sum's order depends on its position.
template <class V>
TW_INLINE auto reduce_add_each(const V* values) {
  constexpr int kSpan = 16 / sizeof(LaneOf<V>);
  const auto merge = [](V a, V b) TW_INLINE_LAMBDA {
    interleave<kSpan, 1>(a, b);
    return a + b;
  };
  if constexpr (kSpan == 2) {
    return fold_to<2>(merge(values[0], values[1]), kAddLanes);
  } else {
    return fold_to<4>(merge(merge(values[0], values[2]), merge(values[1], values[3])), kAddLanes);
  }
}

}  // namespace tilewright::TW_ISA
