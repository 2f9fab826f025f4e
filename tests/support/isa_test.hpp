// Running a suite on every instruction set, and checking errors.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "tilewright/runtime.hpp"

namespace tilewright::testing {

/// Runs each test with one instruction set active, and skips the sets that this CPU lacks.
class IsaTest : public ::testing::TestWithParam<Isa> {
 protected:
  void SetUp() override;
  void TearDown() override;

 private:
  int threads_ = get_num_threads();
};

/// Succeeds if `call` throws an `Error` with this code whose message holds `text`.
::testing::AssertionResult fails_with(ErrorCode code, const std::string& text,
                                      const std::function<void()>& call);

}  // namespace tilewright::testing

/// Declares a suite whose TEST_P cases run once on each instruction set.
#define TW_ISA_SUITE(Suite)                                                                \
  class Suite : public ::tilewright::testing::IsaTest {};                                  \
  INSTANTIATE_TEST_SUITE_P(                                                                \
      , Suite, ::testing::Values(Isa::portable, Isa::avx2, Isa::avx512, Isa::avx512_bf16), \
      [](const auto& test) { return std::string(name_of(test.param)); })
