#include "tilewright/view.hpp"

#include <utility>

#include "base/errors.hpp"

namespace tilewright {

const char* name_of(DType dtype) noexcept {
  constexpr const char* kNames[kDTypeCount] = {"float32", "float64", "bfloat16",  "float16",
                                               "int8",    "int16",   "int32",     "int64",
                                               "uint64",  "bool",    "complex64", "complex128"};
  const auto index = static_cast<unsigned>(dtype);
  return index < kDTypeCount ? kNames[index] : "an unknown type";
}

void Dims::throw_too_many() { fail_value("view", "at most ", kMaxRank, " axes are supported"); }

Layout::Layout(DType element_type, const Dims& extents)
    : dtype(element_type), shape(extents), strides(extents) {
  Index stride = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride = checked_product("view", stride, std::max<Index>(shape[axis], 1));
  }
}

Index Layout::size() const {
  Index count = empty() ? 0 : 1;
  for (Index extent : shape) count = checked_product("view", count, extent);
  return count;
}

void Layout::swap_axes(int first, int second) {
  for (int* axis : {&first, &second}) {
    if (*axis < -rank() || *axis >= rank()) fail_value("view", shape, " has no axis ", *axis);
    if (*axis < 0) *axis += rank();
  }
  std::swap(shape[first], shape[second]);
  std::swap(strides[first], strides[second]);
}

}  // namespace tilewright
