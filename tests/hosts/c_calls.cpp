#include "hosts/c_calls.hpp"

#include <cmath>
#include <memory>

namespace tilewright::testing {
namespace {

using enum CArray::Use;
using Views = CCall::Views;

template <class Plan, class Create>
tw_status create_and_destroy(const Create& create, void (*destroy)(Plan*)) {
  Plan* plan = nullptr;
  const tw_status status = create(&plan);
  destroy(plan);
  return status;
}

CCall matmul_call(Random& random) {
  const DType dtype = random.pick({DType::f32, DType::f64, DType::bf16, DType::f16, DType::i8});
  const DType result = dtype == DType::i8 ? DType::i32 : dtype;
  const Index batch = random.between(2, 3), m = random.between(2, 9), k = random.between(2, 20);
  const Index n = random.between(2, 20);
  const auto options = std::make_shared<tw_matmul_options>(tw_matmul_defaults());
  const auto with_bias = [=](const Views& views) {
    options->bias = views[3];
    return options.get();
  };
  return {"matmul",
          {{input, dtype, {batch, m, k}},
           {input, dtype, {k, n}},
           {output, result, {batch, m, n}},
           {optional_input, result, {n}}},
          [=](const Views& v) { return tw_matmul(v[0], v[1], v[2], with_bias(v)); },
          [=](const Views& v) {
            return create_and_destroy(
                [&](auto** plan) {
                  return tw_matmul_plan_create(v[0], v[1], v[2], with_bias(v), plan);
                },
                tw_matmul_plan_destroy);
          },
          {[=] { options->activation = -1; }, [=] { options->activation = 100; }}};
}

CCall attention_call(Random& random, bool backward) {
  const DType dtype = random.pick({DType::f32, DType::bf16, DType::f16});
  const Index heads = random.between(2, 3), queries = random.between(2, 9);
  const Index keys = random.between(2, 9), depth = random.between(2, 9);
  const Dims q{heads, queries, depth}, k{heads, keys, depth};
  const auto options = std::make_shared<tw_attention_options>(tw_attention_defaults());
  options->causal = random.one_in(2);
  options->backend = static_cast<int>(random.between(TW_AUTOMATIC, TW_MATH));
  const auto arrays_of = [=](const Views& v) {
    tw_attention_arrays arrays{};
    arrays.q = v[0], arrays.k = v[1], arrays.v = v[2], arrays.mask = v[3], arrays.out = v[4];
    if (backward) arrays.statistics = v[5], arrays.grad_out = v[6], arrays.grad_k = v[7];
    return arrays;
  };
  CCall call{"attention",
             {{input, dtype, q},
              {input, dtype, k},
              {input, dtype, k},
              {optional_input, DType::boolean, {queries, keys}},
              {backward ? input : output, dtype, q}},
             [=](const Views& v) {
               const tw_attention_arrays arrays = arrays_of(v);
               return (backward ? tw_attention_backward : tw_attention)(&arrays, options.get());
             },
             [=](const Views& v) {
               const tw_attention_arrays arrays = arrays_of(v);
               return create_and_destroy(
                   [&](auto** plan) {
                     return tw_attention_plan_create(&arrays, options.get(), backward, plan);
                   },
                   tw_attention_plan_destroy);
             },
             {[=] { options->dropout_p = 1.5; }, [=] { options->dropout_p = NAN; },
              [=] { options->softcap = -1; }, [=] { options->softcap = NAN; },
              [=] { options->window_left = -2; }, [=] { options->window_right = INT64_MIN; },
              [=] { options->backend = 3; }, [=] { options->backend = -1; },
              [=] { options->sequences = 2; },
              [=] {
                static constexpr std::int64_t kFalling[] = {0, 99, 1};
                options->sequences = 2;
                options->query_starts = options->key_starts = kFalling;
              }},
             {&options->window_left, &options->window_right}};
  if (backward) {
    call.arrays.emplace_back(input, DType::f32, Dims{heads, queries, 2});
    call.arrays.emplace_back(input, dtype, q);
    call.arrays.emplace_back(optional_output, dtype, k);
  }
  return call;
}

CCall conv_call(Random& random) {
  const DType dtype = random.pick({DType::f32, DType::bf16, DType::f16});
  const Index channels = random.between(2, 5), filters = random.between(2, 5);
  const Index side = random.between(4, 8);
  const Dims result{2, filters, side - 2, side - 2};
  const auto options = std::make_shared<tw_conv_options>(tw_conv_options TW_CONV_DEFAULTS);
  options->algorithm = random.pick({"auto", "direct", "winograd"});
  return {"conv2d",
          {{input, dtype, {2, channels, side, side}},
           {input, dtype, {filters, channels, 3, 3}},
           {optional_input, dtype, {filters}},
           {optional_input, dtype, result},
           {output, dtype, result}},
          [=](const Views& v) { return tw_conv2d(v[0], v[1], v[2], v[3], v[4], options.get()); },
          [=](const Views& v) {
            std::int64_t shape[kMaxRank];
            return tw_conv2d_shape(v[0], v[1], options.get(), shape);
          },
          {[=] { options->stride[0] = 0; }, [=] { options->stride[1] = INT64_MIN; },
           [=] { options->padding[0] = -1; }, [=] { options->padding[1] = INT64_MAX; },
           [=] { options->dilation[0] = 0; }, [=] { options->dilation[1] = INT64_MAX; },
           [=] { options->groups = 0; }, [=] { options->groups = INT64_MAX; },
           [=] { options->same_padding = 1; }, [=] { options->activation = "rectifier"; },
           [=] { options->algorithm = ""; }},
          {&options->stride[0], &options->stride[1], &options->padding[0], &options->padding[1],
           &options->dilation[0], &options->dilation[1], &options->groups}};
}

CCall fft_call(Random& random) {
  const int kind = random.pick({TW_FFT_COMPLEX, TW_FFT_REAL_TO_COMPLEX, TW_FFT_DCT, TW_FFT_DST});
  const Index rows = random.between(2, 9), n = random.between(2, 40);
  const bool halved = kind == TW_FFT_REAL_TO_COMPLEX;
  const auto axes = std::make_shared<Dims>(Dims{0, 1});
  const auto options = std::make_shared<tw_fft_options>();
  options->kind = kind, options->axis_count = 2, options->axes = axes->begin();
  return {"fft",
          {{input, kind == TW_FFT_COMPLEX ? DType::c64 : DType::f32, {rows, n}},
           {output, kind < TW_FFT_DCT ? DType::c64 : DType::f32, {rows, halved ? n / 2 + 1 : n}}},
          [=](const Views& v) { return tw_fft(v[0], v[1], options.get()); },
          [=](const Views& v) {
            return create_and_destroy(
                [&](auto** plan) { return tw_fft_plan_create(v[0], v[1], options.get(), plan); },
                tw_fft_plan_destroy);
          },
          {[=] { options->kind = 5; }, [=] { options->kind = -1; }, [=] { options->norm = 3; },
           [=] { options->axis_count = -1; }, [=] { options->axis_count = 17; },
           [=] { (*axes)[0] = 1; }, [=] { (*axes)[0] = INT64_MIN; },
           [=] { (*axes)[1] = (Index{1} << 32) + 1; }, [=] { options->lengths = axes->begin(); },
           [=] { options->split = 41; }, [=] { options->split = -1; },
           [=] { options->kind = TW_FFT_DCT, options->type = 5; }},
          {&options->split, &(*axes)[0]}};
}

CCall fft_convolve_call(Random& random) {
  const DType dtype = random.pick({DType::f32, DType::c128});
  const Index a = random.between(2, 30), b = random.between(2, 30);
  const auto mode = std::make_shared<int>(TW_CONVOLVE_FULL);
  return {"fft",
          {{input, dtype, {2, a}}, {input, dtype, {2, b}}, {output, dtype, {3, a + b - 1}}},
          [=](const Views& v) { return tw_fft_convolve(v[0], v[1], v[2], *mode, 0, nullptr); },
          nullptr,
          {[=] { *mode = 3; }, [=] { *mode = -1; }},
          {},
          true};
}

}  // namespace

CArray::CArray(Use role, DType dtype, const Dims& extents)
    : use(role),
      memory(Layout(dtype, extents)),
      shape(extents),
      strides(memory.strides),
      view{memory.data, static_cast<int>(dtype), extents.size(), nullptr, nullptr} {}

const tw_view* CArray::get() {
  view.shape = has_null_shape ? nullptr : shape.begin();
  view.strides = strides.empty() ? nullptr : strides.begin();
  return is_null ? nullptr : &view;
}

CCall::Views CCall::views() {
  Views all;
  for (CArray& array : arrays) all.push_back(array.get());
  return all;
}

CCall random_c_call(Random& random) {
  switch (random.between(0, 5)) {
    case 0:
      return matmul_call(random);
    case 1:
      return attention_call(random, false);
    case 2:
      return attention_call(random, true);
    case 3:
      return conv_call(random);
    case 4:
      return fft_call(random);
    default:
      return fft_convolve_call(random);
  }
}

}  // namespace tilewright::testing
