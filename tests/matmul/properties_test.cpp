// Seeded random products against the reference.
#include <set>

#include "reference/matmul.hpp"
#include "support/guarded_tensor.hpp"
#include "support/isa_test.hpp"

namespace tilewright::testing {
namespace {

using reference::Tensor;

constexpr DType kInputTypes[] = {DType::f32, DType::f64, DType::bf16, DType::f16, DType::i8};

double tolerance(DType out) { return reference::epsilon_of(out) * (size_of(out) == 2 ? 1 : 16); }

/// Runs one product with a random epilogue and layouts. Returns its plan's description.
std::string check_product(DType input, const Dims& a_shape, const Dims& b_shape, Random& random) {
  const auto a = GuardedTensor::random(input, a_shape, random);
  const auto b = GuardedTensor::random(input, b_shape, random);
  const Layout result = matmul_result(a, b);
  const bool is_half = size_of(input) == 2, is_integer = input == DType::i8;
  const auto output_type = [&] { return is_half && random.one_in(2) ? DType::f32 : result.dtype; };
  const auto out = GuardedTensor::random(output_type(), result.shape, random);

  MatmulOptions options;
  if (random.one_in(4)) options.alpha = random.pick({-2.0, 3.0});
  if (random.one_in(4)) options.beta = random.pick({1.0, -2.0});
  if (random.one_in(4)) options.activation = Activation(random.between(1, is_integer ? 1 : 4));
  Dims bias_shape;
  for (Index extent : result.shape) bias_shape.push_back(random.one_in(2) ? extent : 1);
  const auto bias = GuardedTensor::random(output_type(), bias_shape, random);
  if (random.one_in(2)) options.bias = bias;
  if (options.beta == 0) reference::fill(out, std::nan(""));

  const Tensor before = Tensor::copy_of(out, out.dtype);
  const Tensor expected = reference::matmul(a, b, before, options);
  const bool packs = b.rank() == 2 && random.one_in(3);
  const auto plan = [&] {
    return packs ? MatmulPlan(a, PackedMatrix(b), out, options) : MatmulPlan(a, b, out, options);
  };
  set_num_threads(1);
  const MatmulPlan serial = plan();
  SCOPED_TRACE(concat(serial.describe(), packs ? ", prepacked" : "", "; strides ", a.strides,
                      b.strides, out.strides));
  // Exactly the stated workspace, full of NaN and against an unmapped page.
  const GuardedTensor workspace(Layout(DType::i8, {serial.workspace_bytes()}));
  serial.run(a.data, b.data, out.data, bias.data,
             {static_cast<std::byte*>(workspace.data), static_cast<std::size_t>(workspace.size())});
  // A lone small result can be all cancellation, so it gets more room.
  EXPECT_LE(reference::relative_error(out, expected),
            tolerance(out.dtype) * (out.size() < 16 ? 30 : 1));
  EXPECT_TRUE(out.gaps_untouched());

  const Tensor serial_result = Tensor::copy_of(out, out.dtype);
  reference::for_each_index(out.shape, [&](const Dims& index) {
    reference::set(out, index, reference::get(before, index));
  });
  set_num_threads(static_cast<int>(random.between(2, 5)));
  plan().run(a.data, b.data, out.data, bias.data);
  EXPECT_TRUE(same_bits(out, serial_result));
  return serial.describe();
}

TW_ISA_SUITE(MatmulProperties);

TEST_P(MatmulProperties, SmallShapesStridesAndEpilogues) {
  Random random(1);
  std::set<std::string> methods;
  const auto size = [&] { return random.between(1, random.pick<Index>({3, 9, 20, 40, 80})); };
  for (int trial = 0; trial < 300; ++trial) {
    const Index depth = size(), cols = random.one_in(4) ? 16 * random.between(1, 9) : size();
    const std::string plan =
        check_product(kInputTypes[trial % 5], {size(), depth}, {depth, cols}, random);
    methods.insert(plan.substr(plan.find(": ") + 2, 4));
  }
  EXPECT_EQ(methods, (std::set<std::string>{"dots", "pack", "stre"}));
}

TEST_P(MatmulProperties, BatchesBroadcastAndVectorsLoseTheirAxis) {
  Random random(2);
  for (int trial = 0; trial < 150; ++trial) {
    const Dims batch{random.between(1, 3), random.between(0, 4)};
    const auto operand = [&](Index first, Index second, Index as_vector) {
      const Index rank = random.between(1, 4);
      if (rank == 1) return Dims{as_vector};
      Dims shape;
      for (Index axis = 4 - rank; axis < 2; ++axis)
        shape.push_back(random.one_in(3) ? 1 : batch[axis]);
      return reference::extended(shape, {first, second});
    };
    const Index depth = random.between(0, 20);
    check_product(kInputTypes[trial % 5], operand(random.between(0, 9), depth, depth),
                  operand(depth, random.between(0, 20), depth), random);
  }
}

TEST_P(MatmulProperties, FewRowsTimesAMatrixBeyondTheCache) {
  Random random(3);
  for (int trial = 0; trial < 15; ++trial) {
    const DType dtype = kInputTypes[trial % 5];
    const Index depth = random.between(200, 1200);
    const Index cols = 280000 / size_of(dtype) / depth + random.between(1, 70);
    check_product(dtype, {random.pick<Index>({1, 2, 3, 7, 13}), depth}, {depth, cols}, random);
  }
}

TEST_P(MatmulProperties, LargeShapesCrossEveryBlockBoundary) {
  Random random(4);
  const Dims shapes[] = {{55, 2100, 35},  {1200, 20, 40},  {50, 130, 700}, {5, 4500, 21},
                         {1, 40000, 3},   {2, 40, 9000},   {300, 700, 2},  {30, 300, 330},
                         {1, 1100, 1030}, {3, 1100, 1030}, {17, 8300, 9}};
  for (DType dtype : kInputTypes) {
    for (const Dims& shape : shapes) {
      check_product(dtype, {shape[0], shape[1]}, {shape[1], shape[2]}, random);
    }
  }
}

// The reference would take too long at the size from which weights stream from memory.
TEST_P(MatmulProperties, LargePackedWeightsAgreeWithPlainOnes) {
  Random random(6);
  for (DType dtype : kInputTypes) {
    const Index depth = random.between(1100, 1300), cols = 1100 / size_of(dtype) + 7;
    const auto b = GuardedTensor::random(dtype, {depth, cols}, random);
    const PackedMatrix packed(b);
    for (Index rows : {2, 5, 11, 29, 101}) {
      const auto a = GuardedTensor::random(dtype, {rows, depth}, random);
      const Layout result = matmul_result(a, b);
      const GuardedTensor plain(result), streamed(result);
      matmul(a, b, plain);
      matmul(a, packed, streamed);
      EXPECT_LE(reference::relative_error(streamed, plain), tolerance(result.dtype)) << rows;
    }
  }
}

TEST_P(MatmulProperties, PackedWeightsUnpackToTheSameBits) {
  Random random(5);
  for (int trial = 0; trial < 20; ++trial) {
    const Dims shape{random.between(0, 150), random.between(0, 150)};
    const auto b = GuardedTensor::random(kInputTypes[trial % 5], shape, random);
    const auto out = GuardedTensor::random(b.dtype, shape, random);
    PackedMatrix(b).unpack(out);
    EXPECT_TRUE(same_bits(out, b));
  }
}

}  // namespace
}  // namespace tilewright::testing
