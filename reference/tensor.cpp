#include "reference/tensor.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

namespace tilewright::reference {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A 16-bit binary floating-point format, straight from its definition.
struct HalfFormat {
  int fraction_bits;

  int top_exponent() const { return (1 << (15 - fraction_bits)) - 1; }
  int bias() const { return top_exponent() / 2; }
  static double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
  }

  double decode(std::uint16_t bits) const {
    const int one = 1 << fraction_bits, exponent = (bits & 0x7fff) / one, fraction = bits % one;
    const double sign = bits >> 15 ? -1 : 1;
    if (exponent == top_exponent()) return fraction != 0 ? std::nan("") : sign * kInfinity;
    return sign * (exponent > 0 ? one + fraction : fraction) *
           power_of_two(std::max(exponent, 1) - bias() - fraction_bits);
  }

  std::uint16_t encode(double value) const {
    if (std::isnan(value)) return 0x7fff;
    const int sign = std::signbit(value) ? 0x8000 : 0, infinity = top_exponent() << fraction_bits;
    const int exponent = std::max(std::ilogb(value), 1 - bias());
    if (exponent > bias()) return sign | infinity;
    const double steps = std::rint(std::abs(value) * power_of_two(fraction_bits - exponent));
    return sign | (((exponent + bias() - 1) << fraction_bits) + static_cast<int>(steps));
  }
};

HalfFormat format_of(DType dtype) { return {dtype == DType::bf16 ? 7 : 10}; }

/// Calls `visit` with a pointer to the element as its C++ type.
template <class Visit>
auto with_element(const View& view, Index offset, const Visit& visit) {
  void* data = const_cast<void*>(view.data);
  switch (view.dtype) {
    case DType::f32:
      return visit(static_cast<float*>(data) + offset);
    case DType::f64:
      return visit(static_cast<double*>(data) + offset);
    case DType::bf16:
    case DType::f16:
      return visit(static_cast<std::uint16_t*>(data) + offset);
    case DType::i8:
    case DType::boolean:
      return visit(static_cast<std::int8_t*>(data) + offset);
    case DType::i32:
      return visit(static_cast<std::int32_t*>(data) + offset);
    default:
      fail_type("reference", "no scalar access to ", view.dtype);
  }
}

void write(const View& view, Index offset, double value) {
  with_element(view, offset, [&]<class T>(T* element) {
    if constexpr (std::is_same_v<T, std::uint16_t>) {
      *element = format_of(view.dtype).encode(value);
    } else if constexpr (std::is_integral_v<T>) {
      *element = static_cast<T>(std::isfinite(value) ? std::llrint(value) : -1);
    } else {
      *element = static_cast<T>(value);
    }
  });
}

template <class Next>
void generate(const View& view, Next next) {
  if (view.rank() == 0) return write(view, 0, next());
  for_each_index(view.shape.first(view.rank() - 1), [&](const Dims& row) {
    const Index start = offset_of(view, extended(row, {0}));
    for (Index i = 0; i < view.shape.from_end(1); ++i) {
      write(view, start + i * view.strides.from_end(1), next());
    }
  });
}

}  // namespace

double get_at(const View& view, Index offset) {
  return with_element(view, offset, [&]<class T>(T* element) -> double {
    if constexpr (std::is_same_v<T, std::uint16_t>) return format_of(view.dtype).decode(*element);
    return *element;
  });
}

void set_at(const MutableView& view, Index offset, double value) { write(view, offset, value); }

Index offset_of(const Layout& layout, const Dims& index) {
  Index offset = 0;
  for (int back = 1; back <= layout.rank(); ++back) {
    if (layout.shape.from_end(back) != 1) {
      offset += index.from_end(back) * layout.strides.from_end(back);
    }
  }
  return offset;
}

void for_each_index(const Dims& shape, const std::function<void(const Dims&)>& visit) {
  Dims index;
  for (Index extent : shape) {
    if (extent == 0) return;
    index.push_back(0);
  }
  for (;;) {
    visit(index);
    int axis = shape.size() - 1;
    while (axis >= 0 && ++index[axis] == shape[axis]) index[axis--] = 0;
    if (axis < 0) return;
  }
}

Dims extended(Dims index, std::initializer_list<Index> more) {
  for (Index value : more) index.push_back(value);
  return index;
}

MutableView parts_of(const View& array) {
  MutableView parts(const_cast<void*>(array.data), array);
  if (array.dtype != DType::c64 && array.dtype != DType::c128) return parts;
  parts.dtype = array.dtype == DType::c64 ? DType::f32 : DType::f64;
  for (int axis = 0; axis < array.rank(); ++axis) parts.strides[axis] *= 2;
  parts.shape.push_back(2);
  parts.strides.push_back(1);
  return parts;
}

void fill(const MutableView& view, double value) {
  generate(view, [value] { return value; });
}

void fill_random(const MutableView& view, std::uint64_t seed) {
  std::mt19937_64 engine(seed);
  generate(parts_of(view), [&] {
    const double unit = static_cast<double>(static_cast<std::int64_t>(engine())) * 0x1p-63;
    if (view.dtype == DType::boolean) return unit < 0 ? 0.0 : 1.0;
    return epsilon_of(view.dtype) > 0 ? unit : std::floor(unit * 128);
  });
}

double epsilon_of(DType dtype) {
  if (dtype == DType::f32 || dtype == DType::c64) return 0x1p-23;
  if (dtype == DType::f64 || dtype == DType::c128) return 0x1p-52;
  return dtype == DType::bf16 ? 0x1p-7 : dtype == DType::f16 ? 0x1p-10 : 0;
}

double relative_error(const View& actual, const View& expected) {
  if (actual.shape != expected.shape) return kInfinity;
  if (const View parts = parts_of(expected); parts.dtype != expected.dtype) {
    return relative_error(parts_of(actual), parts);
  }
  double error = 0, norm = 0;
  for_each_index(expected.shape, [&](const Dims& index) {
    const double got = get(actual, index), wanted = get(expected, index);
    if (std::isfinite(got) && std::isfinite(wanted)) {
      error += (got - wanted) * (got - wanted);
      norm += wanted * wanted;
    } else if (got != wanted && !(std::isnan(got) && std::isnan(wanted))) {
      error = kInfinity;
    }
  });
  return std::sqrt(norm > 0 ? error / norm : error);
}

Tensor::Tensor(DType element_type, const Dims& extents)
    : MutableView(nullptr, Layout(element_type, extents)),
      storage_("tensor", checked_product("tensor", size(), size_of(element_type))) {
  data = std::memset(storage_.data(), 0, storage_.bytes());
}

Tensor::Tensor(DType element_type, const Dims& extents, std::initializer_list<double> values)
    : Tensor(element_type, extents) {
  if (std::ssize(values) != size()) fail_value("tensor", values.size(), " values for ", extents);
  generate(*this, [next = values.begin()]() mutable { return *next++; });
}

Tensor Tensor::random(DType element_type, const Dims& extents, std::uint64_t seed) {
  Tensor tensor(element_type, extents);
  fill_random(tensor, seed);
  return tensor;
}

Tensor Tensor::copy_of(const View& source, DType element_type) {
  Tensor tensor(element_type, source.shape);
  const View target = tensor;
  Index offset = 0;
  for_each_index(source.shape,
                 [&](const Dims& index) { write(target, offset++, get(source, index)); });
  return tensor;
}

}  // namespace tilewright::reference
