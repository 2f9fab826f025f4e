// Choosing an algorithm for two sizes, and sharing a lopsided product out over threads.
#pragma once

#include <variant>

#include "bigint/cached_product.hpp"
#include "bigint/four_step.hpp"
#include "bigint/schoolbook.hpp"

namespace tilewright::bigint {

/// Whether Karatsuba's method, which includes schoolbook, is faster than a transform.
bool prefers_karatsuba(const Machine& machine, const Sizes& sizes);

class KaratsubaProduct {
 public:
  explicit KaratsubaProduct(const Sizes& sizes) : sizes_(sizes) {}

  Index scratch_bytes() const { return karatsuba_scratch_limbs(sizes_.b) * kLimbBytes; }
  static void run(Limb* product, Number a, Number b, std::byte* scratch) {
    if (a.size < b.size) std::swap(a, b);
    karatsuba(product, a, b, reinterpret_cast<Limb*>(scratch));
  }
  std::string describe() const {
    const Index threshold = sizes_.square ? kKaratsubaSquareLimbs : kKaratsubaLimbs;
    return sizes_.b < threshold ? "schoolbook" : "Karatsuba";
  }

 private:
  Sizes sizes_;
};

/// Make and run it under `DefaultRounding`.
class Product {
 public:
  Product(const Machine& machine, const Sizes& sizes);

  Index scratch_bytes() const { return parts_ * part_bytes_; }
  void run(Limb* product, Number a, Number b, std::byte* scratch) const;
  std::string describe() const;

 private:
  using Method = std::variant<KaratsubaProduct, CachedProduct, FourStepProduct>;
  Product(const Machine& machine, const Sizes& sizes, bool small);
  void run_method(Limb* product, Number a, Number b, std::byte* scratch) const;

  /// More than one part means that each thread multiplies its own part of the longer operand.
  int parts_;
  Method method_;
  Index method_bytes_, part_bytes_;
};

}  // namespace tilewright::bigint
