// The step that turns a complex transform of half the length into a real one.
#pragma once

#include "fft/kernels/turn.hpp"

namespace tilewright::TW_ISA {

using fourier::Untangle;

template <class T>
void untangle_panel(const Untangle& given) {
  const Untangle job = given;
  const Vec<T> weight = splat<T>(job.to_real ? 1 : 0.5);
  const Complex<T> first = load_split<T>(job.in);
  if (job.to_real) {
    const Vec<T> last = load_split<T>(job.in + job.half * kPointBytes).re;
    store_split<T>(job.out, {first.re + last, first.re - last});
  } else {
    store_split<T>(job.out, {first.re + first.im, Vec<T>{}});
    store_split<T>(job.out + job.half * kPointBytes, {first.re - first.im, Vec<T>{}});
  }
  const T* cosines = reinterpret_cast<const T*>(job.cosines);
  const T* sines = reinterpret_cast<const T*>(job.sines);
  for (Index k = 1; k < job.range.end; ++k, cosines += 2, sines += 2) {
    const Index low = k * kPointBytes, high = (job.half - k) * kPointBytes;
    const Complex<T> a = load_split<T>(job.in + low), b = conjugate(load_split<T>(job.in + high));
    const Complex<T> sum = a + b, turned = (a - b) * Complex<T>{splat(*cosines), splat(sines[1])};
    store_split(job.out + low, multiply_add(sum, weight, turned));
    store_split<T>(job.out + high,
                   {fma(sum.re, weight, -turned.re), fma(-sum.im, weight, turned.im)});
  }
}

/// Works on pairs as they lie in memory, from `k` for as long as whole vectors fit the range.
/// Each step waits for the one before, so several vectors go through them side by side.
template <class V, int Ways, bool Rotated>
TW_INLINE Index untangle_pairs(const Untangle& job, Index k) {
  using T = LaneOf<V>;
  constexpr Index kPairs = kLanesOf<V> / 2, kPair = 2 * sizeof(T);
  V signs{};
  TW_UNROLL for (int lane = 0; lane < kLanesOf<V>; ++lane) signs[lane] = lane % 2 == 0 ? 1 : -1;
  const V weight = V{} + static_cast<T>(job.to_real ? 1 : 0.5);
  const V cosine = V{} + static_cast<T>(Rotated ? job.rotation[0] : 1);
  const V sine = signs * static_cast<T>(Rotated ? -job.rotation[1] : 0);
  for (; k + Ways * kPairs <= job.range.end; k += Ways * kPairs) {
    const Index low = k * kPair, high = (job.half - k - kPairs + 1) * kPair;
    const Index entry = (k - job.range.begin) * kPair;
    V sums[Ways], gaps[Ways];
    TW_UNROLL for (int way = 0; way < Ways; ++way) {
      const V a = load_as<V>(job.in + low + way * sizeof(V));
      const V b = load_pairs_reversed<V>(job.in + high - way * sizeof(V)) * signs;
      sums[way] = a + b;
      gaps[way] = a - b;
    }
    TW_UNROLL for (V& gap : gaps) {
      if constexpr (Rotated) gap = fma(gap, cosine, swap_parts(gap) * sine);
    }
    TW_UNROLL for (int way = 0; way < Ways; ++way) {
      const Index offset = entry + way * sizeof(V);
      gaps[way] = fma(gaps[way], load_as<V>(job.cosines + offset),
                      swap_parts(gaps[way]) * load_as<V>(job.sines + offset));
    }
    TW_UNROLL for (int way = 0; way < Ways; ++way) {
      store(job.out + low + way * sizeof(V), fma(sums[way], weight, gaps[way]));
      gaps[way] = fma(sums[way], weight, -gaps[way]) * signs;
    }
    TW_UNROLL for (int way = 0; way < Ways; ++way) {
      store_pairs_reversed(job.out + high - way * sizeof(V), gaps[way]);
    }
  }
  return k;
}

template <class T, bool Rotated>
TW_INLINE void untangle_each(Untangle job) {
  for (; job.count > 0; --job.count, job.in += job.in_pitch, job.out += job.out_pitch) {
    if (job.range.begin == 1) {
      const T* in = reinterpret_cast<const T*>(job.in);
      T* out = reinterpret_cast<T*>(job.out);
      const T a = in[0], b = in[job.to_real ? 2 * job.half : 1];
      out[0] = a + b;
      out[job.to_real ? 1 : 2 * job.half] = a - b;
      if (!job.to_real) out[1] = out[2 * job.half + 1] = 0;
    }
    const Index rest = untangle_pairs<Vec<T>, 4, Rotated>(job, job.range.begin);
    untangle_pairs<Vec<T, 2>, 1, Rotated>(job, untangle_pairs<Vec<T>, 1, Rotated>(job, rest));
  }
}

template <class T>
void untangle_lines(const Untangle& job) {
  job.rotation != nullptr ? untangle_each<T, true>(job) : untangle_each<T, false>(job);
}

}  // namespace tilewright::TW_ISA
