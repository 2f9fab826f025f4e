// Inputs with a known right result, which are easy to get wrong. Head size and scale are 1.
#include "run_attention.hpp"

namespace tilewright::testing {
namespace {

const double kNan = std::nan("");

Tensor column(DType dtype, std::initializer_list<double> values) {
  return {dtype, {std::ssize(values), 1}, values};
}

void expect_all(const Tensor& tensor, double expected) {
  const Tensor wanted(DType::f64, tensor.shape);
  reference::fill(wanted, expected);
  EXPECT_EQ(reference::relative_error(tensor, wanted), 0)
      << "the first is " << reference::get_at(tensor, 0);
}

/// Calls `check(q, options)` with queries of zeros, on each path and in each type.
template <class Check>
void on_every_path(const Check& check) {
  for (DType dtype : {DType::f32, DType::f64, DType::bf16, DType::f16}) {
    for (auto backend : {AttentionBackend::flash, AttentionBackend::math}) {
      for (Index queries : {1, 33}) {
        SCOPED_TRACE(concat(dtype, ", backend ", static_cast<int>(backend), ", queries ", queries));
        check(Tensor(dtype, {queries, 1}), AttentionOptions{.backend = backend});
      }
    }
  }
}

TW_ISA_SUITE(AttentionCases);

TEST_P(AttentionCases, RowsWithNoKeyGiveZeros) {
  on_every_path([](const Tensor& q, const AttentionOptions& options) {
    const Tensor k = column(q.dtype, {1, 2}), boolean(DType::boolean, {1}),
                 additive(q.dtype, {1}, {-HUGE_VAL});
    for (const Tensor* mask : {&boolean, &additive}) {
      expect_all(forward({q, k, k, *mask}, options), 0);
      const BothPasses both({q, k, k, *mask}, options);
      for (const Tensor* result : {&both.out, &both.q, &both.k, &both.v}) expect_all(*result, 0);
    }
  });
}

TEST_P(AttentionCases, OnlyTheLastOfManyKeysIsAllowed) {
  on_every_path([](const Tensor& q, const AttentionOptions& options) {
    const Tensor k(q.dtype, {1025, 1}), v(q.dtype, {1025, 1}), mask(DType::boolean, {1025});
    for (Index key = 0; key < 1025; ++key) reference::set_at(v, key, static_cast<double>(key));
    reference::set_at(mask, 1024, 1);
    expect_all(forward({q, k, v, mask}, options), 1024);
  });
}

TEST_P(AttentionCases, NanThatIsSeenSpreads) {
  on_every_path([](const Tensor& q, AttentionOptions options) {
    const Tensor k = column(q.dtype, {1, 2}), mask(DType::boolean, {2}, {0, 1});
    expect_all(forward({q, k, column(q.dtype, {3, kNan}), mask}, options), kNan);
    expect_all(forward({q, k, column(q.dtype, {kNan, HUGE_VAL}), mask}, options), HUGE_VAL);
    reference::fill(q, kNan);
    expect_all(forward({q, k, k}, options), kNan);
    options.causal = true;
    expect_all(forward({q, k, k}, options), kNan);
  });
}

TEST_P(AttentionCases, WhatAMaskedKeyHoldsDoesNotMatter) {
  on_every_path([](const Tensor& q, const AttentionOptions& options) {
    const Tensor k = column(q.dtype, {0, kNan}), v = column(q.dtype, {3, kNan});
    const Tensor boolean(DType::boolean, {2}, {1, 0}), additive(q.dtype, {2}, {0, -HUGE_VAL});
    for (const Tensor* mask : {&boolean, &additive}) {
      expect_all(forward({q, k, v, *mask}, options), 3);
      const BothPasses both({q, k, v, *mask}, options);
      expect_all(both.q, 0);
      expect_all(both.k, 0);
      EXPECT_TRUE(same_bits(both.v, column(q.dtype, {static_cast<double>(q.size()), 0})));
    }
  });
}

TEST_P(AttentionCases, CausalAlignment) {
  const Tensor q(DType::f32, {1, 1}), k(DType::f32, {2, 1}), v = column(DType::f32, {1, 3});
  expect_all(forward({q, k, v}, {.causal = true}), 1);
  expect_all(forward({q, k, v}, {.causal = true, .align = CausalAlign::bottom_right}), 2);
}

TEST_P(AttentionCases, AHugeMaskOnEveryKeyKeepsTheGradient) {
  on_every_path([](const Tensor& q, const AttentionOptions& options) {
    const Tensor k(q.dtype, {2, 1}), mask(DType::f32, {2}, {-1e9, -1e9});
    expect_all(BothPasses({q, k, k, mask}, options).v, 0.5 * static_cast<double>(q.size()));
  });
}

TEST_P(AttentionCases, HugeScoresAreRecomputedExactly) {
  for (auto backend : {AttentionBackend::flash, AttentionBackend::math}) {
    const Tensor q = Tensor::random(DType::f32, {3, 40}, 1),
                 k = Tensor::random(DType::f32, {50, 40}, 2);
    const BothPasses both({q, k, k}, {.scale = 1e9, .backend = backend});
    double total = 0;
    for (Index key = 0; key < 50; ++key) total += reference::get(both.v, {key, 0});
    EXPECT_EQ(total, 3);
  }
}

TEST_P(AttentionCases, HalfTypesSumInSinglePrecision) {
  on_every_path([](const Tensor& q, const AttentionOptions& options) {
    const Tensor k(q.dtype, {4096, 1}), v(q.dtype, {4096, 1});
    reference::fill(v, 32);
    expect_all(forward({q, k, v}, options), 32);
  });
}

TEST_P(AttentionCases, SteppedAndExpandedInputsActAsTheirCopies) {
  const Tensor data = Tensor::random(DType::f32, {3 * 40 * 32}, 1);
  const View q(data.data, Layout(DType::f32, {3, 40, 16}, {1280, 32, 2}));
  const View k(data.data, Layout(DType::f32, {3, 40, 16}, {0, 32, 2}));
  const Tensor dense_q = Tensor::copy_of(q, q.dtype), dense_k = Tensor::copy_of(k, k.dtype);
  const BothPasses strided({q, k, k}, {}), dense({dense_q, dense_k, dense_k}, {});
  EXPECT_TRUE(same_bits(strided.out, dense.out));
  EXPECT_TRUE(same_bits(strided.k, dense.k));
}

TEST_P(AttentionCases, OneHeadIsSharedOutOverThreadsInBoundedMemory) {
  set_num_threads(4);
  const View x(nullptr, Layout(DType::bf16, {65536, 64})),
      statistics(nullptr, Layout(DType::f32, {65536, 2}));
  const MutableView gradient(nullptr, x);
  const AttentionPlan plan({x, x, x}, {x, statistics, x}, {gradient, gradient, gradient},
                           {.dropout_p = 0.1});
  EXPECT_NE(plan.describe().find("4 threads"), std::string::npos) << plan.describe();
  EXPECT_LT(plan.workspace_bytes(), 64'000'000);
}

}  // namespace
}  // namespace tilewright::testing
