// The workloads of `tilewright bench matmul`.
#include <fmt/core.h>

#include <cmath>
#include <random>

#include "cli/bench/workload.hpp"
#include "reference/matmul.hpp"

namespace tilewright::cli {
namespace {

struct MatmulCase {
  Dims shape;  ///< M, K, N.
  DType dtype = DType::f32;
  std::string b_form = "rows";
};

Workload make_matmul(const MatmulCase& spec) {
  using reference::Tensor;
  const Index m = spec.shape[0], k = spec.shape[1], n = spec.shape[2];
  const bool by_columns = spec.b_form == "columns";
  struct Data {
    Tensor a, b, out;
  };
  const Layout result = matmul_result({spec.dtype, {m, k}}, {spec.dtype, {k, n}});
  const std::shared_ptr<Data> data(
      new Data{Tensor::random(spec.dtype, {m, k}, 1),
               Tensor::random(spec.dtype, by_columns ? Dims{n, k} : Dims{k, n}, 2),
               Tensor(result.dtype, result.shape)});
  const View a = data->a, b = by_columns ? View(data->b.transposed()) : View(data->b);
  const MatmulPlan plan =
      spec.b_form == "packed" ? MatmulPlan(a, PackedMatrix(b), result) : MatmulPlan(a, b, result);

  // The whole reference would take minutes, so it checks the last corner and a random sample.
  const auto error = [=] {
    constexpr Index kSamples = 512;
    const Tensor actual(DType::f64, {kSamples}), expected(DType::f64, {kSamples});
    std::mt19937_64 engine(3);
    Dims index{m - 1, n - 1};
    for (Index i = 0; i < kSamples; ++i) {
      reference::set_at(actual, i, reference::get(data->out, index));
      reference::set_at(expected, i, reference::matmul_at(a, b, data->out, {}, index));
      index = {static_cast<Index>(engine() % m), static_cast<Index>(engine() % n)};
    }
    return reference::relative_error(actual, expected);
  };
  return {.run = [=] { plan.run(a.data, b.data, data->out.data); },
          .error = error,
          .tolerance = reference::epsilon_of(result.dtype) * (size_of(result.dtype) == 2 ? 1 : 100),
          .operations = 2.0 * static_cast<double>(m * k) * static_cast<double>(n),
          .bytes = static_cast<double>((m + n) * k * size_of(spec.dtype) +
                                       m * n * size_of(result.dtype)),
          .peak_type = spec.dtype};
}

std::vector<MatmulCase> built_in_matmuls() {
  std::vector<MatmulCase> cases = {{{16, 16, 16}}, {{256, 256, 256}}};
  for (DType dtype : {DType::f32, DType::f64, DType::bf16, DType::f16, DType::i8}) {
    cases.push_back({{1024, 1024, 1024}, dtype});
  }
  for (const char* b_form : {"rows", "columns", "packed"}) {
    cases.push_back({{8, 4096, 4096}, DType::f32, b_form});
    cases.push_back({{1, 4096, 14336}, DType::bf16, b_form});
  }
  cases.push_back({{1, 288, 288}, DType::bf16, "columns"});
  return cases;
}

}  // namespace

WorkloadSource add_matmul_options(CLI::App& command) {
  struct Options {
    std::vector<std::string> shapes, dtypes{"fp32"}, b_forms{"rows"};
  };
  const auto options = std::make_shared<Options>();
  CLI::Option* shape = command.add_option("--shape", options->shapes, "One or more of MxKxN");
  command.add_option("--dtype", options->dtypes, "fp32, fp64, bf16, fp16, int8")->needs(shape);
  command.add_option("--b", options->b_forms, "How B is stored")
      ->check(CLI::IsMember({"rows", "columns", "packed"}))
      ->needs(shape);
  return [options] {
    std::vector<MatmulCase> cases;
    for (const std::string& text : options->shapes) {
      for (const std::string& dtype : options->dtypes) {
        for (const std::string& b_form : options->b_forms) {
          cases.push_back({parse_sizes(text, 3, "MxKxN"), parse_dtype(dtype), b_form});
        }
      }
    }
    std::vector<NamedWorkload> workloads;
    for (const MatmulCase& spec : cases.empty() ? built_in_matmuls() : cases) {
      workloads.push_back({fmt::format("matmul {} {}x{}x{}, B as {}", short_name(spec.dtype),
                                       spec.shape[0], spec.shape[1], spec.shape[2], spec.b_form),
                           [spec] { return make_matmul(spec); }});
    }
    return workloads;
  };
}

}  // namespace tilewright::cli
