// Two vectors that act as one. A modular product is a long chain of dependent instructions, and
// writing two chains in turn keeps the pipes full where the CPU cannot look far enough ahead.
#pragma once

#include "simd/words.hpp"

namespace tilewright::TW_ISA {

template <class V>
struct Twin {
  V first, second;

  TW_INLINE friend Twin operator+(Twin a, Twin b) {
    return {a.first + b.first, a.second + b.second};
  }
  TW_INLINE friend Twin operator-(Twin a, Twin b) {
    return {a.first - b.first, a.second - b.second};
  }
  TW_INLINE friend Twin operator*(Twin a, Twin b) {
    return {a.first * b.first, a.second * b.second};
  }
  TW_INLINE friend Twin operator-(Twin a) { return {-a.first, -a.second}; }
};

template <class V>
TW_INLINE Twin<V> min(Twin<V> a, Twin<V> b) {
  return {min(a.first, b.first), min(a.second, b.second)};
}
template <class V>
TW_INLINE Twin<V> fma(Twin<V> a, Twin<V> b, Twin<V> c) {
  return {fma(a.first, b.first, c.first), fma(a.second, b.second, c.second)};
}
template <class V>
TW_INLINE Twin<V> add_low52(Twin<V> sum, Twin<V> a, Twin<V> b) {
  return {add_low52(sum.first, a.first, b.first), add_low52(sum.second, a.second, b.second)};
}
template <class V>
TW_INLINE Twin<V> add_high52(Twin<V> sum, Twin<V> a, Twin<V> b) {
  return {add_high52(sum.first, a.first, b.first), add_high52(sum.second, a.second, b.second)};
}

template <class V>
TW_INLINE void keep_in_register(Twin<V>& value) {
  keep_in_register(value.first);
  keep_in_register(value.second);
}

/// Loading, storing and filling a vector or a twin.
template <class V>
struct Access {
  TW_INLINE static V fill(std::uint64_t bits) {
    const auto lane = as<LaneOf<V>>(bits);
    return repeat_lane<V>(lane, std::make_integer_sequence<int, kLanesOf<V>>());
  }
  TW_INLINE static V read(const std::uint64_t* source) { return load_as<V>(source); }
  TW_INLINE static void write(std::uint64_t* target, V value) { store(target, value); }
};

template <class V>
struct Access<Twin<V>> {
  TW_INLINE static Twin<V> fill(std::uint64_t bits) {
    const V value = Access<V>::fill(bits);
    return {value, value};
  }
  TW_INLINE static Twin<V> read(const std::uint64_t* source) {
    return {load_as<V>(source), load_as<V>(source + kLanesOf<V>)};
  }
  TW_INLINE static void write(std::uint64_t* target, Twin<V> value) {
    store(target, value.first);
    store(target + kLanesOf<V>, value.second);
  }
};

}  // namespace tilewright::TW_ISA
