/* Exact products of natural numbers, stored as GMP stores them: 64-bit limbs, lowest first. */
#pragma once

#include "tilewright/c/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Writes all a_size + b_size limbs of a * b, like mpn_mul. Either size may be the larger, or zero.
   The product must not overlap an operand. */
TW_API tw_status tw_bigint_multiply(uint64_t* product, const uint64_t* a, int64_t a_size,
                                    const uint64_t* b, int64_t b_size);

/* Writes the 2 * size limbs of a * a, like mpn_sqr. */
TW_API tw_status tw_bigint_square(uint64_t* product, const uint64_t* a, int64_t size);

/* The most memory that either takes for these sizes, besides the operands and the product. */
TW_API tw_status tw_bigint_workspace_bytes(int64_t a_size, int64_t b_size, int64_t* bytes);

#ifdef __cplusplus
}
#endif
