// The calls of AMD's AIE API that hw/npu/kernel.cpp uses, for the host.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

struct bfloat16 {
  std::uint16_t bits;
  explicit operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
};
struct accfloat;

namespace aie {

/// The host rounds to nearest even already.
enum class rounding_mode { conv_even };
inline void set_rounding(rounding_mode /*mode*/) {}

template <class T, int kCount>
struct vector {
  T lanes[kCount];
};

template <class Tag, int kCount>
struct accum {
  vector<float, kCount> sums;
  void from_vector(const vector<float, kCount>& values) { sums = values; }
  template <class T>
  vector<T, kCount> to_vector() const {
    return sums;
  }
};

template <class T, int kCount>
vector<T, kCount> zeros() {
  return {};
}

template <int kCount, class T>
vector<T, kCount> load_v(const T* address) {
  vector<T, kCount> values;
  std::memcpy(&values, address, sizeof values);
  return values;
}

template <class T, int kCount>
void store_v(T* address, const vector<T, kCount>& values) {
  std::memcpy(address, &values, sizeof values);
}

template <class T, int kCount>
vector<T, kCount / 2> filter_even(const vector<T, kCount>& values) {
  vector<T, kCount / 2> even;
  for (int i = 0; i < kCount / 2; ++i) even.lanes[i] = values.lanes[2 * i];
  return even;
}

template <class T, int kCount>
vector<T, kCount / 2> filter_odd(const vector<T, kCount>& values) {
  vector<T, kCount / 2> odd;
  for (int i = 0; i < kCount / 2; ++i) odd.lanes[i] = values.lanes[2 * i + 1];
  return odd;
}

template <int kCount>
accum<accfloat, kCount> mac(accum<accfloat, kCount> total, const vector<bfloat16, kCount>& values,
                            bfloat16 factor) {
  for (int i = 0; i < kCount; ++i) total.sums.lanes[i] += float(values.lanes[i]) * float(factor);
  return total;
}

}  // namespace aie
