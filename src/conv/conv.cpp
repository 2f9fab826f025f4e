#include "tilewright/conv.hpp"

#include <cstring>
#include <map>

#include "base/environment.hpp"
#include "base/memory.hpp"
#include "base/validate.hpp"
#include "conv/filters.hpp"
#include "conv/method.hpp"
#include "parallel/cache_lock.hpp"

namespace tilewright {
namespace {

using conv::kOperation;

constexpr Index kMaxLanes = kCacheLineBytes / sizeof(float);

std::unique_ptr<conv::Method> plan_without_winograd(const conv::Problem& problem, Isa isa,
                                                    bool prepared) {
  if (problem.is_depthwise()) return plan_depthwise(problem, isa, prepared);
  return prefers_planar(problem, isa, prepared) ? plan_planar(problem, isa)
                                                : plan_direct(problem, isa, prepared);
}

/// Widens `count` values, or writes zeros if there is no bias, and pads them by a vector of zeros.
void read_bias(const std::optional<Layout>& bias, const void* data, Index count, Isa isa,
               float* target) {
  std::memset(target, 0, (count + kMaxLanes) * sizeof(float));
  if (!bias) return;
  const Matrix values{const_cast<void*>(data), bias->dtype, 0, bias->strides[0]};
  find_sum_kernels(isa, DType::f32).read(values, 1, count, {reinterpret_cast<std::byte*>(target)});
}

/// Copies filters into (K, R, S, C) order, from which every method packs whole vectors.
template <class Element>
void copy_channels_last(const View& w, void* copy) {
  auto* target = static_cast<Element*>(copy);
  for (Index filter = 0; filter < w.shape[0]; ++filter) {
    for (Index tap = 0; tap < w.shape[2] * w.shape[3]; ++tap) {
      const auto* source = static_cast<const Element*>(conv::tap_of(w, tap, filter).data);
      for (Index c = 0; c < w.shape[1]; ++c) *target++ = source[c * w.strides[1]];
    }
  }
}

const void* data_of(const std::optional<View>& view) { return view ? view->data : nullptr; }

}  // namespace

struct Conv2d::State {
  View weights;
  std::optional<View> bias;
  ConvOptions options;
  Buffer weight_storage, bias_storage;

  std::map<std::pair<Isa, int>, Buffer> forms;

  std::byte* filters_for(const conv::Method& method, Isa isa) {
    const std::pair key(isa, method.filter_form());
    {
      const auto lock = lock_caches();
      if (const auto found = forms.find(key); found != forms.end()) return found->second.data();
    }
    // Unlocked, since it runs on the executor's threads, which may be waiting for this layer.
    Buffer filters(kOperation, method.filter_bytes());
    method.prepare(weights, filters.data());
    const auto lock = lock_caches();
    return forms.try_emplace(key, std::move(filters)).first->second.data();
  }
};

struct ConvPlan::State {
  Layout x, w, out;
  std::optional<Layout> bias, residual;
  std::shared_ptr<Conv2d::State> layer;
  Isa isa = active_isa();
  conv::Problem problem;
  std::unique_ptr<conv::Method> method;  ///< Null if the output is empty.
  std::unique_ptr<conv::Method>
      fallback;  ///< Takes over where Winograd meets NaN, Inf or overflow.
  std::byte* filters = nullptr;
  Index bias_offset = 0, scratch_bytes = 0;

  State(const Layout& images, const Layout& weights, const Layout& output,
        const ConvOptions& options, const std::optional<Layout>& biases,
        const std::optional<Layout>& residuals, std::shared_ptr<Conv2d::State> owner)
      : x(images),
        w(weights),
        out(output),
        bias(biases),
        residual(residuals),
        layer(std::move(owner)),
        problem(conv::make_problem(x, w, out, options, bias, residual)) {
    if (problem.is_empty()) return;
    const bool prepared = layer != nullptr, forced = options.algorithm == ConvAlgorithm::winograd;
    int tile = options.winograd_tile;
    if (tile == 0 && options.algorithm != ConvAlgorithm::direct &&
        conv::allows_winograd(w, options) && (forced || !problem.is_depthwise())) {
      tile = choose_winograd_tile(problem, isa, prepared, !forced);
    }
    method = tile > 0 ? plan_winograd(problem, isa, tile, prepared)
                      : plan_without_winograd(problem, isa, prepared);
    if (tile > 0) fallback = plan_without_winograd(problem, isa, false);

    ScratchLayout layout(kOperation);
    layout.add(greater(method->scratch_bytes(), fallback ? fallback->scratch_bytes() : 0), 1);
    bias_offset = layout.add(prepared ? 0 : w.shape[0] + kMaxLanes, sizeof(float));
    scratch_bytes = layout.bytes();
    if (prepared) filters = layer->filters_for(*method, isa);
    if (verbose()) log_plan(describe());
  }

