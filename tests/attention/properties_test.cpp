// Seeded random attention calls, forward and backward, against the reference.
#include <algorithm>
#include <vector>

#include "run_attention.hpp"

namespace tilewright::testing {
namespace {

constexpr DType kFloatTypes[] = {DType::f32, DType::bf16, DType::f16, DType::f64};

struct Sizes {
  Index queries, keys, head_size, value_size, most_heads = 6;
};

std::vector<Index> random_starts(Index count, Index total, Random& random) {
  std::vector<Index> starts{0, total};
  for (Index i = 1; i < count; ++i) starts.push_back(random.between(0, total));
  std::ranges::sort(starts);
  return starts;
}

/// A call with random batch axes, layouts, mask and options.
class RandomCall {
 public:
  RandomCall(DType dtype, const Sizes& sizes, Random& random) : random_(random) {
    const Index heads = random.between(1, sizes.most_heads);
    const Dims batch =
        random.pick({Dims{}, Dims{heads}, Dims{sizes.most_heads > 1 ? 2 : 1, heads}});
    options.grouped_heads = !batch.empty() && random.one_in(2);
    inputs.q = tensor(dtype, batch_like(batch, false), sizes.queries, sizes.head_size);
    inputs.k = tensor(dtype, batch_like(batch, true), sizes.keys, sizes.head_size);
    inputs.v = tensor(dtype, batch_like(batch, true), sizes.keys, sizes.value_size);
    choose_options(sizes);
    result = attention_result(inputs, options);
    if (random.one_in(2)) choose_mask(dtype, sizes);
  }

  MutableView like(const Layout& layout) {
    return tensors_.emplace_back(GuardedTensor::random(layout.dtype, layout.shape, random_));
  }
  bool gaps_untouched() const {
    return std::ranges::all_of(tensors_, &GuardedTensor::gaps_untouched);
  }

  AttentionInputs inputs;
  AttentionOptions options;
  AttentionResult result;

 private:
  MutableView tensor(DType dtype, const Dims& batch, Index rows, Index cols) {
    return like({dtype, reference::extended(batch, {rows, cols})});
  }

  Dims batch_like(Dims batch, bool may_group) {
    for (int axis = 0; axis < batch.size(); ++axis) {
      if (options.grouped_heads && axis + 1 == batch.size()) {
        const Index divisor = random_.between(1, 3);
        if (may_group && batch[axis] % divisor == 0) batch[axis] /= divisor;
      } else if (random_.one_in(5)) {
        batch[axis] = 1;
      }
    }
    return batch;
  }

  void choose_options(const Sizes& sizes) {
    Random& random = random_;
    // Rounding errors grow with the scores, so wide heads keep the usual scale.
    if (random.one_in(3) && sizes.head_size <= 128) options.scale = random.pick({0.0, -0.7, 1.0});
    options.causal = random.one_in(3);
    options.align = CausalAlign(random.between(0, 1));
    if (random.one_in(4)) options.window_left = random.between(0, sizes.keys);
    if (random.one_in(6)) options.window_right = random.between(0, 9);
    if (random.one_in(5)) options.softcap = 0.8;
    if (random.one_in(4) && sizes.keys <= 300) options.dropout_p = 0.3;
    inputs.seed = random.next();
    if (random.one_in(4)) options.backend = AttentionBackend::math;
    if (random.one_in(6)) {
      const Index count = random.between(1, 5);
      options.query_starts = query_starts_ = random_starts(count, sizes.queries, random);
      options.key_starts = key_starts_ = random_starts(count, sizes.keys, random);
    }
  }

  /// Random entries, and a run of keys that is shut out or left alone, which blocks may skip.
  void choose_mask(DType dtype, const Sizes& sizes) {
    const Dims full = reference::extended(result.lse.shape, {sizes.keys});
    Dims shape;
    for (int axis = static_cast<int>(random_.between(0, 1)); axis < full.size(); ++axis) {
      shape.push_back(random_.one_in(axis + 1 == full.size() ? 8 : 3) ? 1 : full[axis]);
    }
    const MutableView mask = like({random_.pick({DType::boolean, dtype, DType::f32}), shape});
    const Index edge = random_.between(0, sizes.keys);
    const bool before = random_.one_in(2), shuts = random_.one_in(2);
    reference::for_each_index(shape, [&](const Dims& index) {
      if ((index.from_end(1) < edge) != before) return;
      reference::set(mask, index, mask.dtype == DType::boolean ? !shuts : shuts ? -HUGE_VAL : 0);
    });
    inputs.mask = mask;
  }

