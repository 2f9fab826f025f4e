#include "tilewright/matmul.hpp"

#include "base/memory.hpp"
#include "base/validate.hpp"
#include "matmul/schedule.hpp"

namespace tilewright {
namespace {

Layout layout_of(const PackedMatrix& packed) { return {packed.dtype(), packed.shape()}; }

/// `b` is null for packed weights.
void check_addresses(const Layout& a, const void* a_data, const Layout* b, const void* b_data,
                     const std::optional<View>& bias, const void* bias_data, const Layout& out,
                     const void* out_data) {
  check_address("matmul", "the output", out, out_data);
  check_input("matmul", "a", a, a_data, out, out_data);
  if (b != nullptr) check_input("matmul", "b", *b, b_data, out, out_data);
  if (bias) check_input("matmul", "bias", *bias, bias_data, out, out_data);
}

const void* bias_of(const MatmulOptions& options) {
  return options.bias ? options.bias->data : nullptr;
}

}  // namespace

void matmul(const View& a, const View& b, const MutableView& out, const MatmulOptions& options) {
  const MatmulSchedule schedule(a, b, out, options, nullptr);
  check_addresses(a, a.data, &b, b.data, options.bias, bias_of(options), out, out.data);
  schedule.run(a.data, b.data, bias_of(options), out.data, {});
}

void matmul(const View& a, const PackedMatrix& b, const MutableView& out,
            const MatmulOptions& options) {
  const MatmulSchedule schedule(a, layout_of(b), out, options, &b);
  check_addresses(a, a.data, nullptr, nullptr, options.bias, bias_of(options), out, out.data);
  schedule.run(a.data, b.data(), bias_of(options), out.data, {});
}

struct MatmulPlan::State {
  Layout a, b, out;
  std::optional<View> bias;
  std::optional<PackedMatrix> packed;
  MatmulSchedule schedule;
};

MatmulPlan::MatmulPlan(const Layout& a, const Layout& b, const Layout& out,
                       const MatmulOptions& options)
    : state_(new State{a, b, out, options.bias, std::nullopt, {a, b, out, options, nullptr}}) {}

MatmulPlan::MatmulPlan(const Layout& a, const PackedMatrix& b, const Layout& out,
                       const MatmulOptions& options)
    : state_(new State{a, {}, out, options.bias, b, {a, layout_of(b), out, options, &b}}) {}

Index MatmulPlan::workspace_bytes() const noexcept {
  return Scratch::workspace_bytes(state_->schedule.scratch_bytes());
}

std::string MatmulPlan::describe() const { return state_->schedule.describe(); }

void MatmulPlan::run(const void* a, const void* b, void* out, const void* bias,
                     Workspace workspace) const {
  const State& plan = *state_;
  check_addresses(plan.a, a, plan.packed ? nullptr : &plan.b, b, plan.bias, bias, plan.out, out);
  plan.schedule.run(a, plan.packed ? plan.packed->data() : b, plan.bias ? bias : nullptr, out,
                    workspace);
}

}  // namespace tilewright
