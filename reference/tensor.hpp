// Owned arrays of any real type, read and written as doubles.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>

#include "base/memory.hpp"
#include "tilewright/view.hpp"

namespace tilewright::reference {

/// The element at `offset` from the view's address.
double get_at(const View& view, Index offset);
/// Rounds to nearest, ties to even.
void set_at(const MutableView& view, Index offset, double value);

/// Aligns `index` with the last axes and reads axes of size 1 at 0, as broadcasting does.
Index offset_of(const Layout& layout, const Dims& index);
inline double get(const View& view, const Dims& index) {
  return get_at(view, offset_of(view, index));
}
inline void set(const MutableView& view, const Dims& index, double value) {
  set_at(view, offset_of(view, index), value);
}

/// Visits each index of `shape` in row-major order.
void for_each_index(const Dims& shape, const std::function<void(const Dims&)>& visit);

/// `index` followed by `more`.
Dims extended(Dims index, std::initializer_list<Index> more);

/// A complex array as a real one with a last axis of the two parts. A real one stays as it is.
/// `fill_random` and `relative_error` take complex arrays through it.
MutableView parts_of(const View& array);

void fill(const MutableView& view, double value);
/// Uniform in [-1, 1) for floating types, and over the whole range for int8 and bool.
void fill_random(const MutableView& view, std::uint64_t seed);

/// The spacing of the type's values at 1, or 0 for integers.
double epsilon_of(DType dtype);

/// ‖actual − expected‖ / ‖expected‖, or the plain norm where `expected` is zero. Infinite unless
/// NaN and infinities stand in the same places.
double relative_error(const View& actual, const View& expected);

/// A row-major array that starts as zeros.
class Tensor : public MutableView {
 public:
  Tensor(DType element_type, const Dims& extents);
  Tensor(DType element_type, const Dims& extents, std::initializer_list<double> values);
  static Tensor random(DType element_type, const Dims& extents, std::uint64_t seed);
  static Tensor copy_of(const View& source, DType element_type);

 private:
  Buffer storage_;
};

}  // namespace tilewright::reference
