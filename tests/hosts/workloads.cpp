#include "hosts/workloads.hpp"

#include <cstring>

#include "reference/bigint.hpp"
#include "tilewright/attention.hpp"
#include "tilewright/bigint.hpp"
#include "tilewright/conv.hpp"
#include "tilewright/fft.hpp"
#include "tilewright/matmul.hpp"
#include "tilewright/npu.hpp"
#include "tilewright/systolic.hpp"

namespace tilewright::testing {
namespace {

using reference::Tensor;
using Inputs = Workload::Inputs;
using enum DType;

Workload product(const char* name, const Layout& a, const Layout& b) {
  const Layout result = matmul_result(a, b);
  return {
      name,
      {a, b, Layout(result.dtype, {result.shape.from_end(1)})},
      result,
      [](const Inputs& in, const MutableView& out) { matmul(in[0], in[1], out, {.bias = in[2]}); }};
}

Workload attention_forward(const char* name, const Layout& q, const Layout& k,
                           const AttentionOptions& options) {
  return {name,
          {q, k, k, Layout(boolean, {q.shape.from_end(2), k.shape.from_end(2)})},
          q,
          [=](const Inputs& in, const MutableView& out) {
            attention({in[0], in[1], in[2], in[3]}, {out}, options);
          }};
}

/// The output is the keys' gradient, which blocks of queries share.
Workload attention_gradient(const char* name, const Dims& shape) {
  const Layout q(f32, shape);
  return {name, {q, q, q, q}, q, [](const Inputs& in, const MutableView& grad_k) {
            const AttentionInputs inputs{in[0], in[1], in[2]};
            const Tensor out(f32, grad_k.shape), grad_q(f32, out.shape), grad_v(f32, out.shape);
            const Tensor statistics(f32, attention_result(inputs).statistics.shape);
            attention(inputs, {.out = out, .statistics = statistics});
            attention_backward(inputs, {out, statistics, in[3]}, {grad_q, grad_k, grad_v});
          }};
}

Workload convolution(const char* name, const Layout& x, const Dims& filters,
                     const ConvOptions& options, bool as_layer = false) {
  const Layout w(x.dtype, filters), result = conv2d_result(x, w, options);
  return {name,
          {x, w, Layout(f32, {filters[0]}), result},
          Layout(result.dtype, result.shape),
          [=](const Inputs& in, const MutableView& out) {
            if (as_layer) return Conv2d(in[1], in[2], options)(in[0], out, in[3]);
            conv2d(in[0], in[1], out, options, in[2], in[3]);
          }};
}

Workload transform(const char* name, const Layout& input, const FftOptions& options) {
  return {name,
          {input},
          fft_output_layout(input, options),
          [=](const Inputs& in, const MutableView& out) { fft(in[0], out, options); }};
}

Workload integers(const char* name, Index a_size, Index b_size) {
  return {name,
          {Layout(u64, {a_size}), Layout(u64, {b_size})},
          Layout(u64, {a_size + b_size}),
          [=](const Inputs& in, const MutableView& out) {
            using bigint::Limb;
            bigint::multiply(static_cast<Limb*>(out.data), static_cast<const Limb*>(in[0].data),
                             a_size, static_cast<const Limb*>(in[1].data), b_size);
          },
          false};
}

std::vector<Workload> workloads() {
  const Layout bytes(i8, {90, 90});
  return {
      product("matmul", {f32, {2, 70, 90}}, {f32, {2, 90, 80}}),
      product("matmul of few rows", {bf16, {3, 500}}, {bf16, {500, 400}}),
      product("matmul by columns", {i8, {2, 900}}, {i8, {900, 600}, {1, 900}}),
      {"matmul with packed weights",
       {{f64, {50, 90}}, {f64, {90, 100}}},
       {f64, {50, 100}},
       [](const Inputs& in, const MutableView& out) { matmul(in[0], PackedMatrix(in[1]), out); }},
      attention_forward("attention", {f32, {2, 2, 70, 24}}, {f32, {2, 2, 90, 24}}, {}),
      attention_forward("decoding", {bf16, {4, 1, 32}}, {bf16, {2, 1300, 32}},
                        {.grouped_heads = true}),
      attention_forward("unfused attention", {f32, {3, 40, 24}}, {f32, {3, 90, 24}},
                        {.backend = AttentionBackend::math}),
      attention_gradient("attention backward", {1, 200, 16}),
      convolution("direct convolution", {f32, {2, 12, 19, 21}}, {24, 12, 5, 3}, {.stride = {2, 1}}),
      convolution("Winograd", channels_last_layout(f32, {2, 20, 17, 18}), {24, 20, 3, 3},
                  {.padding = {1, 1}, .algorithm = ConvAlgorithm::winograd}),
      convolution("depthwise convolution", channels_last_layout(f16, {2, 32, 24, 24}),
                  {32, 1, 3, 3}, {.groups = 32}),
      convolution("pointwise layer", {bf16, {2, 48, 14, 14}}, {40, 48, 1, 1}, {}, true),
      transform("fft of rows", {c64, {70, 256}}, {.axes = {1}}),
      transform("fft of a long line", {c64, {1 << 16}}, {}),
      transform("fft of a prime length", {c128, {8, 1009}}, {.axes = {1}}),
      transform("real fft of three axes", {f32, {12, 30, 64}}, {.kind = FftKind::real_to_complex}),
      transform("inverse real fft", {c64, {96, 129}}, {.kind = FftKind::complex_to_real}),
      transform("cosine transform", {f64, {60, 128}}, {.kind = FftKind::dct}),
      {"fft convolution",
       {{f32, {90, 100}}, {f32, {9, 11}}},
       {f32, {98, 110}},
       [](const Inputs& in, const MutableView& out) { fft_convolve(in[0], in[1], out); }},
      integers("small integers", 90, 70),
      integers("large integers", 20000, 15000),
      integers("unbalanced integers", 30000, 300),
      {"systolic",
       {bytes, bytes},
       {i32, bytes.shape},
       [](const Inputs& in, const MutableView& out) { systolic::matmul(in[0], in[1], out); }},
      {"npu",
       {{bf16, {32, 32}}, {bf16, {32}}},
       {f32, {32}},
       [](const Inputs& in, const MutableView& out) {
         static const auto* const design = new npu::Design(npu::plan({32, 32}));
         npu::emulate(*design, in[0], in[1], out);
       }},
  };
}

}  // namespace

Job::Job(const Workload& workload)
    : Workload(workload), expected(output_layout.dtype, output_layout.shape) {
  for (const Layout& layout : input_layouts) {
    const Tensor& values = storage_.emplace_back(layout.dtype, layout.shape);
    if (layout.dtype == u64) {
      std::memcpy(values.data, reference::random_limbs(values.size(), 1).data(), 8 * values.size());
    } else {
      reference::fill_random(values, storage_.size());
    }
    inputs.emplace_back(values.data, layout);
  }
  const int threads = get_num_threads();
  set_num_threads(1);
  call(inputs, expected);
  set_num_threads(threads);
}

bool Job::gives_the_same_bits() const {
  const Tensor output(expected.dtype, expected.shape);
  call(inputs, output);
  return is_expected(output);
}

bool Job::is_expected(const Tensor& output) const {
  return std::memcmp(output.data, expected.data, output.size() * size_of(output.dtype)) == 0;
}

const std::vector<Job>& all_jobs() {
  static const auto* const jobs = [] {
    const std::vector<Workload> all = workloads();
    return new std::vector<Job>(all.begin(), all.end());
  }();
  return *jobs;
}

}  // namespace tilewright::testing
