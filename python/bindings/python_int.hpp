// Python's integers to limbs and back. The public conversions move one byte at a time, which takes
// longer than multiplying, so these go to the integer's own digits.
#pragma once

#include "areas.hpp"
#include "bigint/limbs.hpp"

namespace tilewright::python {

/// The digits of an `int`, which it keeps alive.
class IntDigits {
 public:
  explicit IntDigits(nb::handle integer);

  bool negative() const { return negative_; }
  Index limb_count() const { return ceil_div(bits_, bigint::kLimbBits); }
  /// Writes the magnitude. It needs no GIL.
  void to_limbs(bigint::Limb* limbs) const;

 private:
  nb::object owner_;
  const digit* digits_;
  Index bits_;
  bool negative_;
};

nb::object int_from_limbs(bigint::Number magnitude, bool negative);

}  // namespace tilewright::python
