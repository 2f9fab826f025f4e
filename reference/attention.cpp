#include "reference/attention.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace tilewright::reference {
namespace {

bool position_allows(const AttentionOptions& options, Index query, Index key, Index queries,
                     Index keys) {
  if (!options.query_starts.empty()) {
    std::size_t sequence = 0;
    while (options.query_starts[sequence + 1] <= query) ++sequence;
    query -= options.query_starts[sequence];
    key -= options.key_starts[sequence];
    queries = options.query_starts[sequence + 1] - options.query_starts[sequence];
    keys = options.key_starts[sequence + 1] - options.key_starts[sequence];
    if (key < 0 || key >= keys) return false;
  }
  const Index position = query + (options.align == CausalAlign::bottom_right ? keys - queries : 0);
  return (!options.causal || key <= position) &&
         (options.window_left < 0 || position - key <= options.window_left) &&
         (options.window_right < 0 || key - position <= options.window_right);
}

/// The first element of a head's matrix in a row-major fp64 tensor.
double* head_of(const Tensor& tensor, Dims head, const Dims& batch, bool grouped) {
  if (const int axis = head.size() - 1; grouped) {
    head[axis] /= batch[axis] / tensor.shape.from_end(3);
  }
  return static_cast<double*>(tensor.data) + offset_of(tensor, extended(head, {0, 0}));
}

double dot(const double* a, const double* b, Index count) {
  double sum = 0;
  for (Index i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

void add_scaled(double* target, double factor, const double* source, Index count) {
  for (Index i = 0; i < count; ++i) target[i] += factor * source[i];
}

/// A key that one query sees.
struct Seen {
  Index key;
  double score, slope, factor, probability = 0;
};

}  // namespace

AttentionValues attention(const AttentionInputs& inputs, const AttentionOptions& options,
                          const AttentionExtras& extras) {
  const auto wide = [](const View& view) { return Tensor::copy_of(view, DType::f64); };
  const Tensor q = wide(inputs.q), k = wide(inputs.k), v = wide(inputs.v);
  const Dims shape = attention_result(inputs, options).out.shape,
             batch = shape.first(shape.size() - 2);
  const Tensor grad_out = extras.grad_out ? wide(*extras.grad_out) : Tensor(DType::f64, shape);
  const Index queries = q.shape.from_end(2), keys = k.shape.from_end(2);
  const Index size = q.shape.from_end(1), value_size = v.shape.from_end(1);
  const double scale =
      options.scale.value_or(size > 0 ? 1 / std::sqrt(static_cast<double>(size)) : 1);
  AttentionValues result{
      {DType::f64, shape},   {DType::f64, extended(batch, {queries})},
      {DType::f64, q.shape}, {DType::f64, k.shape},
      {DType::f64, v.shape}, {DType::f64, inputs.mask ? inputs.mask->shape : Dims{}}};

  Index row_count = 0;
  for_each_index(result.lse.shape, [&](const Dims& row) {
    if (row_count++ % extras.row_step != 0) return;
    const Index query = row.from_end(1);
    const auto at = [&](const Tensor& tensor) {
      return head_of(tensor, row.first(batch.size()), batch, options.grouped_heads);
    };
    const double *own = at(q) + query * size, *all_keys = at(k), *values = at(v);

    std::vector<Seen> seen;
    double maximum = -HUGE_VAL;
    for (Index key = 0; key < keys; ++key) {
      if (!position_allows(options, query, key, queries, keys)) continue;
      double added = inputs.mask ? get(*inputs.mask, extended(row, {key})) : 0;
      if (inputs.mask && inputs.mask->dtype == DType::boolean) added = added != 0 ? 0 : -HUGE_VAL;
      if (added == -HUGE_VAL) continue;
      const double product = scale * dot(own, all_keys + key * size, size), cap = options.softcap;
      const double unit = cap > 0 ? std::tanh(product / cap) : 0;
      const double factor =
          extras.dropout_factors ? get(*extras.dropout_factors, extended(row, {key})) : 1;
      seen.push_back({key, (cap > 0 ? cap * unit : product) + added, 1 - unit * unit, factor});
      maximum = std::max(maximum, seen.back().score);
    }
    double sum = 0;
    for (Seen& one : seen) sum += one.probability = std::exp(one.score - maximum);
    set(result.lse, row, maximum + std::log(sum));
    double* out = at(result.out) + query * value_size;
    for (Seen& one : seen) {
      one.probability /= sum;
      add_scaled(out, one.probability * one.factor, values + one.key * value_size, value_size);
    }
    if (!extras.grad_out) return;

    const double* upstream = at(grad_out) + query * value_size;
    const double mean =
        dot(upstream, out, value_size) - (extras.grad_lse ? get(*extras.grad_lse, row) : 0);
    double *grad_q = at(result.grad_q), *grad_k = at(result.grad_k), *grad_v = at(result.grad_v);
    for (const Seen& one : seen) {
      const double gradient =
          one.probability *
          (one.factor * dot(upstream, values + one.key * value_size, value_size) - mean);
      add_scaled(grad_v + one.key * value_size, one.probability * one.factor, upstream, value_size);
      add_scaled(grad_q + query * size, gradient * one.slope * scale, all_keys + one.key * size,
                 size);
      add_scaled(grad_k + one.key * size, gradient * one.slope * scale, own, size);
      static_cast<double*>(
          result.grad_mask.data)[offset_of(result.grad_mask, extended(row, {one.key}))] += gradient;
    }
  });
  return result;
}

}  // namespace tilewright::reference
