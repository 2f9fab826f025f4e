// Element types.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tilewright/export.h"

namespace tilewright {

/// Sizes, strides and offsets.
using Index = std::int64_t;

/// Storage for the half types. Kernels widen them to fp32.
struct BFloat16 {
  std::uint16_t bits;
};
struct Float16 {
  std::uint16_t bits;
};

/// `c64` and `c128` are pairs of `f32` and `f64`; `boolean` is a byte.
enum class DType : int { f32, f64, bf16, f16, i8, i16, i32, i64, u64, boolean, c64, c128 };
inline constexpr int kDTypeCount = 12;

[[gnu::always_inline]] constexpr Index size_of(DType dtype) noexcept {
  constexpr std::int8_t kSizes[kDTypeCount] = {4, 8, 2, 2, 1, 2, 4, 8, 8, 1, 8, 16};
  return kSizes[static_cast<int>(dtype)];
}

/// NumPy's name for the type, such as "float32".
TW_API const char* name_of(DType dtype) noexcept;

namespace detail {
template <class T>
constexpr DType find_dtype() {
  if constexpr (std::is_same_v<T, float>) {
    return DType::f32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DType::f64;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return DType::bf16;
  } else if constexpr (std::is_same_v<T, Float16>) {
    return DType::f16;
  } else if constexpr (std::is_same_v<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    return sizeof(T) == 1   ? DType::i8
           : sizeof(T) == 2 ? DType::i16
           : sizeof(T) == 4 ? DType::i32
                            : DType::i64;
  } else if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
    return DType::u64;
  } else {
    // std::complex, recognised by its members so that this header stays light.
    static_assert(std::is_floating_point_v<decltype(T().imag())> && sizeof(T) <= 16);
    return sizeof(T) == 8 ? DType::c64 : DType::c128;
  }
}
}  // namespace detail

template <class T>
inline constexpr DType dtype_of = detail::find_dtype<std::remove_cv_t<T>>();

}  // namespace tilewright
