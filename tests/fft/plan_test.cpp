// Plans: threads, memory, the cache, the separate stages, errors and the C interface.
#include <cstring>
#include <thread>
#include <vector>

#include "fft/checks.hpp"
#include "fft/four_step.hpp"
#include "tilewright/tilewright.h"

namespace tilewright::testing {
namespace {

TW_ISA_SUITE(FftPlans);

bool same_bytes(const Tensor& a, const Tensor& b) {
  return std::memcmp(a.data, b.data, a.size() * size_of(a.dtype)) == 0;
}

TEST_P(FftPlans, LargeResultsHaveTheSameBitsOnAnyThreads) {
  for (const Dims& shape :
       {Dims{1 << 17}, Dims{50021}, Dims{315 * 343}, Dims{99, 1000}, Dims{20, 64, 66}}) {
    for (const FftKind kind :
         {FftKind::complex, FftKind::real_to_complex, FftKind::complex_to_real}) {
      const Tensor input = Tensor::random(input_type(kind, true), shape, 1);
      const Layout result = fft_output_layout(input, {.kind = kind});
      const Tensor serial(result.dtype, result.shape), threaded(result.dtype, result.shape);
      set_num_threads(1);
      FftPlan(input, result, {.kind = kind}).run(input.data, serial.data);
      for (const int threads : {2, 7}) {
        set_num_threads(threads);
        FftPlan(input, result, {.kind = kind}).run(input.data, threaded.data);
        EXPECT_TRUE(same_bytes(serial, threaded)) << concat(shape, " on ", threads);
      }
    }
  }
}

TEST_P(FftPlans, TheStagesRunApartOnAnyColumns) {
  constexpr Index kP = 36, kQ = 35, kPair = 16;
  const Tensor input = Tensor::random(DType::c128, {kP * kQ}, 1), data(DType::c128, {kP * kQ});
  fourier::Planner planner(false, active_isa());
  const fourier::FourStep stages(planner, {.length = kP * kQ}, kP);
  const Scratch scratch("test", stages.stage_scratch_bytes(2));
  const fourier::Lines columns{static_cast<std::byte*>(input.data), kP * kPair, kPair};
  const fourier::Lines rows{static_cast<std::byte*>(data.data), kPair, kQ * kPair};
  const fourier::Lines crossed{rows.data, rows.pitch, rows.step};
  for (const Range part : {Range{13, kP}, Range{0, 13}}) {
    stages.first_stage(columns.from(part.begin), rows.from(part.begin), part, {scratch.data(), 2});
  }
  for (const Range part : {Range{0, 3}, Range{3, kQ}}) {
    const fourier::Lines lines = crossed.from(part.begin);
    stages.second_stage(lines, lines, part.size(), {scratch.data(), 2});
  }
  const Tensor expected = reference::fft(input, {.axes = {0}, .lengths = {kP * kQ}});
  EXPECT_LE(reference::relative_error(data, expected), tolerance(data, kP * kQ));
}

TEST_P(FftPlans, PrefetchingAndStreamingChangeNoBits) {
  constexpr Index kLength = 48 * 1024;
  for (const DType dtype : {DType::c64, DType::c128}) {
    const Tensor input = Tensor::random(dtype, {kLength}, 1);
    const auto transform = [&](Index footprint) {
      fourier::Planner planner(dtype == DType::c64, active_isa());
      const fourier::FourStep fft(planner, {.length = kLength, .footprint = footprint}, 48);
      const Scratch scratch("test", fft.scratch_bytes(1));
      const Buffer aligned("test", kLength * size_of(dtype));
      fft.run({static_cast<std::byte*>(input.data), size_of(dtype), 0},
              {aligned.data(), size_of(dtype), 0}, 1, {scratch.data(), 1});
      return converted({aligned.data(), Layout(dtype, {kLength})}, dtype);
    };
    const Tensor cached = transform(0);
    EXPECT_TRUE(same_bytes(cached, transform(cpu_info().l3_bytes)));
    EXPECT_TRUE(same_bytes(cached, transform(2 * cpu_info().l3_bytes)));
  }
}

TEST_P(FftPlans, APowerOfTwoNeedsLittleMemory) {
  set_num_threads(2);
  for (const int bits : {22, 24, 30}) {
    const Layout line(DType::c64, {Index{1} << bits});
    const FftPlan plan(line, line);
    EXPECT_LT(plan.workspace_bytes(), line.size() * size_of(line.dtype) / 4);
    EXPECT_LT(plan.table_bytes(), Index{512} << bits / 2);
    EXPECT_NE(plan.describe().find("four-step"), std::string::npos);
  }
}

TEST(FftPlan, DescribesTheChosenSplit) {
  const Layout line(DType::c128, {6000});
  EXPECT_NE(FftPlan(line, line, {.split = 48}).describe().find("P = 48, Q = 125"),
            std::string::npos);
}

TEST(FftPlan, EightThreadsMakeRunAndDropPlans) {
  const std::vector<Index> lengths = {8, 100, 127, 512, 1009, 4096};
  std::vector<Tensor> inputs, serial;
  for (const Index n : lengths) {
    inputs.push_back(Tensor::random(DType::c64, {n}, n));
    serial.emplace_back(DType::c64, Dims{n});
    fft(inputs.back(), serial.back());
  }
  std::vector<int> wrong(8);
  std::vector<std::thread> threads;
  threads.reserve(wrong.size());
  for (std::size_t thread = 0; thread < wrong.size(); ++thread) {
    threads.emplace_back([&, thread] {
      for (std::size_t round = 0; round < 24; ++round) {
        const std::size_t which = (thread + round) % lengths.size();
        const Tensor output(DType::c64, {lengths[which]});
        if (round % 7 == thread) clear_fft_cache();
        round % 2 == 0 ? fft(inputs[which], output)
                       : FftPlan(output, output).run(inputs[which].data, output.data);
        wrong[thread] += !same_bytes(output, serial[which]);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(wrong, std::vector<int>(8, 0));
}

TEST(FftPlan, TheCacheIsBoundedAndCanBeCleared) {
  const Tensor data(DType::c64, {1000});
  for (Index n = 1; n <= 2 * kMaxCachedFftPlans; ++n) {
    const MutableView line(data.data, Layout(DType::c64, {n}));
    fft(line, line);
  }
  EXPECT_EQ(fft_cache_info().plans, kMaxCachedFftPlans);
  EXPECT_GT(fft_cache_info().bytes, 0);
  clear_fft_cache();
  EXPECT_EQ(fft_cache_info().plans, 0);
  EXPECT_EQ(fft_cache_info().bytes, 0);
}

TEST(FftPlan, FastLengths) {
  EXPECT_EQ(next_fast_fft_length(1, true), 1);
  EXPECT_EQ(next_fast_fft_length(1009), 1024);
  EXPECT_EQ(next_fast_fft_length(61), 63);
  EXPECT_EQ(next_fast_fft_length(61, true), 64);
}

TEST(FftPlan, BadOptionsAreNamed) {
  const Layout array(DType::c64, {4, 6}), real(DType::f32, {1});
  const auto refuses = [](const Layout& input, const FftOptions& options, const char* text,
                          ErrorCode code = ErrorCode::invalid_value) {
    return fails_with(code, text, [&] { fft_output_layout(input, options); });
  };
  EXPECT_TRUE(refuses(array, {.lengths = {0}}, "invalid number of data points (0)"));
  EXPECT_TRUE(refuses(array, {.lengths = {kMaxFftLength + 1}}, "over the limit"));
  EXPECT_TRUE(refuses(array, {.axes = {2}}, "axes exceeds dimensionality"));
  EXPECT_TRUE(refuses(array, {.axes = {1, -1}}, "all axes must be unique"));
  EXPECT_TRUE(refuses(array, {.axes = {0}, .lengths = {4, 6}}, "same length"));
  EXPECT_TRUE(refuses(array, {.lengths = {1, 2, 3}}, "more axes than are present"));
  EXPECT_TRUE(refuses(array, {.axes = {1}, .split = 4}, "does not divide"));
  EXPECT_TRUE(refuses(array, {.split = 2}, "along one axis"));
  EXPECT_TRUE(refuses(real, {.kind = FftKind::dct, .type = 1}, "at least 2 points"));
  EXPECT_TRUE(refuses(real, {.kind = FftKind::dst, .type = 5}, "invalid type 5"));
  EXPECT_TRUE(refuses(Layout(DType::c64, {}), {}, "at least one axis"));
  EXPECT_TRUE(refuses(array, {.kind = FftKind::real_to_complex}, "real", ErrorCode::invalid_type));
  EXPECT_TRUE(refuses(Layout(DType::i32, {4}), {}, "not int32", ErrorCode::invalid_type));
  EXPECT_TRUE(
      fails_with(ErrorCode::invalid_value, "Invalid norm value 'o'", [] { parse_fft_norm("o"); }));
}

TEST(FftPlan, BadMemoryIsRefusedAndLeftAlone) {
  const Tensor data = Tensor::random(DType::c64, {65}, 1), before = converted(data, DType::c64);
  const Layout line(DType::c64, {63});
  const Tensor input(line.dtype, line.shape);
  const FftPlan plan(line, line), in_place(line, line, {.in_place = true});
  std::byte* shifted = static_cast<std::byte*>(data.data) + 8;
  std::byte few[8];
  constexpr ErrorCode kValue = ErrorCode::invalid_value;
  EXPECT_TRUE(fails_with(kValue, "overlaps", [&] { plan.run(data.data, data.data); }));
  EXPECT_TRUE(fails_with(kValue, "overlaps", [&] { in_place.run(data.data, shifted); }));
  EXPECT_TRUE(fails_with(kValue, "null", [&] { plan.run(nullptr, data.data); }));
  EXPECT_TRUE(fails_with(kValue, "workspace", [&] { plan.run(input.data, data.data, few); }));
  EXPECT_TRUE(fails_with(kValue, "must have", [&] { fft(input, data); }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_type, "must be complex64",
                         [&] { FftPlan(line, Layout(DType::c128, {63})); }));
  EXPECT_TRUE(same_bytes(data, before));
}

TEST(FftPlan, WorksFromC) {
  const double signal[] = {1, 2, 3, 4}, taps[] = {1, -1};
  double spectrum[6] = {}, back[4] = {}, steps[3] = {};
  const std::int64_t four = 4, three = 3, two = 2;
  const tw_view in{signal, TW_F64, 1, &four, nullptr}, out{spectrum, TW_C128, 1, &three, nullptr};
  tw_fft_options options{};
  options.kind = TW_FFT_REAL_TO_COMPLEX;
  tw_fft_plan* plan = nullptr;
  ASSERT_EQ(tw_fft_plan_create(&in, &out, &options, &plan), TW_OK);
  std::vector<char> workspace(tw_fft_plan_workspace_bytes(plan));
  ASSERT_EQ(tw_fft_plan_run(plan, signal, spectrum, workspace.data(), workspace.size()), TW_OK);
  EXPECT_EQ(std::vector(spectrum, spectrum + 6), (std::vector<double>{10, 0, -2, 2, -2, 0}));
  EXPECT_NE(std::strstr(tw_fft_plan_describe(plan), "length 4"), nullptr);
  tw_fft_plan_destroy(plan);

  options.kind = TW_FFT_COMPLEX_TO_REAL;
  options.inverse = 1;
  const tw_view restored{back, TW_F64, 1, &four, nullptr};
  ASSERT_EQ(tw_fft(&out, &restored, &options), TW_OK);
  EXPECT_EQ(std::vector(back, back + 4), std::vector(signal, signal + 4));

  const tw_view filter{taps, TW_F64, 1, &two, nullptr}, result{steps, TW_F64, 1, &three, nullptr};
  ASSERT_EQ(tw_fft_convolve(&in, &filter, &result, TW_CONVOLVE_VALID, 0, nullptr), TW_OK);
  for (const double step : steps) EXPECT_NEAR(step, 1, 1e-15);

  options.norm = 9;
  EXPECT_EQ(tw_fft(&out, &restored, &options), TW_INVALID_VALUE);
  EXPECT_EQ(tw_fft_plan_run(nullptr, signal, spectrum, nullptr, 0), TW_INVALID_VALUE);
}

}  // namespace
}  // namespace tilewright::testing
