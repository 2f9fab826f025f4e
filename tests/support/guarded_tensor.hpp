// Test arrays that expose reads and writes out of bounds.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>

#include "reference/tensor.hpp"

namespace tilewright::testing {

/// A seeded source of test choices.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}
  std::uint64_t next();
  /// Both ends included.
  Index between(Index low, Index high) { return low + next() % (high - low + 1); }
  bool one_in(int count) { return between(1, count) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, choices.size() - 1)];
  }

 private:
  std::uint64_t state_;
};

/// An array whose last byte lies against an unmapped page. All its bytes start as 0xff, which is
/// NaN in every floating type, and those in the gaps between elements stay so.
class GuardedTensor : public MutableView {
 public:
  explicit GuardedTensor(const Layout& layout);
  /// Random values. The layout may have swapped, padded, stepped or reversed axes.
  static GuardedTensor random(DType element_type, const Dims& extents, Random& random);

  bool gaps_untouched() const;

 private:
  std::shared_ptr<void> mapping_;
  const unsigned char* first_byte_;
  Index span_bytes_;
};

/// Whether two arrays of one shape and type hold the same bits.
bool same_bits(const View& a, const View& b);

/// Fills the calling thread's scratch with NaN.
void poison_scratch();

}  // namespace tilewright::testing
