// Element types and strided views of memory that the caller owns.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <type_traits>

#include "tilewright/dtype.hpp"
#include "tilewright/error.hpp"

namespace tilewright {

inline constexpr int kMaxRank = 16;

/// A shape or a list of strides. It never allocates.
class TW_API Dims {
 public:
  Dims() noexcept {}  // Leaves the unused values alone: small calls make many of these.
  Dims(std::initializer_list<Index> values) : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const Index> values) {
    for (Index value : values) push_back(value);
  }

  int size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  Index& operator[](int axis) noexcept { return values_[axis]; }
  Index operator[](int axis) const noexcept { return values_[axis]; }
  /// `from_end(1)` is the last value.
  Index from_end(int count) const noexcept { return values_[size_ - count]; }
  const Index* begin() const noexcept { return values_; }
  const Index* end() const noexcept { return values_ + size_; }
  Dims first(int count) const { return Dims(std::span(values_, count)); }

  void push_back(Index value) {
    if (size_ == kMaxRank) throw_too_many();
    values_[size_++] = value;
  }
  friend bool operator==(const Dims& a, const Dims& b) noexcept {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  [[noreturn]] static void throw_too_many();
  int size_ = 0;
  Index values_[kMaxRank];
};

/// An array without its address. Strides count elements and may be zero or negative.
struct TW_API Layout {
  DType dtype = DType::f32;
  Dims shape;
  Dims strides;

  Layout() = default;
  /// Row-major, without gaps.
  Layout(DType element_type, const Dims& extents);
  Layout(DType element_type, const Dims& extents, const Dims& steps)
      : dtype(element_type), shape(extents), strides(steps) {}

  int rank() const noexcept { return shape.size(); }
  /// The number of elements. Throws if it overflows.
  Index size() const;
  bool empty() const noexcept { return std::find(shape.begin(), shape.end(), 0) != shape.end(); }
  /// Swaps two axes; negative ones count from the end.
  void swap_axes(int first, int second);
  friend bool operator==(const Layout&, const Layout&) = default;
};

/// A layout at an address. `data` points to the element whose indices are all zero.
template <class Void>
struct BasicView : Layout {
  Void* data = nullptr;

  BasicView() = default;
  BasicView(Void* address, const Layout& layout) : Layout(layout), data(address) {}
  template <class T>
  BasicView(T* address, const Dims& extents) : Layout(dtype_of<T>, extents), data(address) {}
  template <class T>
  BasicView(T* address, const Dims& extents, const Dims& steps)
      : Layout(dtype_of<T>, extents, steps), data(address) {}
  template <class Other, class = std::enable_if_t<std::is_convertible_v<Other*, Void*>>>
  BasicView(const BasicView<Other>& other) : Layout(other), data(other.data) {}

  BasicView transposed(int first = -2, int second = -1) const {
    BasicView result = *this;
    result.swap_axes(first, second);
    return result;
  }
};

using View = BasicView<const void>;
using MutableView = BasicView<void>;

}  // namespace tilewright
