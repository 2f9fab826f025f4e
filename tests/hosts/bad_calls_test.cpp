// Seeded random calls of the C interface, each with one thing wrong.
#include <gtest/gtest.h>

#include <algorithm>

#include "hosts/c_calls.hpp"

namespace tilewright::testing {
namespace {

bool is_output(const CArray& array) { return array.use >= CArray::Use::output; }

/// Returns what it did, or null if the fault that it drew would leave this array valid.
const char* spoil(CArray& array, const CArray& other, Random& random) {
  const int axis = static_cast<int>(random.between(0, array.shape.size() - 1));
  const auto* const address = static_cast<const char*>(array.view.data);
  switch (random.between(0, 12)) {
    case 0:
      array.is_null = array.use == CArray::Use::input || array.use == CArray::Use::output;
      return array.is_null ? "null view" : nullptr;
    case 1:
      array.view.data = nullptr;
      return "null data";
    case 2:
      array.has_null_shape = true;
      return "null shape";
    case 3:
      array.view.rank = random.pick({-1, kMaxRank + 1, INT32_MAX, INT32_MIN});
      return "rank out of range";
    case 4:
      array.view.dtype = random.pick<int>({-1, TW_C128 + 1, 256, 256 + TW_C64, INT32_MIN});
      return "unknown type";
    case 5:
      array.view.dtype = random.pick({TW_I16, TW_I64, TW_U64});
      return "unsupported type";
    case 6:
      array.shape[axis] = random.pick<Index>({-1, -array.shape[axis], INT64_MIN});
      return "negative extent";
    case 7:
      array.shape[axis] = random.pick<Index>({Index{1} << 62, INT64_MAX});
      if (random.one_in(2)) array.strides = {};
      return "extent that overflows";
    case 8:
      array.strides[axis] = random.pick<Index>({Index{1} << 62, INT64_MAX, INT64_MIN});
      return "stride that overflows";
    case 9:
      array.shape[axis] += random.pick<Index>({2, 100, Index{1} << 32});
      return "extent that does not match";
    case 10:
      if (!is_output(array)) return nullptr;
      array.strides[axis] = 0;
      return "output that overlaps itself";
    case 11:
      if (!is_output(array)) return nullptr;
      array.view.data = address + 1;
      return "unaligned output";
    default:
      if (!is_output(other) || &other == &array) return nullptr;
      array.view.data = static_cast<const char*>(other.view.data) + size_of(other.memory.dtype);
      return "input inside the output";
  }
}

std::string spoil(CCall& call, Random& random) {
  const auto any = [&](auto& list) { return random.between(0, std::ssize(list) - 1); };
  if (random.one_in(5)) {
    const Index fault = any(call.option_faults);
    call.option_faults[fault]();
    return concat("option fault ", fault);
  }
  for (;;) {
    const Index index = any(call.arrays);
    const CArray& other = call.arrays[call.allows_overlap ? index : any(call.arrays)];
    if (const char* fault = spoil(call.arrays[index], other, random)) {
      return concat(fault, " in array ", index);
    }
  }
}

bool is_untouched(const GuardedTensor& array) {
  const auto* bytes = static_cast<const unsigned char*>(array.data);
  return std::count(bytes, bytes + array.size() * size_of(array.dtype), 0xff) ==
         array.size() * size_of(array.dtype);
}

::testing::AssertionResult is_refused(tw_status status, const std::string& operation) {
  const bool is_refusal = status == TW_INVALID_VALUE || status == TW_INVALID_TYPE;
  if (is_refusal && std::string(tw_last_error()).starts_with(operation)) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure()
         << operation << " gave " << status << ": " << (status != TW_OK ? tw_last_error() : "");
}

TEST(BadCalls, TheUnspoiledCallsAreValid) {
  Random random(1);
  for (int round = 0; round < 100; ++round) {
    CCall call = random_c_call(random);
    ASSERT_EQ(call.run(call.views()), TW_OK) << tw_last_error();
  }
}

TEST(BadCalls, TenThousandAreRefusedAndWriteNothing) {
  Random random(2);
  for (int round = 0; round < 10'000; ++round) {
    CCall call = random_c_call(random);
    const std::string fault = spoil(call, random);
    ASSERT_TRUE(is_refused(call.run(call.views()), call.operation)) << fault;
    for (const CArray& array : call.arrays) ASSERT_TRUE(is_untouched(array.memory)) << fault;
  }
}

TEST(BadCalls, ProductsOfIntegersAreRefusedAndWriteNothing) {
  Random random(3);
  const GuardedTensor operand(Layout(DType::u64, {50})), product(Layout(DType::u64, {100}));
  for (int round = 0; round < 1000; ++round) {
    auto* const out = static_cast<std::uint64_t*>(product.data);
    std::uint64_t* pointers[] = {static_cast<std::uint64_t*>(operand.data),
                                 static_cast<std::uint64_t*>(operand.data), out};
    Index sizes[] = {random.between(1, 50), random.between(1, 50)};
    const Index side = random.between(0, 1), fault = random.between(0, 2);
    if (fault == 0) sizes[side] = random.pick<Index>({-1, INT64_MIN, INT64_MAX, Index{1} << 41});
    if (fault == 1) pointers[random.between(0, 2)] = nullptr;
    if (fault == 2) pointers[side] = out + random.between(0, sizes[0] + sizes[1] - 1);
    ASSERT_TRUE(is_refused(
        tw_bigint_multiply(pointers[2], pointers[0], sizes[0], pointers[1], sizes[1]), "bigint"));
  }
  EXPECT_TRUE(is_untouched(product));
}

}  // namespace
}  // namespace tilewright::testing
