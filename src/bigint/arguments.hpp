// The checks on a product's arguments. They cost less than the smallest product does.
#pragma once

#include "base/errors.hpp"
#include "bigint/transform.hpp"
#include "tilewright/bigint.hpp"

namespace tilewright::bigint {

static_assert(coefficient_bits(kMaxProductLimbs / 2) >= kMinCoefficientBits);
static_assert(kMaxProductLimbs * kLimbBits / kMinCoefficientBits <= Index{1} << kMaxDepth);

inline void check_sizes(std::string_view operation, Index a_size, Index b_size) {
  if (a_size < 0 || b_size < 0) {
    fail_value(operation, "sizes must not be negative, but are ", a_size, " and ", b_size);
  }
  if (a_size > kMaxProductLimbs - b_size) {
    fail_value(operation, "a product has at most ", kMaxProductLimbs,
               " limbs, but the operands have ", a_size, " and ", b_size);
  }
}

/// For numbers that are not empty.
TW_INLINE bool overlap(Number first, Number second) {
  const auto distance = reinterpret_cast<std::uintptr_t>(first.limbs + first.size) -
                        reinterpret_cast<std::uintptr_t>(second.limbs) - 1;
  return distance < static_cast<std::uintptr_t>((first.size + second.size) * kLimbBytes - 1);
}

TW_INLINE bool is_aligned(const Limb* limbs) {
  return reinterpret_cast<std::uintptr_t>(limbs) % sizeof(Limb) == 0;
}

inline void check_limbs(std::string_view operation, Number product, Number a, Number b) {
  for (const auto& [name, number] : {std::pair("product", product), {"a", a}, {"b", b}}) {
    if (number.size == 0) continue;
    if (number.limbs == nullptr) fail_value(operation, name, " is a null pointer");
    if (!is_aligned(number.limbs)) fail_value(operation, name, " is not aligned to 8 bytes");
  }
  if (product.size > 0 &&
      ((a.size > 0 && overlap(product, a)) || (b.size > 0 && overlap(product, b)))) {
    fail_value(operation, "the product overlaps an operand");
  }
}

}  // namespace tilewright::bigint