  std::string describe() const {
    return concat("conv2d ", x.dtype, " ", x.shape, " with ", w.shape, " on ", name_of(isa), ": ",
                  method ? method->describe() : "empty");
  }
};

ConvPlan::ConvPlan(const Layout& x, const Layout& w, const Layout& out, const ConvOptions& options,
                   const std::optional<Layout>& bias, const std::optional<Layout>& residual)
    : state_(std::make_shared<State>(x, w, out, options, bias, residual, nullptr)) {}

ConvPlan::ConvPlan(const Layout& x, const Conv2d& layer, const Layout& out,
                   const std::optional<Layout>& residual)
    : state_(std::make_shared<State>(x, layer.weights(), out, layer.options(), std::nullopt,
                                     residual, layer.state_)) {}

Index ConvPlan::workspace_bytes() const noexcept {
  return Scratch::workspace_bytes(state_->scratch_bytes);
}

std::string ConvPlan::describe() const { return state_->describe(); }

void ConvPlan::run(const void* x, const void* w, void* out, const void* bias, const void* residual,
                   Workspace workspace) const {
  const State& plan = *state_;
  check_address(kOperation, "out", plan.out, out);
  check_input(kOperation, "x", plan.x, x, plan.out, out);
  if (!plan.layer) check_input(kOperation, "w", plan.w, w, plan.out, out);
  if (plan.bias) check_input(kOperation, "bias", *plan.bias, bias, plan.out, out);
  if (plan.residual) check_input(kOperation, "residual", *plan.residual, residual, plan.out, out);
  if (!plan.method) return;

  const Scratch scratch(kOperation, plan.scratch_bytes, workspace);
  conv::Resources resources{{w, plan.w}, plan.filters, nullptr, scratch.data()};
  if (plan.layer) {
    resources.weights = plan.layer->weights;
    resources.bias = plan.layer->bias_storage.data<float>();
  } else {
    resources.bias = reinterpret_cast<float*>(scratch.data() + plan.bias_offset);
    read_bias(plan.bias, bias, plan.w.shape[0], plan.isa, resources.bias);
  }
  conv::Operands operands = plan.problem.layouts;
  operands.x.data = const_cast<void*>(x);
  operands.out.data = out;
  operands.residual.data = plan.residual ? const_cast<void*>(residual) : nullptr;
  if (!plan.method->run(operands, resources)) plan.fallback->run(operands, resources);
}

void conv2d(const View& x, const View& w, const MutableView& out, const ConvOptions& options,
            const std::optional<View>& bias, const std::optional<View>& residual) {
  ConvPlan(x, w, out, options, bias, residual)
      .run(x.data, w.data, out.data, data_of(bias), data_of(residual));
}

Conv2d::Conv2d(const View& w, const std::optional<View>& bias, const ConvOptions& options)
    : state_(std::make_shared<State>()) {
  conv::check_filters(w, bias, options);
  check_address(kOperation, "w", w, w.data);
  if (bias) check_address(kOperation, "bias", *bias, bias->data);
  State& state = *state_;
  state.options = options;
  state.weight_storage = Buffer(kOperation, w.size() * size_of(w.dtype));
  state.weights = {state.weight_storage.data(), channels_last_layout(w.dtype, w.shape)};
  const auto copy =
      w.dtype == DType::f32 ? copy_channels_last<float> : copy_channels_last<std::uint16_t>;
  if (!w.empty()) copy(w, state.weight_storage.data());
  const Index count = w.shape[0];
  state.bias_storage = Buffer(kOperation, (count + kMaxLanes) * Index{sizeof(float)});
  read_bias(bias, data_of(bias), count, active_isa(), state.bias_storage.data<float>());
  if (bias) state.bias = View(state.bias_storage.data<float>(), {count});
}

Layout Conv2d::result(const Layout& x) const { return conv2d_result(x, weights(), options()); }

void Conv2d::operator()(const View& x, const MutableView& out,
                        const std::optional<View>& residual) const {
  ConvPlan(x, *this, out, residual).run(x.data, nullptr, out.data, nullptr, data_of(residual));
}

const View& Conv2d::weights() const noexcept { return state_->weights; }
const std::optional<View>& Conv2d::bias() const noexcept { return state_->bias; }
const ConvOptions& Conv2d::options() const noexcept { return state_->options; }

Index Conv2d::bytes() const {
  const auto lock = lock_caches();
  Index total = state_->weight_storage.bytes() + state_->bias_storage.bytes();
  for (const auto& [form, filters] : state_->forms) total += filters.bytes();
  return total;
}

}  // namespace tilewright
