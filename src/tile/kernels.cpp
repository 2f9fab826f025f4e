#include "tile/kernels.hpp"

#include "tilewright/runtime.hpp"

namespace tilewright {

const ProductKernels* find_product_kernels(Isa isa, DType input) {
  // The level with dot instructions builds only the types that use them.
  const ProductKernels* kernels = TW_SELECT_KERNELS(isa, product_kernels)(input);
  return kernels != nullptr ? kernels : TW_SELECT_KERNELS_NO_DOT(isa, product_kernels)(input);
}

const SumKernels& find_sum_kernels(Isa isa, DType sum) {
  return *TW_SELECT_KERNELS_NO_DOT(isa, sum_kernels)(sum);
}

}  // namespace tilewright
