// The workloads of `tilewright bench conv`.
#include "reference/conv.hpp"

#include <fmt/core.h>

#include <cstring>

#include "cli/bench/workload.hpp"

namespace tilewright::cli {
namespace {

struct ConvSettings {
  Index batch = 1, kernel = 3, stride = 1, groups = 1;
  std::vector<Index> merges;
  std::vector<std::string> shapes;
  std::string dtype = "fp32", layout = "nhwc", algorithm = "auto";
  bool raw = false;
};

struct ConvCase {
  Index channels, filters, height, width;
  Index merge = 0;  ///< With a merge factor the images hold their padding, as FALCON's do.
};

/// The images of all layers of a workload lie in the same memory, which keeps a large batch small.
struct ConvMemory {
  Buffer x, out;
  std::vector<reference::Tensor> filters;
};

Buffer repeated_random_values(DType dtype, Index count) {
  constexpr Index kPeriod = 100003;
  const auto period = reference::Tensor::random(dtype, {kPeriod}, 1);
  Buffer values("bench", checked_product("bench", count, size_of(dtype)));
  for (Index first = 0; first < count; first += kPeriod) {
    std::memcpy(values.data() + first * size_of(dtype), period.data,
                lesser(kPeriod, count - first) * size_of(dtype));
  }
  return values;
}

reference::Convolution conv_without_data(const ConvCase& layer, const ConvSettings& settings) {
  const DType dtype = parse_dtype(settings.dtype);
  const Index margin = layer.merge > 0 ? settings.kernel - 1 : 0;
  const Index padding = layer.merge > 0 ? 0 : settings.kernel / 2;
  const Dims shape{settings.batch, layer.channels, layer.height + margin, layer.width + margin};
  const Layout x = layer.merge > 0             ? merged_layout(dtype, shape, layer.merge)
                   : settings.layout == "nhwc" ? channels_last_layout(dtype, shape)
                                               : Layout(dtype, shape);
  const Dims w{layer.filters, layer.channels / settings.groups, settings.kernel, settings.kernel};
  return {{nullptr, x},
          {nullptr, Layout(dtype, w)},
          {.stride = {settings.stride, settings.stride},
           .padding = {padding, padding},
           .groups = settings.groups,
           .algorithm = parse_conv_algorithm(settings.algorithm)}};
}

Workload make_convs(const std::vector<ConvCase>& layers, const ConvSettings& settings) {
  struct Step {
    reference::Convolution conv;
    Layout out;
    ConvPlan plan;
  };
  const DType dtype = parse_dtype(settings.dtype);
  const auto memory = std::make_shared<ConvMemory>();
  std::vector<Step> steps;
  Index inputs = 0, outputs = 0;
  double operations = 0;
  for (const ConvCase& layer : layers) {
    reference::Convolution conv = conv_without_data(layer, settings);
    const Layout out = conv2d_result(conv.x, conv.w, conv.options);
    conv.w = memory->filters.emplace_back(reference::Tensor::random(dtype, conv.w.shape, 2));
    steps.push_back({conv, out,
                     settings.raw ? ConvPlan(conv.x, conv.w, out, conv.options)
                                  : ConvPlan(conv.x, Conv2d(conv.w, {}, conv.options), out)});
    inputs = greater(inputs, conv.x.size());
    outputs = greater(outputs, out.size());
    const Index depth = conv.w.size() / layer.filters;
    operations += 2.0 * static_cast<double>(out.size()) * static_cast<double>(depth);
  }
  memory->x = repeated_random_values(dtype, inputs);
  memory->out = Buffer("bench", outputs * size_of(dtype));
  for (Step& step : steps) step.conv.x.data = memory->x.data();
  const auto run = [memory](const Step& step) {
    step.plan.run(step.conv.x.data, step.conv.w.data, memory->out.data());
  };

  // The whole reference would take hours, so it checks each layer's last corner and a sample.
  const auto error = [=] {
    double worst = 0;
    for (const Step& step : steps) {
      if (steps.size() > 1) run(step);
      worst = std::max(worst, step.conv.sampled_error({memory->out.data(), step.out}, 512));
    }
    return worst;
  };
  // Operations are counted as if the convolution were direct, so the peak does not bound them.
  return {.run = [=] { std::for_each(steps.begin(), steps.end(), run); },
          .error = error,
          .tolerance = reference::conv_tolerance(dtype),
          .operations = operations};
}

NamedWorkload named_convs(const std::string& name, const std::vector<ConvCase>& layers,
                          const ConvSettings& settings) {
  return {fmt::format("conv {} batch {} {}", settings.dtype, settings.batch, name),
          [=] { return make_convs(layers, settings); }};
}

std::string describe_conv(const ConvCase& layer) {
  return fmt::format("{}x{}x{}x{}{}", layer.channels, layer.filters, layer.height, layer.width,
                     layer.merge > 0 ? fmt::format(" M={}", layer.merge) : "");
}

/// The merge factor of a stage. The last one given serves all later stages.
Index merge_of(const ConvSettings& settings, Index stage) {
  if (settings.merges.empty()) return 0;
  return settings.merges[lesser(stage, std::ssize(settings.merges) - 1)];
}

std::vector<NamedWorkload> vgg16_convs(const ConvSettings& settings) {
  std::vector<NamedWorkload> workloads;
  std::vector<ConvCase> all;
  for (Index stage = 0, channels = 3; stage < 5; ++stage) {
    const Index filters = lesser(64 << stage, 512), side = 224 >> stage;
    for (Index layer = 1; layer <= (stage < 2 ? 2 : 3); ++layer, channels = filters) {
      all.push_back({channels, filters, side, side, merge_of(settings, stage)});
      workloads.push_back(
          named_convs(fmt::format("VGG {}_{} {}", stage + 1, layer, describe_conv(all.back())),
                      {all.back()}, settings));
    }
  }
  workloads.push_back(named_convs("VGG-16, all 13 layers", all, settings));
  return workloads;
}

}  // namespace

WorkloadSource add_conv_options(CLI::App& command) {
  const auto settings = std::make_shared<ConvSettings>();
  const CLI::Range positive(Index{1}, Index{1} << 20);
  command.add_option("--batch", settings->batch, "Images in the batch")->check(positive);
  CLI::Option* merge =
      command
          .add_option("--merge", settings->merges, "FALCON's merge factor, or one for each stage")
          ->check(positive)
          ->expected(1, 5);
  command.add_option("--layout", settings->layout, "How images are stored")
      ->check(CLI::IsMember({"nhwc", "nchw"}))
      ->excludes(merge);
  command.add_option("--dtype", settings->dtype, "fp32, bf16, fp16");
  command.add_option("--algorithm", settings->algorithm, "auto, direct, winograd");
  command.add_flag("--raw", settings->raw, "Transform the filters in every call, as fal_conv does");
  CLI::Option* shape =
      command.add_option("--shape", settings->shapes, "One or more of CxKxHxW, instead of VGG-16");
  command.add_option("--kernel", settings->kernel, "Filter side")->check(positive)->needs(shape);
  command.add_option("--stride", settings->stride, "Stride")->check(positive)->needs(shape);
  command.add_option("--groups", settings->groups, "Groups")->check(positive)->needs(shape);
  return [settings] {
    if (settings->shapes.empty()) return vgg16_convs(*settings);
    std::vector<NamedWorkload> workloads;
    for (const std::string& text : settings->shapes) {
      const Dims sizes = parse_sizes(text, 4, "CxKxHxW");
      const ConvCase layer{sizes[0], sizes[1], sizes[2], sizes[3], merge_of(*settings, 0)};
      workloads.push_back(named_convs(describe_conv(layer), {layer}, *settings));
    }
    return workloads;
  };
}

}  // namespace tilewright::cli
