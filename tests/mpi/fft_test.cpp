#include <cstring>

#include "base/errors.hpp"
#include "reference/fft.hpp"
#include "reference/flat_spectrum.hpp"
#include "world.hpp"

namespace tilewright::mpi {
namespace {

using reference::Tensor;

/// This rank's block of a whole array, in the order that a plan holds it.
void copy_block(const View& whole, Block block, bool transposed, Index split, void* out) {
  const Index bytes = size_of(whole.dtype);
  for (Index i = 0; i < block.count; ++i) {
    const Index at = block.first + i;
    const Index index = transposed ? reference::untransposed_index(whole.shape, split, at) : at;
    std::memcpy(static_cast<char*>(out) + i * bytes,
                static_cast<const char*>(whole.data) + index * bytes, bytes);
  }
}

/// Compares with the plain reference, or for long lines with the local transform.
void expect_transform(DType dtype, const Dims& shape, const FftOptions& options, bool in_place) {
  FftPlan plan(MPI_COMM_WORLD, dtype, shape, options);
  SCOPED_TRACE(concat(shape, " ", dtype, ", order ", static_cast<int>(options.order),
                      ", pieces of ", options.piece_bytes, in_place ? ", in place: " : ": ",
                      plan.describe()));
  const Tensor whole = Tensor::random(dtype, shape, 1);
  tilewright::FftOptions local{.inverse = options.inverse, .norm = options.norm, .lengths = shape};
  for (int axis = 0; axis < shape.size(); ++axis) local.axes.push_back(axis);
  const bool small = whole.size() <= 500;
  const Tensor spectrum = small ? reference::fft(whole, local) : Tensor(dtype, shape);
  if (!small) fft(whole, spectrum, local);

  const Block in = plan.input_block(), out = plan.output_block();
  const testing::GuardedTensor input(
      {dtype, {in_place ? std::max(in.count, out.count) : in.count}});
  const testing::GuardedTensor output =
      in_place ? input : testing::GuardedTensor({dtype, {out.count}});
  const Tensor expected(spectrum.dtype, {out.count}), kept(dtype, {in.count});
  copy_block(whole, in, options.order == Order::transposed_input, plan.split(), input.data);
  copy_block(whole, in, options.order == Order::transposed_input, plan.split(), kept.data);
  copy_block(spectrum, out, options.order == Order::transposed_output, plan.split(), expected.data);

  plan.run(input.data, output.data);
  EXPECT_LT(reference::relative_error(View(output.data, Layout(dtype, {out.count})), expected),
            dtype == DType::c64 ? 2e-5 : 4e-14);
  EXPECT_TRUE(in_place || testing::same_bits(input, kept));
}

void expect_every_order(const Dims& shape, testing::Random& random) {
  for (const Order order : {Order::natural, Order::transposed_output, Order::transposed_input}) {
    const DType dtype = random.pick({DType::c64, DType::c128});
    const Index size = Layout(dtype, shape).size();
    const FftOptions options{
        .inverse = random.one_in(2),
        .norm = random.pick({FftNorm::backward, FftNorm::ortho, FftNorm::forward}),
        .order = order,
        .piece_bytes = random.pick<Index>({0, size / 2 + 7, size + 1})};
    expect_transform(dtype, shape, options, random.one_in(2));
  }
}

TEST(MpiFft, Lines) {
  testing::Random random(1);
  for (const Index length :
       {1, 2, 3, 7, 12, 35, 64, 97, 360, 1024, 4099, 2 * 4099, 10'000, 101 * 103}) {
    expect_every_order({length}, random);
  }
}

TEST(MpiFft, TwoAndThreeAxes) {
  testing::Random random(2);
  for (int round = 0; round < 16; ++round) {
    Dims shape;
    for (int axis = 0; axis < 2 + round % 2; ++axis) {
      shape.push_back(random.between(1, random.pick({3, 12, round % 2 == 0 ? 150 : 30})));
    }
    expect_every_order(shape, random);
  }
}

TEST(MpiFft, RanksWithDifferentThreadCounts) {
  const int threads = get_num_threads();
  set_num_threads(1 + world_rank() % 2);
  testing::Random random(3);
  expect_every_order({1 << 16}, random);
  expect_every_order({40, 41, 42}, random);
  set_num_threads(threads);
}

TEST(MpiFft, APrimeLengthIsNotGatheredOnOneRank) {
  EXPECT_NE(FftPlan(MPI_COMM_WORLD, DType::c64, {4099}).describe().find("Bluestein"),
            std::string::npos);
}

TEST(MpiFft, HugePlansCountPast32BitsAndHoldLittle) {
  const Index ranks = world_size();
  for (const Dims& shape : {Dims{ranks << 32}, Dims{ranks << 10, 2048, 2048}}) {
    const FftPlan plan(MPI_COMM_WORLD, DType::c64, shape, {.order = Order::transposed_output});
    EXPECT_EQ(plan.input_block(), (Block{Index{world_rank()} << 32, Index{1} << 32}));
    EXPECT_LT(plan.workspace_bytes(), plan.input_block().count * 8 / 100);
  }
}

TEST(MpiFft, PartsOfTheWorldWorkApart) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank() % 2, 0, &half);
  const Dims shape{world_rank() % 2 == 0 ? 60 : 77};
  FftPlan plan(half, DType::c128, shape);
  const Block block = block_of(shape[0], half);
  MPI_Comm_free(&half);
  std::vector<std::complex<double>> values(block.count);
  for (Index i = 0; i < block.count; ++i)
    values[i] = reference::chirp_signal(shape, block.first + i);
  plan.run(values.data(), values.data());
  for (Index i = 0; i < block.count; ++i) {
    EXPECT_LT(std::abs(values[i] - reference::chirp_spectrum(shape, block.first + i)), 1e-12);
  }
}

}  // namespace
}  // namespace tilewright::mpi
