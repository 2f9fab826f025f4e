// The Vitis kernel. Define MMULT_BROADCAST for the form that broadcasts its operands.
#include "mmult.hpp"

#include "tiled_product.hpp"

extern "C" void mmult(const int* a, const int* b, int* c, int a_row, int a_col, int b_col) {
#pragma HLS INTERFACE m_axi port = a offset = slave bundle = gmem0
#pragma HLS INTERFACE m_axi port = b offset = slave bundle = gmem1
#pragma HLS INTERFACE m_axi port = c offset = slave bundle = gmem0
#ifdef MMULT_BROADCAST
  tiled_product<BroadcastGrid>(a, b, c, a_row, a_col, b_col);
#else
  tiled_product<SystolicGrid>(a, b, c, a_row, a_col, b_col);
#endif
}
