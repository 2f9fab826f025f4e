#include "reference/bigint.hpp"
#include "tilewright/c/mpi.h"
#include "world.hpp"

namespace tilewright::mpi {
namespace {

using bigint::Limb;
using reference::Limbs;

/// This rank's limbs, ending at an unmapped page.
testing::GuardedTensor own_limbs(const Limbs& whole) {
  const Block block = block_of(std::ssize(whole), MPI_COMM_WORLD);
  testing::GuardedTensor limbs({DType::u64, {block.count}});
  std::copy_n(whole.begin() + block.first, block.count, static_cast<Limb*>(limbs.data));
  return limbs;
}

/// Passing one vector twice passes one array twice.
void expect_product(const Limbs& a, const Limbs& b, Index piece_bytes) {
  Limbs whole(a.size() + b.size());
  bigint::multiply(whole.data(), a.data(), std::ssize(a), b.data(), std::ssize(b));
  const testing::GuardedTensor x = own_limbs(a), y = &a == &b ? x : own_limbs(b);
  const testing::GuardedTensor product = own_limbs(Limbs(whole.size(), 0x5555));
  multiply(MPI_COMM_WORLD, static_cast<Limb*>(product.data), static_cast<Limb*>(x.data),
           std::ssize(a), static_cast<Limb*>(y.data), std::ssize(b), piece_bytes);
  EXPECT_TRUE(testing::same_bits(product, own_limbs(whole)))
      << a.size() << " by " << b.size() << " limbs, in pieces of " << piece_bytes;
}

TEST(MpiProduct, RandomSizes) {
  testing::Random random(1);
  for (int round = 0; round < 30; ++round) {
    const auto any_limbs = [&] {
      const Index size = random.between(0, random.pick({3, 60, 6000}));
      return reference::random_limbs(size, random.next());
    };
    const Limbs a = any_limbs(), b = any_limbs();
    expect_product(a, random.one_in(5) ? a : b, random.pick<Index>({0, 1001, 8192}));
  }
}

TEST(MpiProduct, CarriesCrossEveryRank) {
  for (const Index size : {1, 2, 5, 24, 47, 48, 49, 96, 3000}) {
    const Limbs ones(size, ~Limb{0});
    expect_product(ones, ones, 0);
    // (2^n + 2)/3 · 3 = 2^n + 2: one carry from the lowest limb runs through ones to the highest.
    Limbs third(2 * size, 0x5555'5555'5555'5555);
    third[0] += 1;
    expect_product(third, {3}, 0);
    // The same with a factor long enough that whole rows spill into each other.
    Limbs triple(size, ~Limb{0});
    triple.push_back(2);
    expect_product(third, triple, 0);
  }
}

TEST(MpiProduct, RanksOnDifferentCpus) {
  const int threads = get_num_threads();
  set_num_threads(1 + world_rank() % 2);
  if (world_rank() == 1) set_max_isa(testing::supported_isas().front());
  expect_product(reference::random_limbs(150'001, 1), reference::random_limbs(120'000, 2), 0);
  set_max_isa(cpu_info().best_isa);
  set_num_threads(threads);
}

TEST(MpiProduct, FromC) {
  tw_mpi_block block{}, own{};
  EXPECT_EQ(tw_mpi_block_of(1, MPI_COMM_WORLD, &own), TW_OK);
  EXPECT_EQ(tw_mpi_block_of(2, MPI_COMM_WORLD, &block), TW_OK);
  const Limb a = ~Limb{0}, b = 3, expected[] = {~Limb{0} - 2, 2};
  Limb product[2] = {};
  EXPECT_EQ(tw_mpi_multiply(MPI_COMM_WORLD, product, own.count > 0 ? &a : nullptr, 1, &b, 1),
            TW_OK);
  for (Index i = 0; i < block.count; ++i) EXPECT_EQ(product[i], expected[block.first + i]);
}

}  // namespace
}  // namespace tilewright::mpi
