// The softmax and its derivative.
#pragma once

#include "attention/kernels/blocks.hpp"
#include "simd/math.hpp"
#include "simd/shuffle.hpp"

namespace tilewright::TW_ISA {

/// Independent chains to hide the latency of the exponential, which is one long dependent chain.
inline constexpr int kSoftmaxUnroll = 4;

/// What to subtract from the scores. A row with no key so far has only −∞, which must give 0.
template <class V>
TW_INLINE V shift_for(V maximum) {
  return maximum == -kInfinity<LaneOf<V>> ? V{} : maximum;
}

/// The maximum of `count` vectors that lie `stride` bytes apart. It passes over NaN, which then
/// reaches the sum through the exponential.
template <class V>
TW_INLINE V running_max(V start, const std::byte* first, Index stride, Index count) {
  V maxima[4] = {start, start, start, start};
  for (; count >= 4; count -= 4) {
    TW_UNROLL for (V& maximum : maxima) {
      maximum = max(load_as<V>(first), maximum);
      first += stride;
    }
  }
  for (; count > 0; --count, first += stride) maxima[0] = max(load_as<V>(first), maxima[0]);
  return max(max(maxima[0], maxima[1]), max(maxima[2], maxima[3]));
}

/// Two weights as bf16 in one word. Ties round up, which is harmless and saves instructions.
TW_INLINE Vec<std::uint32_t> bf16_pair(Vec<float> low, Vec<float> high) {
  using Word = Vec<std::uint32_t>;
  return ((as<Word>(low) + 0x8000) >> 16) | ((as<Word>(high) + 0x8000) & 0xffff0000);
}

/// Turns `count` vectors of scores, `stride` bytes apart, into weights in place, and returns their
/// sum before dropout. `factors`, if not null, has the same stride.
template <bool Pairs, class V, class Exp>
TW_INLINE V exponentiate(std::byte* scores, const std::byte* factors, Index stride, Index count,
                         V shift, const Exp& exp) {
  V sum{};
  const auto run = [&]<int N>(Index first, std::integral_constant<int, N>) TW_INLINE_LAMBDA {
    V weights[N + N % 2] = {};
    TW_UNROLL for (int i = 0; i < N; ++i) weights[i] =
        load_as<V>(scores + (first + i) * stride) - shift;
    exp.in_place(weights, std::integral_constant<int, N>());
    V part = weights[0];
    TW_UNROLL for (int i = 1; i < N; ++i) part += weights[i];
    sum += part;
    if (factors != nullptr) {
      TW_UNROLL for (int i = 0; i < N; ++i) weights[i] *=
          load_as<V>(factors + (first + i) * stride);
    }
    TW_UNROLL for (int i = 0; i < N; i += Pairs ? 2 : 1) {
      if constexpr (Pairs) {
        store(scores + (first + i) / 2 * stride, bf16_pair(weights[i], weights[i + 1]));
      } else {
        store(scores + (first + i) * stride, weights[i]);
      }
    }
  };
  Index done = 0;
  for (; done + kSoftmaxUnroll <= count; done += kSoftmaxUnroll) {
    run(done, std::integral_constant<int, kSoftmaxUnroll>());
  }
  if (count - done >= 2) run(done, std::integral_constant<int, 2>());
  if ((count - done) % 2 != 0) run(count - 1, std::integral_constant<int, 1>());
  return sum;
}

template <class T, Accuracy Wanted>
void softmax_step(const SoftmaxStep& step) {
  using V = Vec<T>;
  const Exponential<T, Wanted> exp(static_cast<T>(step.rate));
  const Block scores = step.scores, output = step.output;
  for (Index v = 0; v < scores.vectors; ++v) {
    std::byte* column = scores.data + v * kVectorBytes;
    const std::byte* factors =
        step.factors.data != nullptr ? step.factors.data + v * kVectorBytes : nullptr;
    const V before = load_at<T>(step.statistics, 0, v);
    const V maximum = running_max(before, column, scores.stride, scores.lines);
    const V shift = shift_for(maximum);
    V sum = load_at<T>(step.statistics, 1, v);
    if (any(maximum > before)) {
      const V decay = Exponential<T>(static_cast<T>(step.rate))(before - shift);
      sum *= decay;
      for (Index line = 0; line < output.lines; ++line) {
        store(vector_at<T>(output, line, v), load_at<T>(output, line, v) * decay);
      }
    }
    constexpr bool kMayPair = Wanted == Accuracy::half && kVectorBytes == 64;
    sum += kMayPair && step.pairs_lines
               ? exponentiate<kMayPair>(column, factors, scores.stride, scores.lines, shift, exp)
               : exponentiate<false>(column, factors, scores.stride, scores.lines, shift, exp);
    store(vector_at<T>(step.statistics, 0, v), maximum);
    store(vector_at<T>(step.statistics, 1, v), sum);
  }
}

template <class V>
TW_INLINE V reciprocal_or_zero(V sum) {
  return sum == 0 ? V{} : 1 / sum;
}

template <class T>
void normalize(Block output, const void* sums) {
  for (Index v = 0; v < output.vectors; ++v) {
    const Vec<T> factor = reciprocal_or_zero(load(static_cast<const T*>(sums) + v * kLanes<T>));
    for (Index line = 0; line < output.lines; ++line) {
      store(vector_at<T>(output, line, v), load_at<T>(output, line, v) * factor);
    }
  }
}

template <class T, Accuracy Wanted>
void softmax_lines(Block scores, Rows factors, double rate, void* maxima, void* sums) {
  const Exponential<T, Wanted> exp(static_cast<T>(rate));
  for (Index line = 0; line < scores.lines; ++line) {
    std::byte* first = scores.from(line).data;
    const T maximum =
        reduce_max(running_max(splat(-kInfinity<T>), first, kVectorBytes, scores.vectors));
    static_cast<T*>(maxima)[line] = maximum;
    static_cast<T*>(sums)[line] = reduce_add(
        exponentiate<false>(first, factors.data != nullptr ? factors.from(line).data : nullptr,
                            kVectorBytes, scores.vectors, shift_for(splat(maximum)), exp));
  }
}

/// A probability of 0 gives a gradient of exactly 0, whatever a masked-out value holds.
template <class T, Accuracy Wanted>
void gradient_step(const GradientStep& step) {
  using V = Vec<T>;
  const Exponential<T, Wanted> exp(static_cast<T>(step.rate));
  const Block scores = step.scores;
  const Rows gradients = step.gradients, factors = step.factors;
  for (Index v = 0; v < scores.vectors; ++v) {
    const V shift = shift_for(load_at<T>(step.statistics, 0, v));
    const V inverse = reciprocal_or_zero(load_at<T>(step.statistics, 1, v));
    const V dot = load_at<T>(step.statistics, 2, v);
    const auto run = [&]<int N>(Index first,
                                std::integral_constant<int, N> count) TW_INLINE_LAMBDA {
      V weights[N];
      TW_UNROLL for (int i = 0; i < N; ++i) weights[i] = load_at<T>(scores, first + i, v) - shift;
      exp.in_place(weights, count);
      TW_UNROLL for (int i = 0; i < N; ++i) {
        const V probability = weights[i] * inverse;
        V kept = probability, upstream = load_at<T>(gradients, first + i, v);
        if (factors.data != nullptr) {
          kept *= load_at<T>(factors, first + i, v);
          upstream *= load_at<T>(factors, first + i, v);
        }
        store(vector_at<T>(scores, first + i, v), kept);
        store(vector_at<T>(gradients, first + i, v),
              probability == 0 ? V{} : probability * (upstream - dot));
      }
    };
    Index line = 0;
    for (; line + kSoftmaxUnroll <= scores.lines; line += kSoftmaxUnroll) {
      run(line, std::integral_constant<int, kSoftmaxUnroll>());
    }
    for (; line < scores.lines; ++line) run(line, std::integral_constant<int, 1>());
  }
}

template <class T>
void apply_slopes(Block gradients, Rows slopes) {
  update_block<T>(gradients, [=](Vec<T> gradient, Index line, Index v) TW_INLINE_LAMBDA {
    return gradient == 0 ? gradient : gradient * load_at<T>(slopes, line, v);
  });
}

template <class T>
void add_line_dots(Block a, Rows b, void* dots) {
  for (Index line = 0; line < a.lines; ++line) {
    Vec<T> sum{};
    for (Index v = 0; v < a.vectors; ++v)
      sum = fma(load_at<T>(a, line, v), load_at<T>(b, line, v), sum);
    static_cast<T*>(dots)[line] += reduce_add(sum);
  }
}

}  // namespace tilewright::TW_ISA
