// The dropout's generator. That backward replays it is part of the property tests.
#include <vector>

#include "run_attention.hpp"

namespace tilewright::testing {
namespace {

TW_ISA_SUITE(AttentionDropout);

TEST_P(AttentionDropout, DrawsAreFairAndIndependent) {
  constexpr Index kRows = 256, kKeys = 128, kCount = kRows * kKeys;
  for (double p : {0.1, 0.5}) {
    const Tensor factors = dropout_factors({2, kRows / 2}, kKeys, p, 7);
    const Tensor next_seed = dropout_factors({2, kRows / 2}, kKeys, p, 8);
    // Standardised, so that every mean below is a standard normal variable over √count.
    const auto draws = [&](const Tensor& source) {
      std::vector<double> values(kCount);
      for (Index i = 0; i < kCount; ++i) {
        values[i] =
            ((static_cast<const double*>(source.data)[i] == 0) - p) / std::sqrt(p * (1 - p));
      }
      return values;
    };
    const std::vector<double> x = draws(factors), y = draws(next_seed);
    const auto expect_unbiased = [&](const char* what, const auto& term) {
      double sum = 0;
      for (Index i = 0; i < kCount; ++i) sum += term(i);
      EXPECT_LT(std::abs(sum) / std::sqrt(kCount), 4.5) << what;
    };
    const auto at = [&](Index i) { return x[i % kCount]; };
    expect_unbiased("rate", at);
    expect_unbiased("seeds", [&](Index i) { return x[i] * y[i]; });
    for (Index lag : {Index{1}, Index{2}, Index{16}, kKeys, kKeys + 1, kCount / 2 - kKeys}) {
      expect_unbiased("pairs", [&](Index i) { return at(i) * at(i + lag); });
    }
    expect_unbiased("squares",
                    [&](Index i) { return at(i) * at(i + 1) * at(i + kKeys) * at(i + kKeys + 1); });
  }
}

TEST_P(AttentionDropout, ThePatternDependsOnlyOnTheSeedAndPosition) {
  const Tensor pattern = dropout_factors({40}, 70, 0.4, 5);
  EXPECT_TRUE(same_bits(pattern, dropout_factors({40}, 70, 0.4, 5, AttentionBackend::math)));
  set_max_isa(Isa::portable);
  EXPECT_TRUE(same_bits(pattern, dropout_factors({40}, 70, 0.4, 5)));
}

TEST_P(AttentionDropout, ProbabilityOneDropsEverything) {
  const Tensor x = Tensor::random(DType::f32, {20, 4}, 1), zeros(DType::f32, {20, 4});
  const BothPasses both({x, x, x}, {.dropout_p = 1});
  for (const Tensor* result : {&both.out, &both.q, &both.v})
    EXPECT_EQ(reference::relative_error(*result, zeros), 0);
}

}  // namespace
}  // namespace tilewright::testing
