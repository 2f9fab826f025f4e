#include "python_int.hpp"

#include <bit>

namespace tilewright::python {
namespace {

using bigint::kLimbBits;
using bigint::Limb;

/// A whole number of both digits and limbs, so that a block's shifts are constants.
constexpr int kBlockDigits = 32, kBlockLimbs = kBlockDigits * PyLong_SHIFT / kLimbBits;
static_assert(PyLong_SHIFT == 30);

digit* digits_of(PyObject* integer) {
#if PY_VERSION_HEX >= 0x030c0000
  return reinterpret_cast<PyLongObject*>(integer)->long_value.ob_digit;
#else
  return reinterpret_cast<PyLongObject*>(integer)->ob_digit;
#endif
}

void pack_block(const digit* digits, Limb* limbs) {
  Limb limb = 0;
#pragma GCC unroll 32
  for (int i = 0; i < kBlockDigits; ++i) {
    const int shift = i * PyLong_SHIFT % kLimbBits;
    limb |= Limb{digits[i]} << shift;
    if (shift + PyLong_SHIFT < kLimbBits) continue;
    *limbs++ = limb;
    limb = Limb{digits[i]} >> (kLimbBits - shift);
  }
}

void unpack_block(const Limb* limbs, digit* digits) {
#pragma GCC unroll 32
  for (int i = 0; i < kBlockDigits; ++i) {
    const int at = i * PyLong_SHIFT / kLimbBits, shift = i * PyLong_SHIFT % kLimbBits;
    Limb bits = limbs[at] >> shift;
    if (shift + PyLong_SHIFT > kLimbBits) bits |= limbs[at + 1] << (kLimbBits - shift);
    digits[i] = static_cast<digit>(bits) & PyLong_MASK;
  }
}

/// Converts block by block. The last, partial one goes through padded copies.
template <int kInBlock, int kOutBlock, class In, class Out>
void regroup(const In* in, Index in_count, Out* out, Index out_count,
             void (*convert)(const In*, Out*)) {
  for (; in_count >= kInBlock && out_count >= kOutBlock;
       in_count -= kInBlock, out_count -= kOutBlock) {
    convert(in, out);
    in += kInBlock;
    out += kOutBlock;
  }
  if (out_count == 0) return;
  In last_in[kInBlock] = {};
  Out last_out[kOutBlock];
  std::copy_n(in, in_count, last_in);
  convert(last_in, last_out);
  std::copy_n(last_out, out_count, out);
}

}  // namespace

IntDigits::IntDigits(nb::handle integer)
    : owner_(nb::borrow(integer)),
      digits_(digits_of(integer.ptr())),
      bits_(static_cast<Index>(_PyLong_NumBits(integer.ptr()))) {
  int overflow = 0;
  const long value = PyLong_AsLongAndOverflow(integer.ptr(), &overflow);
  negative_ = overflow != 0 ? overflow < 0 : value < 0;
}

void IntDigits::to_limbs(Limb* limbs) const {
  regroup<kBlockDigits, kBlockLimbs>(digits_, ceil_div(bits_, PyLong_SHIFT), limbs, limb_count(),
                                     pack_block);
}

nb::object int_from_limbs(bigint::Number magnitude, bool negative) {
  while (magnitude.size > 0 && magnitude.limbs[magnitude.size - 1] == 0) --magnitude.size;
  if (magnitude.size <= 1) {
    const nb::int_ value(magnitude.size == 0 ? 0 : magnitude.limbs[0]);
    return negative ? -value : nb::object(value);
  }
  const Index bits =
      magnitude.size * kLimbBits - std::countl_zero(magnitude.limbs[magnitude.size - 1]);
  const Index count = ceil_div(bits, PyLong_SHIFT);
  const auto fill = [&](digit* digits) {
    regroup<kBlockLimbs, kBlockDigits>(magnitude.limbs, magnitude.size, digits, count,
                                       unpack_block);
  };
#if PY_VERSION_HEX >= 0x030e0000
  void* digits = nullptr;
  PyLongWriter* writer = PyLongWriter_Create(negative ? 1 : 0, count, &digits);
  if (writer == nullptr) throw nb::python_error();
  fill(static_cast<digit*>(digits));
  return nb::steal(PyLongWriter_Finish(writer));
#else
  const nb::object value = nb::steal(reinterpret_cast<PyObject*>(_PyLong_New(count)));
  if (!value.is_valid()) throw nb::python_error();
  fill(digits_of(value.ptr()));
  return negative ? -value : value;
#endif
}

}  // namespace tilewright::python
