#include "base/validate.hpp"

#include <cstdint>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "base/arithmetic.hpp"

namespace tilewright {
namespace {

// Leaves room to add a few such offsets, or one to an address, without overflow.
constexpr Index kMaxSpanBytes = Index{1} << 60;

Index byte_stride(const Layout& layout, int axis) {
  return layout.shape[axis] > 1 ? layout.strides[axis] * size_of(layout.dtype) : 0;
}

/// The addresses reached through the axes whose stride is under `period` bytes.
Range footprint(const Layout& layout, const void* data,
                Index period = std::numeric_limits<Index>::max()) {
  const auto start = static_cast<Index>(reinterpret_cast<std::intptr_t>(data));
  Range range{start, start + size_of(layout.dtype)};
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const Index stride = byte_stride(layout, axis);
    if (std::abs(stride) >= period) continue;
    (stride < 0 ? range.begin : range.end) += stride * (layout.shape[axis] - 1);
  }
  return range;
}

/// Each array repeats its inner footprint at multiples of a common pitch. They are apart if those
/// footprints are apart modulo the pitch.
bool apart_within_period(const Layout& a, const void* a_data, const Layout& b, const void* b_data,
                         Index period) {
  Index pitch = 0;
  for (const Layout* layout : {&a, &b}) {
    for (int axis = 0; axis < layout->rank(); ++axis) {
      const Index stride = std::abs(byte_stride(*layout, axis));
      if (stride >= period) pitch = std::gcd(pitch, stride);
    }
  }
  const Range in_a = footprint(a, a_data, period), in_b = footprint(b, b_data, period);
  const Index gap = ((in_b.begin - in_a.begin) % pitch + pitch) % pitch;
  return gap >= in_a.size() && gap + in_b.size() <= pitch;
}

/// True unless each axis steps over everything that the axes with smaller strides reach.
bool may_overlap_itself(const Layout& layout) {
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] == 1) continue;
    const Index stride = std::abs(layout.strides[axis]);
    Index reach = 0;
    for (int other = 0; other < layout.rank(); ++other) {
      if (other == axis || layout.shape[other] == 1) continue;
      const Index step = std::abs(layout.strides[other]);
      if (step <= stride) reach += step * (layout.shape[other] - 1);
    }
    if (stride <= reach) return true;
  }
  return false;
}

}  // namespace

void check_layout(std::string_view operation, std::string_view name, const Layout& layout) {
  if (static_cast<unsigned>(layout.dtype) >= kDTypeCount) {
    fail_type(operation, name, " has an unknown type");
  }
  if (layout.strides.size() != layout.rank()) {
    fail_value(operation, name, " has shape ", layout.shape, " but strides ", layout.strides);
  }
  // Doubles cannot overflow here, and the limit is far too generous for their rounding to matter.
  double count = 1, span = 1;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const Index extent = layout.shape[axis];
    if (extent < 0) fail_value(operation, name, " has a negative size in ", layout.shape);
    if (extent <= 1) continue;
    count *= static_cast<double>(extent);
    span += std::abs(static_cast<double>(layout.strides[axis])) * static_cast<double>(extent - 1);
  }
  if (std::max(count, span) * static_cast<double>(size_of(layout.dtype)) > kMaxSpanBytes) {
    fail_value(operation, "the sizes of ", name, " overflow: shape ", layout.shape, ", strides ",
               layout.strides);
  }
}

void check_output_layout(std::string_view operation, std::string_view name, const Layout& layout,
                         const Dims& shape) {
  check_layout(operation, name, layout);
  if (layout.shape != shape) {
    fail_value(operation, name, " has shape ", layout.shape, " but must have ", shape);
  }
  if (!layout.empty() && may_overlap_itself(layout)) {
    fail_value(operation, name, " overlaps itself: shape ", layout.shape, ", strides ",
               layout.strides);
  }
}

void check_not_null(std::string_view operation, std::string_view name, const Layout& layout,
                    const void* data) {
  if (data == nullptr && !layout.empty()) fail_value(operation, name, " is a null pointer");
}

void check_address(std::string_view operation, std::string_view name, const Layout& layout,
                   const void* data) {
  const bool is_complex = layout.dtype == DType::c64 || layout.dtype == DType::c128;
  const Index alignment = size_of(layout.dtype) / (is_complex ? 2 : 1);
  const bool aligned = (reinterpret_cast<std::uintptr_t>(data) & (alignment - 1)) == 0;
  check_not_null(operation, name, layout, data);
  if (!aligned && !layout.empty())
    fail_value(operation, name, " is not aligned to ", alignment, " bytes");
}

bool may_overlap(const Layout& a, const void* a_data, const Layout& b, const void* b_data) {
  const Range in_a = footprint(a, a_data), in_b = footprint(b, b_data);
  if (in_a.end <= in_b.begin || in_b.end <= in_a.begin || a.empty() || b.empty()) return false;
  for (const Layout* layout : {&a, &b}) {
    for (int axis = 0; axis < layout->rank(); ++axis) {
      const Index period = std::abs(byte_stride(*layout, axis));
      if (period > 0 && apart_within_period(a, a_data, b, b_data, period)) return false;
    }
  }
  return true;
}

void check_input(std::string_view operation, std::string_view name, const Layout& input,
                 const void* input_data, const Layout& output, const void* output_data) {
  check_not_null(operation, name, input, input_data);
  if (may_overlap(input, input_data, output, output_data)) {
    fail_value(operation, "the output overlaps ", name);
  }
}

bool broadcast_shape(Dims& shape, const Dims& other) {
  Dims result;
  for (int back = std::max(shape.size(), other.size()); back > 0; --back) {
    const Index a = back <= shape.size() ? shape.from_end(back) : 1;
    const Index b = back <= other.size() ? other.from_end(back) : 1;
    if (a != b && a != 1 && b != 1) return false;
    result.push_back(a == 1 ? b : a);
  }
  shape = result;
  return true;
}

bool broadcast_strides(const Layout& layout, const Dims& shape, Dims& strides) {
  if (layout.rank() > shape.size()) return false;
  strides = Dims();
  for (int back = shape.size(); back > 0; --back) {
    const Index extent = back <= layout.rank() ? layout.shape.from_end(back) : 1;
    if (extent != 1 && extent != shape.from_end(back)) return false;
    strides.push_back(extent == 1 ? 0 : layout.strides.from_end(back));
  }
  return true;
}

}  // namespace tilewright