  Random& random_;
  std::vector<GuardedTensor> tensors_;
  std::vector<Index> query_starts_, key_starts_;
};

/// Gradients cancel, wholly where a row has one key, so small results are judged absolutely.
void expect_close(const char* name, const View& actual, const Tensor& expected, DType input) {
  const double tolerance = reference::epsilon_of(input) * (size_of(input) == 2 ? 2 : 32);
  const double error = reference::relative_error(actual, expected);
  if (error <= std::max(tolerance, reference::epsilon_of(actual.dtype))) return;
  double worst = std::isfinite(error) ? 0 : error;
  reference::for_each_index(expected.shape, [&](const Dims& index) {
    worst =
        std::max(worst, std::abs(reference::get(actual, index) - reference::get(expected, index)));
  });
  EXPECT_LE(worst, 4 * tolerance) << name << " has a relative error of " << error;
}

/// Runs a plan on one thread, in exactly its workspace, then again on several.
template <class... Arguments>
void run_on_any_threads(const AttentionOptions& options, const std::vector<View>& results,
                        Random& random, const Arguments&... arguments) {
  set_num_threads(1);
  const AttentionPlan plan(arguments..., options);
  const GuardedTensor workspace(Layout(DType::i8, {plan.workspace_bytes()}));
  plan.run(arguments...,
           {static_cast<std::byte*>(workspace.data), static_cast<std::size_t>(workspace.size())});
  std::vector<Tensor> serial;
  serial.reserve(results.size());
  for (const View& result : results) serial.push_back(Tensor::copy_of(result, result.dtype));
  set_num_threads(static_cast<int>(random.between(2, 5)));
  const AttentionPlan threaded(arguments..., options);
  threaded.run(arguments...);
  for (std::size_t i = 0; i < results.size(); ++i) {
    EXPECT_TRUE(same_bits(results[i], serial[i]))
        << "result " << i << " of " << threaded.describe();
  }
}

void check_attention(DType dtype, const Sizes& sizes, Random& random) {
  RandomCall call(dtype, sizes, random);
  const AttentionInputs& inputs = call.inputs;
  const AttentionOptions& options = call.options;
  const bool trains = random.one_in(2);
  AttentionOutputs outputs{call.like(call.result.out), call.like(call.result.lse)};
  if (trains) outputs.statistics = call.like(call.result.statistics);
  SCOPED_TRACE(concat(AttentionPlan(inputs, outputs, options).describe(), "; q ", inputs.q.shape,
                      ", k ", inputs.k.shape, ", v ", inputs.v.shape, ", mask ",
                      inputs.mask ? inputs.mask->shape : Dims{}));

  reference::AttentionExtras extras;
  std::optional<Tensor> factors;
  if (options.dropout_p > 0) {
    extras.dropout_factors = factors =
        dropout_factors(call.result.lse.shape, sizes.keys, options.dropout_p, inputs.seed);
  }
  if (trains) extras.grad_out = call.like(call.result.out);
  if (trains && random.one_in(3)) extras.grad_lse = call.like(call.result.lse);
  const reference::AttentionValues expected = reference::attention(inputs, options, extras);

  run_on_any_threads(options, {outputs.out, *outputs.lse}, random, inputs, outputs);
  expect_close("out", outputs.out, expected.out, dtype);
  expect_close("lse", *outputs.lse, expected.lse, dtype);
  if (trains) {
    AttentionGradients gradients;
    std::vector<View> wanted;
    const auto maybe = [&](const View& input) -> std::optional<MutableView> {
      if (random.one_in(6) || input.dtype == DType::boolean) return std::nullopt;
      const MutableView gradient = call.like(input);
      wanted.emplace_back(gradient);
      return gradient;
    };
    gradients = {maybe(inputs.q), maybe(inputs.k), maybe(inputs.v),
                 inputs.mask ? maybe(*inputs.mask) : std::nullopt};
    const AttentionUpstream upstream{outputs.out, *outputs.statistics, *extras.grad_out,
                                     extras.grad_lse};
    run_on_any_threads(options, wanted, random, inputs, upstream, gradients);
    if (gradients.q) expect_close("grad_q", *gradients.q, expected.grad_q, dtype);
    if (gradients.k) expect_close("grad_k", *gradients.k, expected.grad_k, dtype);
    if (gradients.v) expect_close("grad_v", *gradients.v, expected.grad_v, dtype);
    if (gradients.mask)
      expect_close("grad_mask", *gradients.mask, expected.grad_mask,
                   dtype == DType::f64 ? gradients.mask->dtype : dtype);
  }
  EXPECT_TRUE(call.gaps_untouched());
}

TW_ISA_SUITE(AttentionProperties);

TEST_P(AttentionProperties, SmallCallsWithEveryOption) {
  Random random(1);
  const auto size = [&](Index most) {
    return random.one_in(30) ? 0 : random.between(1, random.pick<Index>({4, 17, most}));
  };
  for (int trial = 0; trial < 240; ++trial) {
    check_attention(kFloatTypes[trial % 4], {size(80), size(80), size(33), size(33), 4}, random);
  }
}

TEST_P(AttentionProperties, SeveralBlocksOfQueriesAndKeys) {
  Random random(2);
  for (int trial = 0; trial < 16; ++trial) {
    check_attention(kFloatTypes[trial % 4],
                    {random.between(65, 150), random.between(257, 400), 8, 16, 1}, random);
  }
}

TEST_P(AttentionProperties, FewQueriesAgainstALongCache) {
  Random random(3);
  for (int trial = 0; trial < 16; ++trial) {
    check_attention(kFloatTypes[trial % 4],
                    {random.between(1, 3), random.between(1025, 2500), 6,
                     random.pick<Index>({5, 64}), trial % 3 == 0 ? 6 : 1},
                    random);
  }
}

TEST_P(AttentionProperties, LargeHeadsAndLongSequences) {
  Random random(4);
  const Sizes all[] = {{700, 600, 64, 64, 1},
                       {130, 2300, 16, 16, 1},
                       {70, 90, 600, 520, 1},
                       {100, 77, 40, 40, 6},
                       {1, 1500, 128, 128, 6}};
  for (int trial = 0; trial < 20; ++trial)
    check_attention(kFloatTypes[trial % 4], all[trial % 5], random);
}

}  // namespace
}  // namespace tilewright::testing
