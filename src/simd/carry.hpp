// Arithmetic through the carry flag, which compilers cannot keep alive from one step to the next.
#pragma once

#include <cstdint>

#include "base/arithmetic.hpp"

namespace tilewright {

/// A sum of full products of 64-bit words.
struct TripleWord {
  std::uint64_t low = 0, middle = 0, high = 0;

  TW_INLINE void add(std::uint64_t lower, std::uint64_t upper) {
#if defined(__x86_64__)
    asm("add %3, %0; adc %4, %1; adc $0, %2"
        : "+&r"(low), "+&r"(middle), "+r"(high)
        : "rme"(lower), "rme"(upper)
        : "cc");
#else
    __uint128_t sum = static_cast<__uint128_t>(middle) << 64 | low;
    high += __builtin_add_overflow(sum, static_cast<__uint128_t>(upper) << 64 | lower, &sum);
    low = static_cast<std::uint64_t>(sum);
    middle = static_cast<std::uint64_t>(sum >> 64);
#endif
  }

  TW_INLINE void add_product(std::uint64_t a, const std::uint64_t& b) {
#if defined(__x86_64__)
    asm("mulq %4; add %%rax, %0; adc %%rdx, %1; adc $0, %2"
        : "+r"(low), "+r"(middle), "+r"(high), "+a"(a)
        : "m"(b)
        : "rdx", "cc");
#else
    const __uint128_t product = static_cast<__uint128_t>(a) * b;
    add(static_cast<std::uint64_t>(product), static_cast<std::uint64_t>(product >> 64));
#endif
  }

  /// Removes the lowest word and returns it.
  TW_INLINE std::uint64_t shift_out() {
    const std::uint64_t word = low;
    *this = {middle, high, 0};
    return word;
  }
};

/// The low word of a·b + carry. The high word becomes the carry.
TW_INLINE std::uint64_t multiply_with_carry(std::uint64_t a, std::uint64_t b,
                                            std::uint64_t& carry) {
  const __uint128_t product = static_cast<__uint128_t>(a) * b;
  const std::uint64_t low = static_cast<std::uint64_t>(product) + carry;
  carry = static_cast<std::uint64_t>(product >> 64) + (low < carry ? 1 : 0);
  return low;
}

#if defined(__x86_64__)
// Single words first, then fours. `dec` and `lea` leave the carry flag alone.
#define TW_CARRY_STEP(op, at) \
  "mov " at "(%[a]), %[word];" op " " at "(%[b]), %[word]; mov %[word], " at "(%[out]);"
#define TW_CARRY_ADVANCE(bytes) \
  "lea " bytes "(%[a]), %[a]; lea " bytes "(%[b]), %[b]; lea " bytes "(%[out]), %[out];"
// clang-format off
#define TW_CARRY_CHAIN(op)                                                               \
  asm volatile("test %[ones], %[ones]; jz 2f;"                                           \
               "1:" TW_CARRY_STEP(op, "0") TW_CARRY_ADVANCE("8") "dec %[ones]; jnz 1b;"  \
               "2: jrcxz 4f;"                                                            \
               "3:" TW_CARRY_STEP(op, "0") TW_CARRY_STEP(op, "8")                        \
                    TW_CARRY_STEP(op, "16") TW_CARRY_STEP(op, "24")                      \
                    TW_CARRY_ADVANCE("32") "dec %%rcx; jnz 3b;"                          \
               "4:"                                                                      \
               : [out] "+r"(out), [a] "+r"(a), [b] "+r"(b), [ones] "+r"(ones),           \
                 "+c"(fours), [word] "=&r"(word), "=@ccc"(carry) : : "memory")
// clang-format on
#endif

/// `out` = `a` ± `b` over `count` words, lowest first. Returns the carry or borrow.
template <bool Subtract>
TW_INLINE bool carry_chain(std::uint64_t* out, const std::uint64_t* a, const std::uint64_t* b,
                           Index count) {
  bool carry = false;
#if defined(__x86_64__)
  std::uint64_t ones = count & 3, fours = count >> 2, word;
  if constexpr (Subtract) {
    TW_CARRY_CHAIN("sbb");
  } else {
    TW_CARRY_CHAIN("adc");
  }
#else
  for (Index i = 0; i < count; ++i) {
    const __uint128_t first = a[i], result = Subtract ? first - b[i] - carry : first + b[i] + carry;
    out[i] = static_cast<std::uint64_t>(result);
    carry = (result >> 64) != 0;
  }
#endif
  return carry;
}

}  // namespace tilewright
