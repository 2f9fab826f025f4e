#include "bigint/product.hpp"

#include "base/errors.hpp"
#include "parallel/parallel.hpp"

namespace tilewright::bigint {
namespace {

/// A thread's part of the longer operand is at least this many times the shorter one.
constexpr Index kLeastPartRatio = 16;

int count_parts(const Machine& machine, const Sizes& sizes, bool small) {
  if (sizes.a < 2 * kLeastPartRatio * sizes.b ||
      !(small || CachedProduct::suits(machine, sizes, 1))) {
    return 1;
  }
  // A limb product takes about half a nanosecond, and a transform about as long as 32 of them.
  const double nanoseconds = 0.5 * static_cast<double>(sizes.a * lesser(sizes.b, 32));
  return static_cast<int>(lesser(workers_for(nanoseconds), sizes.a / (kLeastPartRatio * sizes.b)));
}

}  // namespace

bool prefers_karatsuba(const Machine& machine, const Sizes& sizes) {
  const Index least = machine.least_limbs;
  if (sizes.square) return 4 * sizes.b < 5 * least;
  // A longer operand reuses the shorter one's transform, and spreads the fixed costs.
  return 4 * sizes.b < least || (sizes.b < least && sizes.a * sizes.b < least * least);
}

Product::Product(const Machine& machine, const Sizes& sizes)
    : Product(machine, sizes, prefers_karatsuba(machine, sizes)) {}

Product::Product(const Machine& machine, const Sizes& sizes, bool small)
    : parts_(count_parts(machine, sizes, small)), method_([&]() -> Method {
        if (small) return KaratsubaProduct(sizes);
        const int threads = parts_ > 1 ? 1 : available_threads();
        if (CachedProduct::suits(machine, sizes, threads))
          return CachedProduct(machine, sizes, threads);
        return FourStepProduct(machine, sizes, threads);
      }()) {
  method_bytes_ =
      round_up(std::visit([](const auto& method) { return method.scratch_bytes(); }, method_),
               kCacheLineBytes);
  part_bytes_ =
      method_bytes_ + (parts_ > 1 ? round_up(2 * sizes.b * kLimbBytes, kCacheLineBytes) : 0);
}

void Product::run_method(Limb* product, Number a, Number b, std::byte* scratch) const {
  std::visit([&](const auto& method) { method.run(product, a, b, scratch); }, method_);
}

void Product::run(Limb* product, Number a, Number b, std::byte* scratch) const {
  if (parts_ == 1) return run_method(product, a, b, scratch);
  // The last limbs of a part would write into the next part's limbs, so their product waits aside.
  const auto seam = [&](Index part) {
    return reinterpret_cast<Limb*>(scratch + part * part_bytes_ + method_bytes_);
  };
  parallel_for(parts_, parts_, [&](Index part, int) {
    const Range range = split_range(a.size, parts_, part);
    const Index aside = part + 1 < parts_ ? b.size : 0;
    std::byte* const own = scratch + part * part_bytes_;
    run_method(product + range.begin, a.part(range.begin, range.size() - aside), b, own);
    if (aside > 0) run_method(seam(part), a.part(range.end - aside, aside), b, own);
  });
  for (Index part = 0; part + 1 < parts_; ++part) {
    const Index first = split_range(a.size, parts_, part).end - b.size;
    add_to(product + first, a.size + b.size - first, {seam(part), 2 * b.size});
  }
}

std::string Product::describe() const {
  return concat(std::visit([](const auto& method) { return method.describe(); }, method_),
                parts_ > 1 ? concat(", over ", parts_, " threads") : "");
}

}  // namespace tilewright::bigint
