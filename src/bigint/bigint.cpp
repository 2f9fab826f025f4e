#include "tilewright/bigint.hpp"

#include "base/available_memory.hpp"
#include "base/environment.hpp"
#include "base/memory.hpp"
#include "bigint/arguments.hpp"
#include "bigint/product.hpp"

namespace tilewright::bigint {
namespace {

/// Up to here the shortest way to the schoolbook product matters, and threads never do.
constexpr std::uint64_t kQuickLimbs = 256;

/// The product's sizes. An empty operand is planned as one limb, and never run.
Sizes sorted_sizes(Index a_size, Index b_size, bool square) {
  check_sizes(kOperation, a_size, b_size);
  return {std::max<Index>({a_size, b_size, 1}), greater(lesser(a_size, b_size), 1), square};
}

void run_checked(const Product& method, Limb* product, Number a, Number b, Workspace workspace) {
  const Index size = a.size + b.size;
  check_limbs(kOperation, {product, size}, a, b);
  if (a.size < b.size) std::swap(a, b);
  if (b.size == 0) return static_cast<void>(std::fill_n(product, size, 0));
  // The product counts too, as its pages are usually still untouched.
  if (workspace.empty())
    check_available_memory(kOperation, method.scratch_bytes() + size * kLimbBytes);
  const Scratch scratch(kOperation, method.scratch_bytes(), workspace);
  method.run(product, a, b, scratch.data());
}

[[gnu::noinline]] Limb multiply_any(Limb* product, Number a, Number b) {
  const Sizes sizes = sorted_sizes(a.size, b.size, a == b);
  const DefaultRounding rounding;
  run_checked(Product(Machine::current(), sizes), product, a, b, {});
  return a.size + b.size > 0 ? product[a.size + b.size - 1] : 0;
}

/// For valid arguments with kQuickLimbs ≥ a.size ≥ b.size ≥ 1.
[[gnu::noinline]] Limb multiply_quickly(Limb* product, Number a, Number b) {
  if (b.size >= kKaratsubaLimbs &&
      !prefers_karatsuba(Machine::current(), {a.size, b.size, a == b})) {
    return multiply_any(product, a, b);
  }
  if (b.size < kKaratsubaLimbs) {
    a == b ? schoolbook_square(product, a) : schoolbook_multiply(product, a, b);
  } else {
    Limb scratch[karatsuba_scratch_limbs(kQuickLimbs)];
    karatsuba(product, a, b, scratch);
  }
  return product[a.size + b.size - 1];
}

}  // namespace

Limb multiply(Limb* product, const Limb* a, Index a_size, const Limb* b, Index b_size) {
  const auto address = [](const Limb* limbs) { return reinterpret_cast<std::uintptr_t>(limbs); };
  const Number out{product, static_cast<Index>(static_cast<std::uint64_t>(a_size) + b_size)};
  const bool plain = ((a_size - std::uint64_t{1}) | (b_size - std::uint64_t{1})) < kQuickLimbs &&
                     product != nullptr && a != nullptr && b != nullptr &&
                     (address(product) | address(a) | address(b)) % sizeof(Limb) == 0 &&
                     !overlap(out, {a, a_size}) && !overlap(out, {b, b_size});
  if (!plain) [[unlikely]] {
    return multiply_any(product, {a, a_size}, {b, b_size});
  }
  if (out.size == 2) {
    const DoubleLimb both = static_cast<DoubleLimb>(a[0]) * b[0];
    product[0] = static_cast<Limb>(both);
    return product[1] = static_cast<Limb>(both >> kLimbBits);
  }
  if (a_size < b_size) {
    std::swap(a, b);
    std::swap(a_size, b_size);
  }
  if (a == b && a_size == b_size && a_size <= kMaxSquareBlock)
    return kSquareBlocks[a_size - 1](product, a);
  if (b_size > kMaxStripHeight) return multiply_quickly(product, {a, a_size}, {b, b_size});
  return kFirstStrips[b_size - 1](product, a, a_size, b);
}

void square(Limb* product, const Limb* a, Index size) { multiply(product, a, size, a, size); }

struct Plan::Impl {
  Index a_size, b_size;
  bool square;
  Product method;
};

Plan::Plan(Index a_size, Index b_size, bool square) {
  const DefaultRounding rounding;
  const Product method(Machine::current(), sorted_sizes(a_size, b_size, square));
  impl_ = std::make_shared<const Impl>(Impl{a_size, b_size, square, method});
  if (verbose()) log_plan(concat(kOperation, ": ", describe()));
}

Plan::Plan(Index a_size, Index b_size) : Plan(a_size, b_size, false) {}

Plan Plan::for_square(Index size) { return {size, size, true}; }

void Plan::run(Limb* product, const Limb* a, const Limb* b, Workspace workspace) const {
  if (impl_->square && a != b) fail_value(kOperation, "a plan for a square needs a == b");
  const DefaultRounding rounding;
  run_checked(impl_->method, product, {a, impl_->a_size}, {b, impl_->b_size}, workspace);
}

Index Plan::workspace_bytes() const noexcept {
  return Scratch::workspace_bytes(impl_->method.scratch_bytes());
}

std::string Plan::describe() const { return impl_->method.describe(); }

}  // namespace tilewright::bigint
