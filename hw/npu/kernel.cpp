// The core kernel: bf16 products with fp32 sums. Tilewright's emulator runs this very source on a
// host version of the vector calls. The vendor's tools have not built it.
#ifdef TILE_M
#include <aie_api/aie.hpp>
#endif

namespace core_kernel {

constexpr int kLanes = 16;
using Sums = aie::accum<accfloat, kLanes>;

inline void zero(float* c, int count) {
  for (int i = 0; i < count; i += kLanes) aie::store_v(c + i, aie::zeros<float, kLanes>());
}

// A DMA moves no less than 4 bytes, so it can only transpose pairs: element (r, c) of `a` lies at
// (c/2)*2m + 2r + c%2. The even and odd lanes of a load are thus 16 rows of two columns.
inline void matvec(const bfloat16* a, const bfloat16* x, float* y, int m, int k) {
  for (int row = 0; row < m; row += kLanes) {
    Sums sums;
    sums.from_vector(aie::load_v<kLanes>(y + row));
    for (int column = 0; column < k; column += 2) {
      const auto pairs = aie::load_v<2 * kLanes>(a + column * m + 2 * row);
      sums = aie::mac(sums, aie::filter_even(pairs), x[column]);
      sums = aie::mac(sums, aie::filter_odd(pairs), x[column + 1]);
    }
    aie::store_v(y + row, sums.to_vector<float>());
  }
}

// All three tiles are row-major.
inline void matmul(const bfloat16* a, const bfloat16* b, float* c, int m, int k, int n) {
  for (int row = 0; row < m; ++row) {
    for (int column = 0; column < n; column += kLanes) {
      Sums sums;
      sums.from_vector(aie::load_v<kLanes>(c + row * n + column));
      for (int i = 0; i < k; ++i) {
        sums = aie::mac(sums, aie::load_v<kLanes>(b + i * n + column), a[row * k + i]);
      }
      aie::store_v(c + row * n + column, sums.to_vector<float>());
    }
  }
}

inline void multiply(const bfloat16* a, const bfloat16* b, float* c, int m, int k, int n) {
  aie::set_rounding(aie::rounding_mode::conv_even);
  if (n == 1) {
    matvec(a, b, c, m, k);
  } else {
    matmul(a, b, c, m, k, n);
  }
}

}  // namespace core_kernel

#ifdef TILE_M
extern "C" void tw_zero(float* c) { core_kernel::zero(c, TILE_M * TILE_N); }

extern "C" void tw_multiply(bfloat16* a, bfloat16* b, float* c) {
  core_kernel::multiply(a, b, c, TILE_M, TILE_K, TILE_N);
}
#endif
