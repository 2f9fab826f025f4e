// The workloads of `tilewright bench fft`.
#include "reference/fft.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "cli/bench/workload.hpp"

namespace tilewright::cli {
namespace {

struct FftCase {
  std::string shape;
  Index batch = 1;
  DType dtype = DType::c64;
  Index split = 0;
};

/// The whole reference would take minutes. This checks the way back, which any wrong value
/// spoils, and one value against its sum, which a wrong order does.
double fft_error(const View& input, const View& output, const FftOptions& options) {
  const bool real = options.kind == FftKind::real_to_complex;
  const reference::Tensor back(input.dtype, input.shape);
  FftOptions inverse = options;
  inverse.kind = real ? FftKind::complex_to_real : FftKind::complex;
  inverse.inverse = true;
  FftPlan(output, back, inverse).run(output.data, back.data);

  Dims index{input.shape[0] - 1};
  for (int axis = 1; axis < output.rank(); ++axis) index.push_back(output.shape[axis] / 3);
  double re = 0, im = 0;
  reference::fft_at(input, index, options.axes.size(), re, im);
  const View parts = reference::parts_of(output);
  re -= reference::get(parts, reference::extended(index, {0}));
  im -= reference::get(parts, reference::extended(index, {1}));
  const double typical = std::sqrt(static_cast<double>(input.size()) / input.shape[0]);
  return std::max(reference::relative_error(back, input), std::hypot(re, im) / typical);
}

Workload make_fft(const FftCase& spec) {
  using reference::Tensor;
  const bool real = spec.dtype != DType::c64 && spec.dtype != DType::c128;
  const auto rank = static_cast<int>(std::count(spec.shape.begin(), spec.shape.end(), 'x') + 1);
  FftOptions options{.kind = real ? FftKind::real_to_complex : FftKind::complex,
                     .lengths = parse_sizes(spec.shape, rank, "N, MxN, ..."),
                     .split = spec.split};
  Dims shape{spec.batch};
  for (const Index length : options.lengths) {
    options.axes.push_back(shape.size());
    shape.push_back(length);
  }
  const Layout layout(spec.dtype, shape), result = fft_output_layout(layout, options);
  const FftPlan plan(layout, result, options);
  const auto input = std::make_shared<Tensor>(Tensor::random(spec.dtype, shape, 1));
  const auto output = std::make_shared<Tensor>(result.dtype, result.shape);
  const auto size = static_cast<double>(layout.size());
  return {.run = [=] { plan.run(input->data, output->data); },
          .error = [=] { return fft_error(*input, *output, options); },
          .tolerance = 20 * reference::epsilon_of(spec.dtype),
          .operations = (real ? 2.5 : 5) * size * std::log2(size / spec.batch),
          .bytes = size * size_of(spec.dtype) + result.size() * size_of(result.dtype),
          .peak_type = result.dtype == DType::c64 ? DType::f32 : DType::f64};
}

std::vector<FftCase> built_in_ffts() {
  return {{"64", 512},
          {"1000", 32},
          {"1009", 32},
          {"1024", 32},
          {"1024", 32, DType::c128},
          {"1024", 32, DType::f32},
          {"65536"},
          {"1048576"},
          {"1000003"},
          {"1024x1024"},
          {"128x128x128"}};
}

}  // namespace

WorkloadSource add_fft_options(CLI::App& command) {
  struct Options {
    std::vector<std::string> shapes, dtypes{"complex64"};
    Index batch = 1, split = 0;
  };
  const auto options = std::make_shared<Options>();
  CLI::Option* shape = command.add_option("--shape", options->shapes, "One or more of N, MxN, ...");
  command
      .add_option("--dtype", options->dtypes, "complex64, complex128; fp32, fp64 for real input")
      ->needs(shape);
  command.add_option("--batch", options->batch, "Transforms in each call")
      ->check(CLI::PositiveNumber)
      ->needs(shape);
  command.add_option("--split", options->split, "P of the four-step algorithm")->needs(shape);
  return [options] {
    std::vector<FftCase> cases;
    for (const std::string& text : options->shapes) {
      for (const std::string& dtype : options->dtypes) {
        cases.push_back({text, options->batch, parse_dtype(dtype), options->split});
      }
    }
    std::vector<NamedWorkload> workloads;
    for (const FftCase& spec : cases.empty() ? built_in_ffts() : cases) {
      workloads.push_back(
          {fmt::format("fft {} {}, batch {}", short_name(spec.dtype), spec.shape, spec.batch),
           [spec] { return make_fft(spec); }});
    }
    return workloads;
  };
}

}  // namespace tilewright::cli
