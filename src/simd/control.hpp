// The processor's control state, for code that is compiled only once.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#elif !defined(__aarch64__)
#include <cfenv>
#endif

namespace tilewright {

/// The rounding mode and the treatment of subnormal numbers.
using FloatMode = std::uint64_t;

#if defined(__x86_64__)
inline constexpr FloatMode kDefaultFloatMode = 0x1f80;
inline constexpr unsigned kExceptionFlags = 0x3f;
inline FloatMode get_float_mode() { return _mm_getcsr() & ~kExceptionFlags; }
inline void set_float_mode(FloatMode mode) { _mm_setcsr(mode | (_mm_getcsr() & kExceptionFlags)); }
inline void spin_pause() { _mm_pause(); }
#elif defined(__aarch64__)
inline constexpr FloatMode kDefaultFloatMode = 0;
inline FloatMode get_float_mode() {
  FloatMode mode;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
inline void set_float_mode(FloatMode mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
inline void spin_pause() { asm volatile("yield"); }
#else
inline constexpr FloatMode kDefaultFloatMode = FE_TONEAREST;
inline FloatMode get_float_mode() { return std::fegetround(); }
inline void set_float_mode(FloatMode mode) { std::fesetround(static_cast<int>(mode)); }
inline void spin_pause() {}
#endif

}  // namespace tilewright
