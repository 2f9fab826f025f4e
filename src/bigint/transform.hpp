// What the two forms of the transform product share.
#pragma once

#include <bit>

#include "bigint/limbs.hpp"
#include "bigint/moduli.hpp"
#include "simd/control.hpp"
#include "tilewright/runtime.hpp"

namespace tilewright::bigint {

inline constexpr std::string_view kOperation = "bigint.multiply";

/// The machine that a product is planned for. Tests shrink it to reach every path at small sizes.
struct Machine {
  const NttKernels* kernels;
  /// The words that a block may take to stay in a core's own cache. A power of two.
  Index cache_words;
  /// The kernels' `least_limbs`, adjusted to the CPU.
  Index least_limbs;
  int max_bits = kMaxCoefficientBits;

  static Machine on(Isa isa);
  static Machine current() { return on(active_isa()); }
};

/// The operands' sizes in limbs, with a ≥ b ≥ 1.
struct Sizes {
  Index a, b;
  bool square = false;
};

inline Index power_of_two_from(Index value) {
  return static_cast<Index>(std::bit_ceil<std::uint64_t>(value));
}

inline Index coefficients_in(Index limbs, int bits) { return ceil_div(limbs * kLimbBits, bits); }

/// For whole blocks of coefficients.
inline Index limbs_in(Index coefficients, int bits) { return coefficients * bits / kLimbBits; }

/// About one core's time for a product of this many coefficients.
inline double transform_nanoseconds(const NttKernels& kernels, Index length) {
  const auto levels = static_cast<double>(std::bit_width<std::uint64_t>(length));
  return 3 * kPrimeCount * kernels.nanoseconds_per_step * levels * static_cast<double>(length);
}

/// The bounds on the residues assume rounding to nearest, and a caller may have set another mode.
class DefaultRounding {
 public:
  DefaultRounding() {
    if (callers_ != kDefaultFloatMode) set_float_mode(kDefaultFloatMode);
  }
  ~DefaultRounding() {
    if (callers_ != kDefaultFloatMode) set_float_mode(callers_);
  }
  DefaultRounding(const DefaultRounding&) = delete;
  DefaultRounding& operator=(const DefaultRounding&) = delete;

 private:
  FloatMode callers_ = get_float_mode();
};

/// The residues of a product's coefficients, in rows of whole blocks.
struct ResidueRows {
  const Word* data;
  Index prime_pitch, row_pitch, width;
};

/// Turns `length` coefficients into `size` limbs, a row to a task. `spills` holds a value a row.
void recombine_rows(const NttKernels& kernels, const Recombination& how,
                    const ResidueRows& residues, Index length, Limb* product, Index size,
                    DoubleLimb* spills, int workers);

}  // namespace tilewright::bigint
