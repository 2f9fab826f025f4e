#include "reference/bigint.hpp"

namespace tilewright::reference {
namespace {

using Wide = __uint128_t;

constexpr std::uint64_t kCheckPrimes[] = {(1ULL << 63) - 25, (1ULL << 63) - 165};

}  // namespace

Limbs random_limbs(Index count, std::uint64_t seed, Index first) {
  Limbs limbs(count);
  for (Index i = 0; i < count; ++i) {
    // Two rounds of folding a full product spread every bit of the position over the limb.
    std::uint64_t value = (seed << 48) + first + i;
    for (const std::uint64_t odd : {0x9e3779b97f4a7c15ULL, 0xd1b54a32d192ed03ULL}) {
      const Wide product = Wide{value ^ (odd >> 1)} * odd;
      value = static_cast<std::uint64_t>(product ^ (product >> 64));
    }
    limbs[i] = value;
  }
  return limbs;
}

Limbs multiply_limbs(std::span<const std::uint64_t> a, std::span<const std::uint64_t> b) {
  Limbs product(a.size() + b.size());
  for (std::size_t i = 0; i < a.size(); ++i) {
    Wide carry = 0;
    for (std::size_t j = 0; j < b.size(); ++j, carry >>= 64) {
      carry += Wide{a[i]} * b[j] + product[i + j];
      product[i + j] = static_cast<std::uint64_t>(carry);
    }
    product[i + b.size()] = static_cast<std::uint64_t>(carry);
  }
  return product;
}

Remainders Remainders::of(std::span<const std::uint64_t> limbs, Index first) {
  Remainders result, weight;
  for (int k = 0; k < 2; ++k) {
    for (auto limb = limbs.rbegin(); limb != limbs.rend(); ++limb) {
      result.values[k] = (Wide{result.values[k]} << 64 | *limb) % kCheckPrimes[k];
    }
    weight.values[k] = (Wide{1} << 64) % kCheckPrimes[k];
  }
  for (; first != 0; first /= 2, weight = weight * weight) {
    if (first % 2 == 1) result = result * weight;
  }
  return result;
}

Remainders Remainders::operator+(const Remainders& other) const {
  Remainders sum;
  for (int k = 0; k < 2; ++k) sum.values[k] = (values[k] + other.values[k]) % kCheckPrimes[k];
  return sum;
}

Remainders Remainders::operator*(const Remainders& other) const {
  Remainders product;
  for (int k = 0; k < 2; ++k)
    product.values[k] = Wide{values[k]} * other.values[k] % kCheckPrimes[k];
  return product;
}

}  // namespace tilewright::reference
