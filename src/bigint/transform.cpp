#include "bigint/transform.hpp"

#include "parallel/parallel.hpp"

namespace tilewright::bigint {
namespace {

/// The first Zen cores run a 256-bit instruction as two.
bool halves_vectors() {
#if defined(__x86_64__)
  return __builtin_cpu_is("znver1");
#else
  return false;
#endif
}

}  // namespace

Machine Machine::on(Isa isa) {
  static const auto cache_words = static_cast<Index>(
      std::bit_floor<std::uint64_t>(std::clamp<Index>(cpu_info().l2_bytes, 256 << 10, 1 << 20)) /
      (2 * sizeof(Word)));
  const NttKernels& kernels = TW_SELECT_KERNELS(isa, ntt_kernels)();
  return {&kernels, cache_words,
          kernels.least_limbs * (isa == Isa::avx2 && halves_vectors() ? 2 : 1)};
}

void recombine_rows(const NttKernels& kernels, const Recombination& how,
                    const ResidueRows& residues, Index length, Limb* product, Index size,
                    DoubleLimb* spills, int workers) {
  const Index rows = ceil_div(length, residues.width),
              row_limbs = limbs_in(residues.width, how.bits);
  const auto limbs_of = [&](Index row) {
    return row + 1 < rows ? row_limbs : size - row * row_limbs;
  };
  parallel_for(rows, workers, [&](Index row, int) {
    const Index count = lesser(residues.width, round_up(length - row * residues.width, kBlockSize));
    spills[row] =
        kernels.recombine(how, residues.data + row * residues.row_pitch, residues.prime_pitch,
                          count, product + row * row_limbs, limbs_of(row));
  });
  DoubleLimb carry = 0;
  for (Index row = 1; row < rows; ++row) {
    carry = add_carry(product + row * row_limbs, limbs_of(row), carry + spills[row - 1]);
  }
}

}  // namespace tilewright::bigint
