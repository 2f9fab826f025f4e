// Runs both passes into fresh arrays.
#pragma once

#include <cmath>

#include "reference/attention.hpp"
#include "support/guarded_tensor.hpp"
#include "support/isa_test.hpp"

namespace tilewright::testing {

using reference::Tensor;

inline Tensor forward(const AttentionInputs& inputs, const AttentionOptions& options) {
  Tensor out(inputs.q.dtype, attention_result(inputs, options).out.shape);
  reference::fill(out, 7);
  poison_scratch();
  attention(inputs, {out}, options);
  return out;
}

struct BothPasses {
  BothPasses(const AttentionInputs& inputs, const AttentionOptions& options)
      : out(inputs.q.dtype, attention_result(inputs, options).out.shape),
        grad_out(out.dtype, out.shape),
        q(out.dtype, inputs.q.shape),
        k(out.dtype, inputs.k.shape),
        v(out.dtype, inputs.v.shape) {
    const GuardedTensor statistics(attention_result(inputs, options).statistics);
    reference::fill(grad_out, 1);
    attention(inputs, {out, {}, statistics}, options);
    poison_scratch();
    attention_backward(inputs, {out, statistics, grad_out}, {q, k, v}, options);
  }
  Tensor out, grad_out, q, k, v;
};

/// What dropout multiplies each probability by, read off uniform attention over an identity V.
inline Tensor dropout_factors(const Dims& rows, Index keys, double p, std::uint64_t seed,
                              AttentionBackend backend = AttentionBackend::flash) {
  const Tensor q(DType::f32, reference::extended(rows, {1})), k(DType::f32, {keys, 1});
  const Tensor identity(DType::f32, {keys, keys});
  for (Index key = 0; key < keys; ++key) reference::set(identity, {key, key}, 1);
  const Tensor weights = forward({q, k, identity, {}, seed}, {.dropout_p = p, .backend = backend});
  Tensor factors(DType::f64, weights.shape);
  for (Index i = 0; i < weights.size(); ++i) {
    static_cast<double*>(factors.data)[i] =
        static_cast<float*>(weights.data)[i] != 0 ? 1 / (1 - p) : 0;
  }
  return factors;
}

}  // namespace tilewright::testing
