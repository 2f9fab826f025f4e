// The workloads of `tilewright bench bigint`.
#include "tilewright/bigint.hpp"

#include <fmt/core.h>

#include "base/available_memory.hpp"
#include "cli/bench/workload.hpp"
#include "reference/bigint.hpp"

namespace tilewright::cli {
namespace {

/// A `b_bits` of 0 asks for the square.
Workload make_bigint(Index a_bits, Index b_bits) {
  using reference::Remainders;
  struct Data {
    reference::Limbs a, b, product;
  };
  const Index a_size = ceil_div(a_bits, 64), b_size = b_bits == 0 ? a_size : ceil_div(b_bits, 64);
  check_available_memory("bench",
                         16 * (a_size + b_size) + bigint::Plan(a_size, b_size).workspace_bytes());
  const std::shared_ptr<Data> data(new Data{reference::random_limbs(a_size, 1),
                                            reference::random_limbs(b_bits == 0 ? 0 : b_size, 2),
                                            reference::Limbs(a_size + b_size)});
  const reference::Limbs* other = b_bits == 0 ? &data->a : &data->b;
  return {.run = [product = data->product.data(), a = data->a.data(), b = other->data(), a_size,
                  b_size] { bigint::multiply(product, a, a_size, b, b_size); },
          .error =
              [data, other] {
                const Remainders expected = Remainders::of(data->a) * Remainders::of(*other);
                return Remainders::of(data->product) == expected ? 0.0 : 1.0;
              },
          .bytes = 16.0 * static_cast<double>(a_size + b_size)};
}

}  // namespace

WorkloadSource add_bigint_options(CLI::App& command) {
  struct Options {
    std::vector<double> bits;
    double by = 0;
    bool square = false;
  };
  const auto options = std::make_shared<Options>();
  const CLI::Range sizes(1.0, 32.0 * bigint::kMaxProductLimbs);
  command.add_option("--bits", options->bits, "One or more sizes of the operands, such as 1e8")
      ->check(sizes);
  CLI::Option* by =
      command.add_option("--by", options->by, "Another size for the second operand")->check(sizes);
  command.add_flag("--square", options->square, "Square instead")->excludes(by);
  return [options] {
    const std::vector<double> built_in = {1e3, 1e4, 1e5, 1e6, 1e7, 1e8};
    std::vector<NamedWorkload> workloads;
    for (const double bits : options->bits.empty() ? built_in : options->bits) {
      const auto a = static_cast<Index>(bits);
      const Index b = options->square ? 0 : options->by > 0 ? static_cast<Index>(options->by) : a;
      workloads.push_back({b == 0 ? fmt::format("bigint {} bits squared", a)
                                  : fmt::format("bigint {} by {} bits", a, b),
                           [a, b] { return make_bigint(a, b); }});
    }
    return workloads;
  };
}

}  // namespace tilewright::cli
