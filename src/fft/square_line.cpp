// The four-step algorithm for a contiguous line that about fits the registers.
#include "fft/planner.hpp"

namespace tilewright::fourier {
namespace {

// Empirical: the bytes that are transformed while a request goes to memory and back.
constexpr Index kBytesAhead = 4096;

class SquareLine final : public Transform {
 public:
  SquareLine(Planner& planner, const Problem& problem)
      : kernel_(planner.machine.square(problem.length)),
        inverse_(problem.sign > 0),
        grain_(ceil_div(cpu_info().l1_bytes / 8, 2 * problem.length * planner.machine.pair) * 2),
        lines_ahead_(problem.far() ? ceil_div(kBytesAhead, problem.length * planner.machine.pair)
                                   : 0),
        twiddles_(planner.memory.allocate(problem.length / kernel_.side, planner.machine.point)) {
    const Machine& machine = planner.machine;
    const Roots roots(problem.length, problem.sign);
    for (Index first = 0, entry = 0; first < kernel_.p; first += kernel_.side) {
      for (Index k = 0; k < kernel_.q; ++k, ++entry) {
        for (Index lane = 0; lane < machine.lanes; ++lane) {
          const Index column = first + machine.panels->line_in_lane[lane] % kernel_.side;
          machine.write_lane(twiddles_.data(), entry, lane, roots(column * k) * problem.scale);
        }
      }
    }
  }

  void run(Lines in, Lines out, Index count, Team /*team*/) const override {
    kernel_.run({in, out, count, twiddles_.data(), inverse_, lines_ahead_ * in.pitch});
  }

  Index scratch_bytes(int /*workers*/) const override { return 0; }
  Index grain() const override { return grain_; }
  std::string describe() const override {
    return concat("four-step in registers, P = ", kernel_.p, ", Q = ", kernel_.q);
  }

 private:
  SquareKernel kernel_;
  bool inverse_;
  Index grain_, lines_ahead_;
  Buffer twiddles_;
};

}  // namespace

TransformPointer make_square_line(Planner& planner, const Problem& problem) {
  return std::make_unique<SquareLine>(planner, problem);
}

}  // namespace tilewright::fourier
