#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "attention/arrays.hpp"
#include "base/errors.hpp"
#include "native_call.hpp"

namespace tilewright::python {
namespace {

/// The fields of `Settings` in _attention.py.
using AttentionSettings = std::tuple<double, bool, std::optional<double>, bool, std::string_view,
                                     Index, Index, double, std::string_view>;
using Starts = std::optional<std::vector<Index>>;

int choice_of(std::string_view name, std::string_view given,
              std::initializer_list<std::string_view> choices) {
  std::string listed;
  for (const std::string_view& choice : choices) {
    if (choice == given) return static_cast<int>(&choice - choices.begin());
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
    return wanted ? std::optional(new_array(kAttention, q, layout)) : std::nullopt;
  }

  Array q, k, v;
  std::optional<Array> mask;
  AttentionInputs inputs;
  AttentionOptions options;
};

nb::object owner_or_none(const std::optional<Array>& array) {
  return array ? array->owner : nb::none();
}

nb::tuple attention_forward(nb::handle q, nb::handle k, nb::handle v, nb::handle mask,
                            std::uint64_t seed, const Starts& query_starts,
                            const Starts& key_starts, const AttentionSettings& settings,
                            bool wants_lse, bool wants_statistics) {
  const AttentionCall call(q, k, v, mask, seed, query_starts, key_starts, settings);
  const AttentionResult result = attention_result(call.inputs, call.options);
  const Array out = new_array(kAttention, call.q, result.out);
  const auto lse = call.new_if(wants_lse, result.lse),
             statistics = call.new_if(wants_statistics, result.statistics);
  {
    const NativeCall native(call.q);
    attention(call.inputs, {out, lse, statistics}, call.options);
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
  const AttentionResult result = attention_result(call.inputs, call.options);
  AttentionOutputs outputs{{nullptr, result.out}};
  if (trains) outputs.statistics = MutableView(nullptr, result.statistics);
  const NativeCall native(call.q);
  return AttentionPlan(call.inputs, outputs, call.options).describe();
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
