// Products of natural numbers, stored as 64-bit limbs with the lowest first.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "tilewright/dtype.hpp"

namespace tilewright::reference {

using Limbs = std::vector<std::uint64_t>;

/// Limbs `first` onwards of an endless random number, so that its parts can be made apart.
Limbs random_limbs(Index count, std::uint64_t seed, Index first = 0);

/// The schoolbook product.
Limbs multiply_limbs(std::span<const std::uint64_t> a, std::span<const std::uint64_t> b);

/// A number's remainders modulo two primes near 2^63. They check, in linear time, products too
/// large for the schoolbook method: a wrong one passes about once in 2^126.
struct Remainders {
  std::array<std::uint64_t, 2> values{};

  /// Of `limbs`·2^(64·first).
  static Remainders of(std::span<const std::uint64_t> limbs, Index first = 0);
  Remainders operator+(const Remainders& other) const;
  Remainders operator*(const Remainders& other) const;
  bool operator==(const Remainders&) const = default;
};

}  // namespace tilewright::reference
