#include "tilewright/c/bigint.h"

#include "c_api/boundary.hpp"
#include "tilewright/bigint.hpp"

using namespace tilewright;
using namespace tilewright::c_api;

tw_status tw_bigint_multiply(uint64_t* product, const uint64_t* a, int64_t a_size,
                             const uint64_t* b, int64_t b_size) {
  return guarded("bigint.multiply", [&] { bigint::multiply(product, a, a_size, b, b_size); });
}

tw_status tw_bigint_square(uint64_t* product, const uint64_t* a, int64_t size) {
  return tw_bigint_multiply(product, a, size, a, size);
}

tw_status tw_bigint_workspace_bytes(int64_t a_size, int64_t b_size, int64_t* bytes) {
  return guarded("bigint.multiply", [&] {
    required("bigint.multiply", "bytes", bytes) = bigint::Plan(a_size, b_size).workspace_bytes();
  });
}
