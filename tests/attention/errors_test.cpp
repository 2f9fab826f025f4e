// Bad calls name their cause and leave the output alone.
#include "run_attention.hpp"

namespace tilewright::testing {
namespace {

class AttentionErrors : public ::testing::Test {
 protected:
  void expect_refused(const std::string& text, const AttentionInputs& inputs,
                      const AttentionOptions& options = {},
                      ErrorCode code = ErrorCode::invalid_value) {
    EXPECT_TRUE(fails_with(code, text, [&] { attention(inputs, {out}, options); }));
    EXPECT_TRUE(same_bits(out, x));
  }
  static Tensor zeros(const Dims& shape, DType dtype = DType::f32) { return {dtype, shape}; }

  const Tensor x = Tensor::random(DType::f32, {4, 3, 2}, 1),
               out = Tensor::random(DType::f32, {4, 3, 2}, 1);
};

TEST_F(AttentionErrors, Shapes) {
  expect_refused("attention: q needs at least 2 axes", {zeros({2}), x, x});
  expect_refused("head sizes of q (4, 3, 2) and k (4, 3, 5) differ", {x, zeros({4, 3, 5}), x});
  expect_refused("lengths of k (4, 3, 2) and v (4, 5, 2) differ", {x, x, zeros({4, 5, 2})});
  expect_refused("do not broadcast", {x, zeros({2, 3, 2}), x});
  expect_refused("the 3 heads of k do not divide the 4", {x, zeros({3, 3, 2}), x},
                 {.grouped_heads = true});
  expect_refused("the mask (2, 3) does not broadcast to (4, 3, 3)", {x, x, x, zeros({2, 3})});
  expect_refused("out has shape (4, 3, 2) but must have (4, 3, 7)", {x, x, zeros({4, 3, 7})});
  const View endless(x.data, Layout(DType::f32, {Index{1} << 40, 2}, {0, 1}));
  expect_refused("the limits are", {x, endless, endless});
  expect_refused("out overlaps v", {x, x, out});
}

TEST_F(AttentionErrors, Types) {
  const Tensor bytes = zeros({4, 3, 2}, DType::i8);
  expect_refused("q is float32 but v is int8", {x, x, bytes}, {}, ErrorCode::invalid_type);
  expect_refused("int8 is none of", {bytes, bytes, bytes}, {}, ErrorCode::invalid_type);
  expect_refused("the mask cannot be int8", {x, x, x, zeros({1}, DType::i8)}, {},
                 ErrorCode::invalid_type);
}

TEST_F(AttentionErrors, Options) {
  for (double p : {-0.1, 1.5, std::nan("")})
    expect_refused("dropout_p must be in [0, 1]", {x, x, x}, {.dropout_p = p});
  expect_refused("softcap must be positive", {x, x, x}, {.softcap = -1});
  expect_refused("has a negative side", {x, x, x}, {.window_left = -2});
  const Index good[] = {0, 1, 3}, falling[] = {0, 4, 3}, longer[] = {0, 1, 2, 3};
  expect_refused("key_starts must rise from 0 to 3", {x, x, x},
                 {.query_starts = good, .key_starts = falling});
  expect_refused("differ in length", {x, x, x}, {.query_starts = good, .key_starts = longer});
}

TEST_F(AttentionErrors, PlansAndGradients) {
  const AttentionPlan plan({x, x, x}, {out});
  EXPECT_TRUE(fails_with(ErrorCode::invalid_value, "the mask differs from the plan's", [&] {
    plan.run({x, x, x, zeros({1})}, {out});
  }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_value, "only an additive mask has a gradient", [&] {
    attention_backward({x, x, x}, {x, x, x}, {.mask = out});
  }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_value, "grad_k overlaps grad_q", [&] {
    attention_backward({x, x, x}, {x, x, x}, {out, out});
  }));
}

}  // namespace
}  // namespace tilewright::testing
