#include "support/isa_test.hpp"

namespace tilewright::testing {

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas;
  for (int level = 0; Isa(level) <= cpu_info().best_isa; ++level) isas.push_back(Isa(level));
  return isas;
}

void IsaTest::SetUp() { set_max_isa(GetParam()); }

void IsaTest::TearDown() {
  set_max_isa(cpu_info().best_isa);
  set_num_threads(threads_);
}

::testing::AssertionResult fails_with(ErrorCode code, const std::string& text,
                                      const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    if (error.code() == code && std::string(error.what()).find(text) != std::string::npos) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure()
           << "got code " << static_cast<int>(error.code()) << ": " << error.what();
  }
  return ::testing::AssertionFailure() << "no error";
}

}  // namespace tilewright::testing
