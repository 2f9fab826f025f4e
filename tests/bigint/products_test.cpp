#include <cfenv>
#include <cmath>

#include "bigint/product.hpp"
#include "reference/bigint.hpp"
#include "support/guarded_tensor.hpp"
#include "support/isa_test.hpp"
#include "tilewright/bigint.hpp"

namespace tilewright::bigint {
namespace {

using reference::Limbs;
using reference::random_limbs;
using reference::Remainders;
using testing::GuardedTensor;
using testing::Random;

TW_ISA_SUITE(Bigint);

/// Long runs of zeros and ones, which make carries travel.
Limbs runs_of_bits(Index size, Random& random) {
  Limbs limbs(size);
  for (Index i = 0; i < size;) {
    const Limb value = random.pick<Limb>({0, ~Limb{0}, ~Limb{0}, 1, ~Limb{0} << 31});
    const Index count = lesser(random.between(1, random.one_in(4) ? size : 6), size - i);
    std::fill_n(limbs.begin() + i, count, value);
    i += count;
  }
  return limbs;
}

Limbs any_limbs(Index size, Random& random) {
  return random.one_in(2) ? random_limbs(size, random.next()) : runs_of_bits(size, random);
}

/// Ends at an unmapped page.
GuardedTensor guarded_copy(const Limbs& limbs) {
  GuardedTensor copy({DType::u64, {std::ssize(limbs)}});
  std::copy(limbs.begin(), limbs.end(), static_cast<Limb*>(copy.data));
  return copy;
}

/// Calls `run(product, a, b)` on guarded arrays. Passing one vector twice passes one array twice.
template <class Run>
::testing::AssertionResult is_exact(const Limbs& a, const Limbs& b, const Run& run) {
  const GuardedTensor a_copy = guarded_copy(a), b_copy = &a == &b ? a_copy : guarded_copy(b);
  const GuardedTensor out({DType::u64, {std::ssize(a) + std::ssize(b)}});
  const std::span product(static_cast<Limb*>(out.data), a.size() + b.size());
  run(product.data(), Number{static_cast<Limb*>(a_copy.data), std::ssize(a)},
      Number{static_cast<Limb*>(b_copy.data), std::ssize(b)});
  const bool exact = a.size() * b.size() <= 100'000
                         ? Limbs(product.begin(), product.end()) == reference::multiply_limbs(a, b)
                         : Remainders::of(product) == Remainders::of(a) * Remainders::of(b);
  if (exact) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "wrong at " << a.size() << " by " << b.size() << " limbs";
}

::testing::AssertionResult is_exact(const Limbs& a, const Limbs& b) {
  return is_exact(a, b, [](Limb* product, Number x, Number y) {
    const Limb top = multiply(product, x.limbs, x.size, y.limbs, y.size);
    EXPECT_EQ(top, x.size + y.size > 0 ? product[x.size + y.size - 1] : 0);
  });
}

/// Runs one method on guarded scratch that is full of ones.
template <class Method>
::testing::AssertionResult is_exact_by(const Method& method, const Limbs& a, const Limbs& b) {
  const GuardedTensor scratch({DType::i8, {round_up(method.scratch_bytes(), kCacheLineBytes)}});
  return is_exact(a, b,
                  [&](Limb* product, Number x, Number y) {
                    method.run(product, x, y, static_cast<std::byte*>(scratch.data));
                  })
         << ": " << method.describe();
}

Machine small_machine(Index cache_words, int max_bits = kMaxCoefficientBits) {
  return {Machine::current().kernels, cache_words, 1, max_bits};
}

/// (2^n − 1)² = 2^2n − 2^(n+1) + 1, whose coefficients are the largest possible.
void expect_square_of_ones(Index size) {
  const Limbs ones(size, ~Limb{0}), copy(size, ~Limb{0});
  Limbs expected(2 * size, ~Limb{0}), product(2 * size);
  std::fill_n(expected.begin(), size, 0);
  expected[0] = 1;
  expected[size] -= 1;
  square(product.data(), ones.data(), size);
  EXPECT_TRUE(product == expected) << "the square of " << size << " limbs";
  multiply(product.data(), ones.data(), size, copy.data(), size);
  EXPECT_TRUE(product == expected) << "the product of " << size << " limbs";
}

/// The largest size at which the bound on the coefficients allows this width.
Index last_size_with(int bits) { return max_terms(bits) * bits / kLimbBits; }

TEST(BigintSmall, EveryPairOfSizes) {
  Random random(1);
  for (Index a = 0; a <= 66; ++a) {
    const Limbs x = any_limbs(a, random);
    ASSERT_TRUE(is_exact(x, x));
    for (Index b = 0; b <= 66; ++b) ASSERT_TRUE(is_exact(x, any_limbs(b, random)));
  }
}

TEST(BigintSmall, KaratsubaAtAnySize) {
  Random random(2);
  for (int round = 0; round < 400; ++round) {
    const Index b = random.between(1, 300),
                a = b + random.between(0, random.pick<Index>({2, 2 * b}));
    const Limbs x = any_limbs(a, random);
    ASSERT_TRUE(is_exact_by(KaratsubaProduct({a, b}), x, any_limbs(b, random)));
    ASSERT_TRUE(is_exact_by(KaratsubaProduct({a, a, true}), x, x));
  }
}

TEST_P(Bigint, RandomSizes) {
  Random random(3);
  for (int round = 0; round < 40; ++round) {
    set_num_threads(random.pick({1, 2, 3}));
    const Limbs a = any_limbs(random.between(1, random.pick({300, 3000})), random);
    ASSERT_TRUE(is_exact(a, any_limbs(random.between(1, random.pick({300, 1500})), random)));
    if (round % 4 == 0) {
      ASSERT_TRUE(is_exact(a, a));
    }
  }
}

TEST_P(Bigint, CachedProductAtEveryWidth) {
  Random random(4);
  for (int round = 0; round < 60; ++round) {
    const int bits = kMaxCoefficientBits - round % 10 * 2;
    const Index b = random.between(1, 400), a = random.one_in(4) ? b : b + random.between(0, 1500);
    const Sizes sizes{a, b, a == b};
    const Machine machine = small_machine(128, bits);
    ASSERT_TRUE(CachedProduct::suits(machine, sizes, 1));
    const Limbs x = any_limbs(a, random), y = any_limbs(b, random);
    ASSERT_TRUE(is_exact_by(CachedProduct(machine, sizes, 1), x, sizes.square ? x : y));
  }
}

TEST_P(Bigint, FourStepWithAnyRows) {
  Random random(5);
  set_num_threads(3);
  for (int round = 0; round < 30; ++round) {
    const Index b = random.between(1, 2000), a = random.one_in(4) ? b : b + random.between(0, 5000);
    const Sizes sizes{a, b, a == b};
    const Machine machine =
        small_machine(random.pick({128, 4096}), kMaxCoefficientBits - round % 10 * 2);
    const Limbs x = any_limbs(a, random), y = any_limbs(b, random);
    ASSERT_TRUE(
        is_exact_by(FourStepProduct(machine, sizes, random.pick({1, 3})), x, sizes.square ? x : y));
  }
}

TEST_P(Bigint, ThreadsShareALongOperand) {
  Random random(6);
  set_num_threads(3);
  for (const Index b : {1, 40, 600}) {
    const Index a = b < 10 ? 40'001 : 50 * b + 7;
    const Product method(Machine::current(), {a, b});
    EXPECT_NE(method.describe().find("over 3 threads"), std::string::npos);
    ASSERT_TRUE(is_exact_by(method, runs_of_bits(a, random), Limbs(b, ~Limb{0})));
  }
}

TEST_P(Bigint, OnesAroundEveryThreshold) {
  const Index least = Machine::current().least_limbs;
  for (const Index threshold :
       {Index{kMaxStripHeight}, Index{kMaxSquareBlock}, kKaratsubaLimbs, kKaratsubaSquareLimbs,
        least, least * 3 / 2, Index{256}, last_size_with(96), last_size_with(94)}) {
    for (Index size = threshold - 1; size <= threshold + 1; ++size) expect_square_of_ones(size);
  }
}

TEST_P(Bigint, OnesAroundEveryLargeThreshold) {
  set_num_threads(1);
  Index four_step = 1 << 20;
  for (Index step = four_step / 2; step > 0; step /= 2) {
    const Index size = four_step - step;
    if (!CachedProduct::suits(Machine::current(), {size, size}, 1)) four_step = size;
  }
  for (const Index size : {four_step - 1, four_step, last_size_with(92), last_size_with(92) + 1}) {
    expect_square_of_ones(size);
  }
}

TEST_P(Bigint, LargeRandomProducts) {
  for (const int threads : {1, 2, 5}) {
    set_num_threads(threads);
    const Index size = 30'000 * threads + 17;
    ASSERT_TRUE(is_exact(random_limbs(size, 1), random_limbs(size / 2, 2)));
  }
}

TEST_P(Bigint, AnyRoundingModeIsExactAndKept) {
  const Limbs a = random_limbs(1500, 1), b = random_limbs(1400, 2);
  for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
    std::fesetround(mode);
    const FloatMode before = get_float_mode();
    EXPECT_TRUE(is_exact(a, b));
    EXPECT_EQ(get_float_mode(), before);
  }
  std::fesetround(FE_TONEAREST);
}

TEST_P(Bigint, PlansRunInTheCallersWorkspace) {
  const Limbs a = random_limbs(1100, 1), b = random_limbs(2500, 2);
  for (const bool squares : {false, true}) {
    const Plan plan = squares ? Plan::for_square(1100) : Plan(1100, 2500);
    const GuardedTensor workspace({DType::i8, {plan.workspace_bytes() + 3}});
    EXPECT_TRUE(is_exact(a, squares ? a : b, [&](Limb* product, Number x, Number y) {
      plan.run(product, x.limbs, y.limbs,
               Workspace(static_cast<std::byte*>(workspace.data), plan.workspace_bytes()));
    }));
  }
}

TEST(BigintBound, TheWidestCoefficientsStayUnderTheProductOfThePrimes) {
  long double modulus = 1;
  for (const std::uint64_t prime : kPrimes) modulus *= static_cast<long double>(prime);
  for (Index limbs = 1; limbs <= kMaxProductLimbs / 2; limbs += limbs / 3 + 1) {
    const int bits = coefficient_bits(limbs);
    const auto terms = static_cast<long double>(coefficients_in(limbs, bits));
    EXPECT_LT(std::ldexp(terms, 2 * bits), modulus) << limbs;
  }
}

TEST(BigintBound, LengthsGrowSmoothly) {
  for (Index limbs = 100'000; limbs < 100'000'000; limbs += limbs / 7) {
    const FourStep stages(Machine::current(), {limbs, limbs}, 1);
    EXPECT_LT(stages.rows() * stages.columns(), stages.length() * 17 / 16) << limbs;
  }
}

}  // namespace
}  // namespace tilewright::bigint
