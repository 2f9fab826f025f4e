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
template <class V, bool Rotated>
TW_INLINE Index untangle_pairs(const Untangle& job, Index k) {
  using T = LaneOf<V>;
  constexpr Index kPairs = kLanesOf<V> / 2, kPair = 2 * sizeof(T);
  V signs{};
  TW_UNROLL for (int lane = 0; lane < kLanesOf<V>; ++lane) signs[lane] = lane % 2 == 0 ? 1 : -1;
  const V weight = V{} + static_cast<T>(job.to_real ? 1 : 0.5);
  const V cosine = V{} + static_cast<T>(Rotated ? job.rotation[0] : 1);
  const V sine = signs * static_cast<T>(Rotated ? -job.rotation[1] : 0);
  for (; k + kPairs <= job.range.end; k += kPairs) {
    const Index low = k * kPair, high = (job.half - k - kPairs + 1) * kPair;
    const Index entry = (k - job.range.begin) * kPair;
    const V a = load_as<V>(job.in + low), b = load_pairs_reversed<V>(job.in + high) * signs;
    const V sum = a + b;
    V gap = a - b;
    if constexpr (Rotated) gap = fma(gap, cosine, swap_parts(gap) * sine);
    const V turned =
        fma(gap, load_as<V>(job.cosines + entry), swap_parts(gap) * load_as<V>(job.sines + entry));
    store(job.out + low, fma(sum, weight, turned));
    store_pairs_reversed(job.out + high, fma(sum, weight, -turned) * signs);
  }
  return k;
}

template <class T>
void untangle_line(const Untangle& given) {
  const Untangle job = given;
  if (job.range.begin == 1) {
    const T* in = reinterpret_cast<const T*>(job.in);
    T* out = reinterpret_cast<T*>(job.out);
    const T a = in[0], b = in[job.to_real ? 2 * job.half : 1];
    out[0] = a + b;
    out[job.to_real ? 1 : 2 * job.half] = a - b;
    if (!job.to_real) out[1] = out[2 * job.half + 1] = 0;
  }
  if (job.rotation != nullptr) {
    untangle_pairs<Vec<T, 2>, true>(job, untangle_pairs<Vec<T>, true>(job, job.range.begin));
  } else {
    untangle_pairs<Vec<T, 2>, false>(job, untangle_pairs<Vec<T>, false>(job, job.range.begin));
  }
}

}  // namespace tilewright::TW_ISA
