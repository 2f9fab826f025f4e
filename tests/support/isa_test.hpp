// Running a suite on every instruction set, and checking errors.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "tilewright/runtime.hpp"

namespace tilewright::testing {

/// Those that this CPU has. `make test-avx512` emulates one that has them all.
std::vector<Isa> supported_isas();

/// Runs each test with one instruction set active.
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
#define TW_ISA_SUITE(Suite)                                                                       \
  class Suite : public ::tilewright::testing::IsaTest {};                                         \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(::tilewright::testing::supported_isas()), \
                           [](const auto& test) { return std::string(name_of(test.param)); })
