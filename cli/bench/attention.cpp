// The workloads of `tilewright bench attention`.
#include <fmt/format.h>

#include "cli/bench/workload.hpp"
#include "reference/attention.hpp"

namespace tilewright::cli {
namespace {

struct AttentionCase {
  Dims shape;  ///< Batch, heads, queries, keys, head size.
  DType dtype = DType::f32;
  bool causal = false, backward = false;
  Index kv_heads = 0, window = kUnboundedWindow;
  bool unfused = false;
};

double visible_share(const AttentionCase& spec) {
  const Index queries = spec.shape[2], keys = spec.shape[3];
  double visible = 0;
  for (Index position = keys - queries; position < keys; ++position) {
    const Index begin = spec.window >= 0 ? std::max<Index>(position - spec.window, 0) : 0;
    visible += static_cast<double>(std::max<Index>((spec.causal ? position + 1 : keys) - begin, 0));
  }
  return visible / static_cast<double>(queries * keys);
}

/// The error over the rows that the reference computed.
double sampled_error(const View& actual, const reference::Tensor& expected, Index row_step) {
  const Index size = expected.shape.from_end(1), rows = (expected.size() / size - 1) / row_step + 1;
  const auto sample = [&](const View& all) {
    return View(all.data, Layout(all.dtype, {rows, size}, {row_step * size, 1}));
  };
  return reference::relative_error(sample(actual), sample(expected));
}

Workload make_attention(const AttentionCase& spec) {
  using reference::Tensor;
  const Dims& shape = spec.shape;
  const Dims q_shape{shape[0], shape[1], shape[2], shape[4]};
  const Dims kv_shape{shape[0], spec.kv_heads > 0 ? spec.kv_heads : shape[1], shape[3], shape[4]};
  const auto tensors = std::make_shared<std::vector<Tensor>>();
  const auto add = [&](const Layout& layout) {
    return MutableView(
        tensors->emplace_back(Tensor::random(layout.dtype, layout.shape, tensors->size())));
  };
  const AttentionInputs inputs{add({spec.dtype, q_shape}), add({spec.dtype, kv_shape}),
                               add({spec.dtype, kv_shape})};
  const AttentionOptions options{
      .causal = spec.causal,
      .align = CausalAlign::bottom_right,
      .window_left = spec.window,
      .grouped_heads = true,
      .backend = spec.unfused ? AttentionBackend::math : AttentionBackend::automatic};
  AttentionOutputs outputs{add(inputs.q)};
  AttentionUpstream upstream;
  AttentionGradients gradients;
  if (spec.backward) {
    outputs.statistics = add(attention_result(inputs, options).statistics);
    upstream = {outputs.out, *outputs.statistics, add(inputs.q)};
    gradients = {add(inputs.q), add(inputs.k), add(inputs.v)};
  }

  const auto run = [=, alive = tensors] {
    attention(inputs, outputs, options);
    if (spec.backward) attention_backward(inputs, upstream, gradients, options);
  };
  const auto error = [=] {
    reference::AttentionExtras extras{.row_step = shape[0] * shape[1] * shape[2] / 64 | 1};
    if (spec.backward) extras.grad_out = upstream.grad_out;
    const reference::AttentionValues expected = reference::attention(inputs, options, extras);
    const double forward = sampled_error(outputs.out, expected.out, extras.row_step);
    return spec.backward ? forward + sampled_error(*gradients.q, expected.grad_q, extras.row_step)
                         : forward;
  };
  const double scores = static_cast<double>(inputs.q.size()) * static_cast<double>(shape[3]);
  return {
      .run = run,
      .error = error,
      .tolerance = reference::epsilon_of(spec.dtype) * (size_of(spec.dtype) == 2 ? 2 : 100),
      .operations = (spec.backward ? 14 : 4) * scores * visible_share(spec),
      .bytes = static_cast<double>(2 * (inputs.q.size() + inputs.k.size()) * size_of(spec.dtype)),
      .peak_type = spec.dtype};
}

std::string name_attention(const AttentionCase& spec) {
  return fmt::format("attention {} {}{}{}{}{}{}", short_name(spec.dtype),
                     fmt::join(spec.shape, "x"),
                     spec.kv_heads > 0 ? fmt::format(", {} KV heads", spec.kv_heads) : "",
                     spec.causal ? ", causal" : "",
                     spec.window >= 0 ? fmt::format(", window {}", spec.window) : "",
                     spec.backward ? ", training" : "", spec.unfused ? ", unfused" : "");
}

}  // namespace

WorkloadSource add_attention_options(CLI::App& command) {
  struct Options {
    std::vector<std::string> shapes, dtypes{"fp32"};
    AttentionCase spec;
  };
  const auto options = std::make_shared<Options>();
  AttentionCase& spec = options->spec;
  CLI::Option* shape =
      command.add_option("--shape", options->shapes, "Batch x heads x queries x keys x head size");
  command.add_option("--dtype", options->dtypes, "fp32, fp64, bf16, fp16")->needs(shape);
  command.add_option("--kv-heads", spec.kv_heads, "Heads of K and V, if fewer")
      ->check(CLI::PositiveNumber)
      ->needs(shape);
  command.add_option("--window", spec.window, "Earlier keys that a query sees")->needs(shape);
  command.add_flag("--causal", spec.causal, "Mask later keys")->needs(shape);
  command.add_flag("--backward", spec.backward, "Time both passes")->needs(shape);
  command.add_flag("--unfused", spec.unfused, "Use the math backend")->needs(shape);
  return [options] {
    std::vector<AttentionCase> cases;
    for (const std::string& text : options->shapes) {
      for (const std::string& dtype : options->dtypes) {
        cases.push_back(options->spec);
        cases.back().shape = parse_sizes(text, 5, "BxHxLxSxE");
        cases.back().dtype = parse_dtype(dtype);
      }
    }
    if (const Dims gpt{1, 25, 1024, 1024, 64}; cases.empty()) {
      cases = {{gpt},
               {gpt, DType::f32, true},
               {gpt, DType::bf16},
               {gpt, DType::f32, true, true},
               {.shape = {1, 32, 1, 8192, 128}, .dtype = DType::bf16, .kv_heads = 8}};
    }
    std::vector<NamedWorkload> workloads;
    workloads.reserve(cases.size());
    for (const AttentionCase& one : cases)
      workloads.push_back({name_attention(one), [one] { return make_attention(one); }});
    return workloads;
  };
}

}  // namespace tilewright::cli
