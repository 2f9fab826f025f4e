// Every kind of transform against the reference.
#include <map>

#include "fft/checks.hpp"

namespace tilewright::testing {
namespace {

TW_ISA_SUITE(Fft);

/// A line and its spectrum, from which the other kinds' inputs and results follow. The reference
/// is slow, so the instruction sets share it.
struct KnownLine {
  explicit KnownLine(Index n)
      : signal(converted(Tensor::random(DType::c64, {n}, n), DType::c128)),
        spectrum(reference::fft(signal, {.axes = {0}, .lengths = {n}})),
        real_spectrum(DType::c128, {n / 2 + 1}) {
    const auto* whole = static_cast<const double*>(spectrum.data);
    auto* half = static_cast<double*>(real_spectrum.data);
    for (Index k = 0; k <= n / 2; ++k) {
      half[2 * k] = (whole[2 * k] + whole[2 * ((n - k) % n)]) / 2;
      half[2 * k + 1] = (whole[2 * k + 1] - whole[2 * ((n - k) % n) + 1]) / 2;
    }
  }
  View real_signal() const { return {static_cast<const double*>(signal.data), signal.shape, {2}}; }

  Tensor signal, spectrum, real_spectrum;
};

/// Transforms `lines` copies of a line, and checks the last.
::testing::AssertionResult takes_line_to(const View& from, const View& to, Index lines, bool single,
                                         const FftOptions& options) {
  const Tensor line = converted(from, input_type(options.kind, single));
  const View input(line.data, Layout(line.dtype, {lines, line.size()}, {0, 1}));
  const Tensor output(fft_output_layout(input, options).dtype, {lines, to.size()});
  const FftPlan plan(input, output, options);
  plan.run(input.data, output.data);
  const View last(static_cast<char*>(output.data) + (lines - 1) * to.size() * size_of(output.dtype),
                  Layout(output.dtype, to.shape));
  const double error = reference::relative_error(last, to);
  if (error <= tolerance(last, options.lengths[0])) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << concat("error ", error, " for ", lines, " lines of ",
                                                 line.dtype, "\n", plan.describe());
}

void sweep_lengths(Index first, Index last) {
  set_num_threads(1);
  static std::map<Index, KnownLine> known;
  for (Index n = first; n <= last; ++n) {
    const KnownLine& line = known.try_emplace(n, n).first->second;
    // One line is vectorised within itself, and many across the batch where that is faster.
    for (const bool single : {true, false}) {
      const Index lines = single == (n / 2 % 2 == 0) ? 1 : 16;
      FftOptions options{.axes = {1}, .lengths = {n}};
      ASSERT_TRUE(takes_line_to(line.signal, line.spectrum, lines, single, options));
      options.kind = FftKind::real_to_complex;
      ASSERT_TRUE(takes_line_to(line.real_signal(), line.real_spectrum, lines, single, options));
      options.inverse = true;
      options.kind = FftKind::complex_to_real;
      ASSERT_TRUE(
          takes_line_to(line.real_spectrum, line.real_signal(), 17 - lines, single, options));
      options.kind = FftKind::complex;
      ASSERT_TRUE(takes_line_to(line.spectrum, line.signal, 17 - lines, single, options));
    }
  }
}

TEST_P(Fft, EveryLengthUpTo64) { sweep_lengths(1, 64); }
TEST_P(Fft, EveryLargerLengthUpTo2048) { sweep_lengths(65, 2048); }

FftOptions random_options(Random& random, const Dims& shape) {
  FftOptions options;
  options.kind = random.pick({FftKind::complex, FftKind::complex, FftKind::real_to_complex,
                              FftKind::complex_to_real, FftKind::dct, FftKind::dst});
  options.inverse = random.one_in(2);
  options.norm = random.pick({FftNorm::backward, FftNorm::ortho, FftNorm::forward});
  options.type = static_cast<int>(random.between(1, 4));
  if (random.one_in(4)) options.orthogonalize = random.one_in(2);
  const Index first = random.between(0, shape.size() - 1);
  for (int index = 0; index < shape.size(); ++index) {
    if (index > 0 && random.one_in(2)) continue;
    const int axis = static_cast<int>((first + index) % shape.size());
    options.axes.push_back(axis);
    options.lengths.push_back(
        greater(random.one_in(4) ? random.between(1, 2 * shape[axis]) : shape[axis],
                options.kind == FftKind::dct ? 2 : 1));
  }
  return options;
}

void check_random_problems(int rounds, Index most_points) {
  Random random(most_points);
  for (int round = 0; round < rounds; ++round) {
    Dims shape;
    Index room = most_points;
    for (Index rank = random.between(1, 4); rank > 0; --rank) {
      const Index extent =
          random.one_in(3) ? Index{1} << random.between(0, 9) : random.between(1, 330);
      shape.push_back(extent <= room ? extent : random.between(1, room));
      room /= shape.from_end(1);
    }
    std::swap(shape[0], shape[random.between(0, shape.size() - 1)]);
    const FftOptions options = random_options(random, shape);
    const bool real_input = options.kind == FftKind::complex && random.one_in(4);
    const DType dtype = input_type(real_input ? FftKind::dct : options.kind, random.one_in(2));
    const GuardedTensor input = GuardedTensor::random(dtype, shape, random);
    const Tensor before = converted(input, dtype);
    const Layout result = fft_output_layout(input, options);
    ASSERT_TRUE(
        transforms_right(input, GuardedTensor::random(result.dtype, result.shape, random), options))
        << "round " << round;
    ASSERT_TRUE(same_bits(input, before));
  }
}

TEST_P(Fft, RandomShapesStridesAndOptions) { check_random_problems(150, 300); }
TEST_P(Fft, LargerRandomShapesStridesAndOptions) { check_random_problems(100, 5000); }

TEST_P(Fft, EachAlgorithmOnEachForm) {
  for (const bool single : {true, false}) {
    for (const Index n : {256, 336, 1024, 360, 17 * 19, 257, 2 * 131}) {
      for (const FftKind kind :
           {FftKind::complex, FftKind::real_to_complex, FftKind::complex_to_real}) {
        const FftOptions options{.kind = kind, .inverse = single, .axes = {0}, .lengths = {n}};
        EXPECT_TRUE(transforms_right(input_type(kind, single), {n}, options));
      }
    }
  }
}

TEST_P(Fft, ShortPowersOfTwoInOddBatches) {
  for (const Index n : {16, 32, 64, 128, 256, 512}) {
    for (const bool inverse : {false, true}) {
      const FftOptions options{
          .inverse = inverse, .norm = FftNorm::ortho, .axes = {1}, .lengths = {n}};
      for (const DType dtype : {DType::c64, DType::c128}) {
        EXPECT_TRUE(transforms_right(dtype, {3, n}, options));
      }
    }
  }
}

TEST_P(Fft, ManySmallArrays) {
  for (const Index inner : {2, 3, 5, 8, 9, 16}) {
    for (const FftKind kind : {FftKind::complex, FftKind::real_to_complex}) {
      const FftOptions options{
          .kind = kind, .inverse = inner == 3, .axes = {1, 2}, .lengths = {inner + 3, inner}};
      EXPECT_TRUE(transforms_right(input_type(kind, inner != 2), {37, inner + 3, inner}, options));
    }
  }
  const Layout many(DType::c64, {100, 8, 3});
  EXPECT_NE(FftPlan(many, many, {.axes = {1}}).describe().find("braids of 3"), std::string::npos);
  const Layout wide(DType::c64, {100, 6, 16});
  EXPECT_NE(FftPlan(wide, wide, {.axes = {1}}).describe().find("wide braids"), std::string::npos);
}

TEST_P(Fft, EveryRadixOnColumns) {
  for (Index radix = 2; radix <= 17; ++radix) {
    const FftOptions options{.inverse = radix % 3 == 0, .axes = {0}, .lengths = {radix * radix}};
    for (const DType dtype : {DType::c64, DType::c128}) {
      EXPECT_TRUE(transforms_right(dtype, {radix * radix, 17}, options));
    }
  }
}

TEST_P(Fft, EveryTrigonometricType) {
  for (const FftKind kind : {FftKind::dct, FftKind::dst}) {
    for (int type = 1; type <= 4; ++type) {
      for (const Index n : {1, 2, 3, 8, 15, 18}) {
        if (n == 1 && type == 1 && kind == FftKind::dct) continue;
        const FftOptions options{.kind = kind,
                                 .norm = n % 3 == 0 ? FftNorm::ortho : FftNorm::backward,
                                 .axes = {1},
                                 .lengths = {n},
                                 .type = type};
        for (const Index lines : {1, 19}) {
          EXPECT_TRUE(
              transforms_right(type % 2 == 0 ? DType::f32 : DType::f64, {lines, n}, options));
        }
      }
    }
  }
}

TEST_P(Fft, AnySplitGivesTheTransform) {
  for (const Index p : {1, 2, 3, 7, 20, 48, 105, 840, 1680}) {
    const FftOptions options{.inverse = p % 2 == 1, .axes = {0}, .lengths = {1680}, .split = p};
    EXPECT_TRUE(transforms_right(p % 3 == 0 ? DType::c64 : DType::c128, {1680}, options));
  }
}

TEST_P(Fft, InPlace) {
  Random random(5);
  for (const Index split : {0, 16}) {
    for (const Dims& shape : {Dims{512}, Dims{16, 19}, Dims{272, 3}}) {
      const GuardedTensor data = GuardedTensor::random(DType::c64, shape, random);
      EXPECT_TRUE(transforms_right(
          data, data, {.axes = {0}, .lengths = {shape[0]}, .in_place = true, .split = split}));
    }
  }
  // Real rows, padded to the size of their spectra.
  const GuardedTensor spectra = GuardedTensor(Layout(DType::c128, {5, 21}));
  const MutableView rows(static_cast<double*>(spectra.data), {5, 40}, {42, 1});
  reference::fill_random(rows, 1);
  EXPECT_TRUE(transforms_right(
      rows, spectra,
      {.kind = FftKind::real_to_complex, .axes = {0, 1}, .lengths = {5, 40}, .in_place = true}));
}

TEST_P(Fft, LargeArraysInSlabs) {
  for (const FftKind kind :
       {FftKind::complex, FftKind::real_to_complex, FftKind::complex_to_real}) {
    const FftOptions options{.kind = kind, .axes = {0, 1, 2}, .lengths = {9, 64, 70}};
    EXPECT_TRUE(transforms_right(input_type(kind, kind == FftKind::complex), {9, 64, 70}, options));
  }
}

TEST_P(Fft, LargeLinesMatchTheirSumsAndComeBack) {
  // A power of two, a mixed length, a prime, a product with a large prime, and odd products.
  for (const Index n : {1 << 17, 75000, 40009, 36 * 1009, 27 * 25 * 77, 263 * 347}) {
    for (const DType dtype : {DType::c64, DType::f64}) {
      const bool real = dtype == DType::f64;
      const Tensor signal = Tensor::random(dtype, {n}, n), back(dtype, {n});
      const Tensor spectrum(real ? DType::c128 : DType::c64, {real ? n / 2 + 1 : n});
      fft(signal, spectrum, {.kind = real ? FftKind::real_to_complex : FftKind::complex});
      const View parts = reference::parts_of(spectrum);
      for (const Index k : {Index{1}, n / 7, n / 2 - 3}) {
        double re = 0, im = 0;
        reference::fft_at(signal, {k}, 1, re, im);
        const double error =
            std::hypot(reference::get(parts, {k, 0}) - re, reference::get(parts, {k, 1}) - im);
        EXPECT_LE(error, 3 * tolerance(signal, n) * std::sqrt(n)) << n << " at " << k;
      }
      fft(spectrum, back,
          {.kind = real ? FftKind::complex_to_real : FftKind::complex,
           .inverse = true,
           .lengths = {n}});
      EXPECT_LE(reference::relative_error(back, signal), 1.5 * tolerance(signal, n)) << n;
    }
  }
}

TEST_P(Fft, ImaginaryPartsThatARealSignalLacksAreIgnored) {
  const float values[] = {1, 5, 0, 0, 0, 7};
  const Tensor small(DType::f32, {4});
  fft({values, Layout(DType::c64, {3})}, small,
      {.kind = FftKind::complex_to_real, .inverse = true});
  EXPECT_TRUE(same_bits(small, Tensor(DType::f32, {4}, {0.25, 0.25, 0.25, 0.25})));

  for (const Index n : {15, 512, 625, 1009, 45 * 49}) {
    const Tensor spectrum(DType::c64, {n / 2 + 1}), signal(DType::f32, {n}), ones(DType::f32, {n});
    const MutableView parts = reference::parts_of(spectrum);
    reference::set(parts, {0, 0}, n);
    reference::set(parts, {0, 1}, NAN);
    if (n % 2 == 0) reference::set(parts, {n / 2, 1}, NAN);
    const Tensor before = converted(spectrum, DType::c64);
    fft(spectrum, signal, {.kind = FftKind::complex_to_real, .inverse = true, .lengths = {n}});
    reference::fill(ones, 1);
    EXPECT_LE(reference::relative_error(signal, ones), tolerance(signal, n)) << n;
    EXPECT_EQ(reference::relative_error(spectrum, before), 0);
  }
}

TEST_P(Fft, RepeatedInputAndEmptyBatches) {
  const float one[] = {1, 0};
  for (const DType dtype : {DType::f32, DType::c64}) {
    for (const Index n : {4, 1024}) {
      const Tensor spectrum(DType::c64, {n}), expected(DType::c64, {n});
      reference::set(reference::parts_of(expected), {0, 0}, n);
      fft({one, Layout(dtype, {n}, {0})}, spectrum);
      EXPECT_EQ(reference::relative_error(spectrum, expected), 0);
    }
  }
  const FftOptions options{.kind = FftKind::real_to_complex, .axes = {-1}};
  const Layout empty(DType::f32, {0, 2, 16}), result = fft_output_layout(empty, options);
  EXPECT_EQ(result.shape, Dims({0, 2, 9}));
  FftPlan(empty, result, options).run(nullptr, nullptr);
}

TEST_P(Fft, ANanStaysInItsOwnLine) {
  for (const Index n : {9, 32, 37}) {
    const Tensor rows = Tensor::random(DType::f32, {19, n}, 3);
    const Tensor clean(DType::c64, {19, n / 2 + 1}), spoiled(DType::c64, {19, n / 2 + 1});
    const FftOptions options{.kind = FftKind::real_to_complex, .axes = {1}};
    fft(rows, clean, options);
    reference::set(rows, {18, 1}, NAN);
    fft(rows, spoiled, options);
    const Layout others(DType::c64, {18, n / 2 + 1});
    EXPECT_TRUE(same_bits({clean.data, others}, {spoiled.data, others}));
    EXPECT_TRUE(std::isnan(reference::get(reference::parts_of(spoiled), {18, 1, 0})));
  }
}

}  // namespace
}  // namespace tilewright::testing
