#include "tile/kernels.hpp"

#include "tilewright/runtime.hpp"

namespace tilewright {

// The level with dot instructions builds only the types that gain from it.

const ProductKernels* find_product_kernels(Isa isa, DType input) {
  const ProductKernels* kernels = TW_SELECT_KERNELS(isa, product_kernels)(input);
  return kernels != nullptr ? kernels : TW_SELECT_KERNELS_NO_DOT(isa, product_kernels)(input);
}

const SumKernels& find_sum_kernels(Isa isa, DType sum) {
  const SumKernels* kernels = TW_SELECT_KERNELS(isa, sum_kernels)(sum);
  return kernels != nullptr ? *kernels : *TW_SELECT_KERNELS_NO_DOT(isa, sum_kernels)(sum);
}

}  // namespace tilewright
