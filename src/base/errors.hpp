// Throwing errors that name the operation and the cause.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "tilewright/view.hpp"

namespace tilewright {

void append_text(std::string& text, std::string_view part);
void append_text(std::string& text, double part);
void append_text(std::string& text, DType part);
void append_text(std::string& text, const Dims& part);
template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
void append_text(std::string& text, T part) {
  text += std::to_string(part);
}

/// Joins strings, numbers, types and shapes.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (append_text(text, parts), ...);
  return text;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, std::string_view operation,
                                                 const Parts&... cause) {
  throw Error(code, concat(operation, ": ", cause...));
}

template <class... Parts>
[[noreturn]] void fail_value(std::string_view operation, const Parts&... cause) {
  fail(ErrorCode::invalid_value, operation, cause...);
}

template <class... Parts>
[[noreturn]] void fail_type(std::string_view operation, const Parts&... cause) {
  fail(ErrorCode::invalid_type, operation, cause...);
}

inline Index checked_product(std::string_view operation, Index a, Index b) {
  Index product;
  if (__builtin_mul_overflow(a, b, &product)) fail_value(operation, "sizes overflow 64 bits");
  return product;
}

inline Index checked_sum(std::string_view operation, Index a, Index b) {
  Index sum;
  if (__builtin_add_overflow(a, b, &sum)) fail_value(operation, "sizes overflow 64 bits");
  return sum;
}

}  // namespace tilewright
