// One row of kernels for each input type.
#include "tile/kernels/dots.hpp"
#include "tile/kernels/pack.hpp"
#include "tile/kernels/streamed.hpp"

namespace tilewright::TW_ISA {
namespace {

template <class Atom>
constexpr auto row_offset_finder() -> decltype(ProductKernels::find_row_offsets) {
  if constexpr (Atom::kOffsetB) return find_row_offsets<Atom>;
  return nullptr;
}

template <class Input, class Atom = AtomFor<Input>>
constexpr ProductKernels kKernels = {
    .operand = dtype_of<typename Atom::Operand>,
    .sum = dtype_of<typename Atom::Sum>,
    .word_bytes = sizeof(typename Atom::Sum),
    .group = Atom::kGroup,
    .lanes = kLanes<typename Atom::Sum>,
    .tile_rows = kTileRows,
    .tile_vectors = kTileVectors,
    .dot_rows = kTallestDots<Atom>,
    .rounds_to_bf16 = RoundsToBf16<typename Atom::Mac>,
    .masks_lanes = kMasksLanes,
    .pack_rows = pack_rows<Atom>,
    .pack_panels = pack_panels<Atom>,
    .pack_weights = pack_weights<Atom>,
    .find_row_offsets = row_offset_finder<Atom>(),
    .multiply = multiply<typename Atom::Mac>,
    .multiply_streamed = multiply_streamed<Atom>,
    .multiply_dots = multiply_dots<Atom>,
    .spin_at_peak = spin_at_peak<typename Atom::Mac>,
};

}  // namespace

const ProductKernels* product_kernels(DType input) {
  if (input == DType::bf16) return &kKernels<BFloat16>;
  if (input == DType::i8) return &kKernels<std::int8_t>;
#if !defined(__AVX512BF16__)
  if (input == DType::f32) return &kKernels<float>;
  if (input == DType::f64) return &kKernels<double>;
  if (input == DType::f16) return &kKernels<Float16>;
#endif
  return nullptr;
}

}  // namespace tilewright::TW_ISA
