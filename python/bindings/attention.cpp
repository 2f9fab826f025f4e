#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "attention/arrays.hpp"
#include "base/errors.hpp"
#include "native_call.hpp"
#include "recent_plans.hpp"

namespace tilewright::python {
namespace {

/// The fields of `Settings` in _attention.py.
using AttentionSettings = std::tuple<double, bool, std::optional<double>, bool, std::string_view,
                                     Index, Index, double, std::string_view>;
using Starts = std::optional<std::vector<Index>>;

int choice_of(std::string_view name, std::string_view given,
              std::initializer_list<std::string_view> choices) {
  const auto* found = std::ranges::find(choices, given);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  std::string listed;
  for (const std::string_view choice : choices) {
    listed += concat(listed.empty() ? "'" : ", '", choice, "'");
  }
  fail_value(kAttention, name, " must be one of ", listed, ", not '", given, "'");
}

/// The inputs and options of a call, keeping alive what they point to.
struct AttentionCall {
  AttentionCall(nb::handle q_object, nb::handle k_object, nb::handle v_object,
                nb::handle mask_object, std::uint64_t seed, const Starts& query_starts,
                const Starts& key_starts, const AttentionSettings& settings)
      : q(input_array(kAttention, "q", q_object)),
        k(input_array(kAttention, "k", k_object)),
        v(input_array(kAttention, "v", v_object)),
        mask(optional_input_array(kAttention, "the mask", mask_object)),
        inputs{q, k, v, mask, seed} {
    const auto& [dropout_p, causal, scale, grouped, align, left, right, softcap, backend] =
        settings;
    options = {scale,
               causal,
               CausalAlign(choice_of("causal_align", align, {"top_left", "bottom_right"})),
               left,
               right,
               softcap,
               dropout_p,
               grouped};
    options.backend = AttentionBackend(choice_of("backend", backend, {"auto", "flash", "math"}));
    if (query_starts) options.query_starts = *query_starts;
    if (key_starts) options.key_starts = *key_starts;
  }

  std::optional<Array> new_if(bool wanted, const Layout& layout) const {
    return wanted ? std::optional(new_array(kAttention, q.is_tensor, layout)) : std::nullopt;
  }

  Array q, k, v;
  std::optional<Array> mask;
  AttentionInputs inputs;
  AttentionOptions options;
};

nb::object owner_or_none(const std::optional<Array>& array) {
  return array ? array->owner : nb::none();
}

struct ForwardPlan {
  ForwardPlan(const AttentionCall& call, bool wants_lse, bool wants_statistics)
      : result(attention_result(call.inputs, call.options)),
        plan(call.inputs,
             {{nullptr, result.out},
              view_if(wants_lse, result.lse),
              view_if(wants_statistics, result.statistics)},
             call.options) {}

  static std::optional<MutableView> view_if(bool wanted, const Layout& layout) {
    return wanted ? std::optional(MutableView(nullptr, layout)) : std::nullopt;
  }

  AttentionResult result;
  AttentionPlan plan;
};

std::shared_ptr<const ForwardPlan> plan_forward(const AttentionCall& call, bool wants_lse,
                                                bool wants_statistics) {
  const ThreadsFor threads(call.q);
  const auto& [scale, causal, align, left, right, softcap, dropout_p, grouped, queries, keys,
               backend] = call.options;
  thread_local RecentPlans<ForwardPlan> plans;
  return plans.get([&] { return ForwardPlan(call, wants_lse, wants_statistics); }, call.q, call.k,
                   call.v, call.mask, wants_lse, wants_statistics, scale, causal, align, left,
                   right, softcap, dropout_p, grouped, queries, keys, backend);
}

nb::tuple attention_forward(nb::handle q, nb::handle k, nb::handle v, nb::handle mask,
                            std::uint64_t seed, const Starts& query_starts,
                            const Starts& key_starts, const AttentionSettings& settings,
                            bool wants_lse, bool wants_statistics) {
  const AttentionCall call(q, k, v, mask, seed, query_starts, key_starts, settings);
  const auto forward = plan_forward(call, wants_lse, wants_statistics);
  const Array out = new_array(kAttention, call.q.is_tensor, forward->result.out);
  const auto lse = call.new_if(wants_lse, forward->result.lse),
             statistics = call.new_if(wants_statistics, forward->result.statistics);
  {
    const NativeCall native(kAttention, call.q, call.k, call.v, call.mask, out);
    forward->plan.run(call.inputs, {out, lse, statistics});
  }
  return nb::make_tuple(out.owner, owner_or_none(lse), owner_or_none(statistics));
}

/// `upstream` is out, statistics, grad_out and grad_lse. `targets` receive the four gradients.
void attention_gradients(nb::handle q, nb::handle k, nb::handle v, nb::handle mask,
                         std::uint64_t seed, const Starts& query_starts, const Starts& key_starts,
                         const AttentionSettings& settings, const nb::tuple& upstream,
                         const nb::tuple& targets) {
  const AttentionCall call(q, k, v, mask, seed, query_starts, key_starts, settings);
  const Array out = input_array(kAttention, "out", upstream[0]);
  const Array statistics = input_array(kAttention, "statistics", upstream[1]);
  const Array grad_out = input_array(kAttention, "grad_out", upstream[2]);
  const auto grad_lse = optional_input_array(kAttention, "grad_lse", upstream[3]);
  std::optional<Array> gradients[4];
  for (int i = 0; i < 4; ++i) {
    if (!targets[i].is_none())
      gradients[i] = output_array(kAttention, name_of(Role(kGradQ + i)), targets[i]);
  }
  const NativeCall native(call.q);
  attention_backward(call.inputs, {out, statistics, grad_out, grad_lse},
                     {gradients[0], gradients[1], gradients[2], gradients[3]}, call.options);
}

std::string explain_attention(nb::handle q, nb::handle k, nb::handle v, nb::handle mask,
                              std::uint64_t seed, const Starts& query_starts,
                              const Starts& key_starts, const AttentionSettings& settings,
                              bool trains) {
  const AttentionCall call(q, k, v, mask, seed, query_starts, key_starts, settings);
  return plan_forward(call, false, trains)->plan.describe();
}

}  // namespace

void bind_attention(nb::module_& module) {
  const auto bind = [&](const char* name, auto function, auto... more) {
    const auto any = [](const char* argument) { return nb::arg(argument).none(); };
    module.def(name, function, any("q"), any("k"), any("v"), any("mask"), nb::arg("seed"),
               any("query_starts"), any("key_starts"), nb::arg("settings"), nb::arg(more)...);
  };
  bind("attention", &attention_forward, "wants_lse", "wants_statistics");
  bind("attention_backward", &attention_gradients, "upstream", "targets");
  bind("explain_attention", &explain_attention, "trains");
}

}  // namespace tilewright::python
