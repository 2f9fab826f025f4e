#include <cstring>

#include "base/validate.hpp"
#include "fft/request.hpp"
#include "mpi/agreement.hpp"
#include "mpi/fft_method.hpp"
#include "mpi/operations.hpp"

namespace tilewright::mpi {
namespace {

constexpr std::string_view kOperation = "mpi.fft";

FftProblem checked_problem(DType dtype, const Dims& shape, const FftOptions& options, int ranks) {
  if (shape.empty() || shape.size() > 3) {
    fail_value(kOperation, "the shape must have 1, 2 or 3 axes, but is ", shape);
  }
  if (!fourier::is_complex(dtype))
    fail_type(kOperation, "the type must be complex64 or complex128");
  Index size = 1;
  for (const Index length : shape) {
    if (length < 1 || length > kMaxFftLength / size) {
      fail_value(kOperation, "the shape ", shape, " must have from 1 to ", kMaxFftLength,
                 " points");
    }
    size *= length;
  }
  if (options.order < Order::natural || options.order > Order::transposed_input) {
    fail_value(kOperation, "unknown order ", static_cast<int>(options.order));
  }
  if (options.piece_bytes < 0) fail_value(kOperation, "piece_bytes must not be negative");
  FftProblem problem{options, dtype, shape};
  scale_of(problem);  // Checks the norm.
  problem.piece_bytes =
      choose_piece_bytes(options.piece_bytes, size * size_of(dtype) / ranks, ranks);
  return problem;
}

Block block_in(const Dims& shape, bool transposed, const Network& network) {
  const Index cut = shape[transposed && shape.size() > 1 ? 1 : 0];
  const Index unit = Layout(DType::c64, shape).size() / cut;
  const Block slabs = block_of(cut, network.ranks(), network.rank());
  return {slabs.first * unit, slabs.count * unit};
}

std::unique_ptr<FftMethod> choose_method(Network& network, const FftProblem& problem) {
  if (problem.shape.size() > 1) return make_slab_fft(network, problem);
  const Index p = even_split(problem.shape[0], network.ranks());
  return p > 0 ? make_line_fft(network, problem, p) : make_chirp_fft(network, problem);
}

class CheckedFft final : public DistributedFft {
 public:
  CheckedFft(Network& network, const FftProblem& problem)
      : network_(network),
        dtype_(problem.dtype),
        method_(choose_method(network, problem)),
        facts_{block_in(problem.shape, problem.order == Order::transposed_input, network),
               block_in(problem.shape, problem.order == Order::transposed_output, network),
               method_->split(), method_->scratch_bytes(), method_->describe()} {}

  void prepare() {
    check_memory(network_, kOperation, facts_.workspace_bytes);
    together(network_, kOperation, [&] { scratch_ = Buffer(kOperation, facts_.workspace_bytes); });
    method_->prepare(scratch_.data());
  }

  const Facts& facts() const noexcept override { return facts_; }

  void run(const void* input, void* output) override {
    const Layout in(dtype_, {facts_.input.count}), out(dtype_, {facts_.output.count});
    const bool copies = input == output && !method_->works_in_place();
    const Index copy_bytes = copies ? facts_.input.count * size_of(dtype_) : 0;
    if (!method_->works_in_place()) check_memory(network_, kOperation, copy_bytes - copy_.bytes());
    together(network_, kOperation, [&] {
      check_address(kOperation, "the output", out, output);
      check_address(kOperation, "the input", in, input);
      if (input != output) check_input(kOperation, "the input", in, input, out, output);
      if (copy_bytes > copy_.bytes()) copy_ = Buffer(kOperation, copy_bytes);
    });
    if (copy_bytes > 0) input = std::memcpy(copy_.data(), input, copy_bytes);
    method_->run(input, output, scratch_.data());
  }

 private:
  Network& network_;
  DType dtype_;
  std::unique_ptr<FftMethod> method_;
  Facts facts_;
  Buffer scratch_, copy_;
};

}  // namespace

double scale_of(const FftProblem& problem) {
  return fourier::Request({problem.dtype, problem.shape},
                          {.inverse = problem.inverse, .norm = problem.norm})
      .scale;
}

std::unique_ptr<DistributedFft> plan_fft(Network& network, DType dtype, const Dims& shape,
                                         const FftOptions& options) {
  const auto length = [&](int axis) { return axis < shape.size() ? shape[axis] : 0; };
  check_same(network, kOperation,
             {{"the number of axes", shape.size()},
              {"the length of axis 0", length(0)},
              {"the length of axis 1", length(1)},
              {"the length of axis 2", length(2)},
              {"the type", static_cast<int>(dtype)},
              {"the direction", options.inverse ? 1 : 0},
              {"the norm", static_cast<int>(options.norm)},
              {"the order", static_cast<int>(options.order)},
              {"piece_bytes", options.piece_bytes}});
  std::unique_ptr<CheckedFft> plan;
  together(network, kOperation, [&] {
    plan = std::make_unique<CheckedFft>(network,
                                        checked_problem(dtype, shape, options, network.ranks()));
  });
  plan->prepare();
  return plan;
}

}  // namespace tilewright::mpi
