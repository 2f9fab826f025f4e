#include "conv/problem.hpp"

#include <algorithm>

#include "base/validate.hpp"
#include "conv/filters.hpp"
#include "conv/kernels.hpp"

namespace tilewright {
namespace conv {
namespace {

// Keeps every product of a coordinate and a step far from overflow.
constexpr Index kMaxStep = (Index{1} << 31) - 1;

void check_pair(std::string_view name, const std::array<Index, 2>& pair, Index least) {
  if (lesser(pair[0], pair[1]) < least || greater(pair[0], pair[1]) > kMaxStep) {
    fail_value(kOperation, "the ", name, " must be from ", least, " to ", kMaxStep, ", not ",
               Dims{pair[0], pair[1]});
  }
}

void check_options(const Layout& w, const ConvOptions& options) {
  check_pair("stride", options.stride, 1);
  check_pair("padding", options.padding, 0);
  check_pair("dilation", options.dilation, 1);
  if (options.groups < 1 || w.shape[0] % options.groups != 0) {
    fail_value(kOperation, w.shape[0], " filters cannot form ", options.groups, " groups");
  }
  using Pair = std::array<Index, 2>;
  if (options.same_padding && (options.stride != Pair{1, 1} || options.padding != Pair{0, 0})) {
    fail_value(kOperation, "'same' padding needs a stride of 1 and no other padding");
  }
  if (options.activation < Activation::none || options.activation > Activation::relu6) {
    fail_value(kOperation, "the activation is unknown");
  }
  if (options.algorithm < ConvAlgorithm::automatic || options.algorithm > ConvAlgorithm::winograd) {
    fail_value(kOperation, "the algorithm is unknown");
  }
  const bool winograd = options.algorithm == ConvAlgorithm::winograd;
  if (winograd && !allows_winograd(w, options)) {
    fail_value(kOperation, "Winograd needs 3x3 filters with a stride and a dilation of 1");
  }
  if (options.winograd_tile != 0 &&
      (!winograd || std::ranges::count(kWinogradTiles, options.winograd_tile) == 0)) {
    fail_value(kOperation, "winograd_tile must be 2, 4, 5, 6 or 8, with the Winograd algorithm");
  }
}

/// `axis` is 0 for the height and 1 for the width.
Axis make_axis(const Layout& x, const Layout& w, const ConvOptions& options, int axis) {
  Axis result{.input = x.shape.from_end(2 - axis),
              .taps = w.shape[2 + axis],
              .stride = options.stride[axis],
              .dilation = options.dilation[axis]};
  const Index reach = checked_product(kOperation, result.taps - 1, result.dilation);
  const Index padding = options.same_padding ? reach : 2 * options.padding[axis];
  const Index padded = checked_sum(kOperation, result.input, padding);
  if (reach >= padded) {
    fail_value(kOperation, "the kernel is larger than the padded image: its ",
               axis == 0 ? "height" : "width", " is ", reach + 1, " against ", padded);
  }
  result.padding = padding / 2;
  result.output = (padded - reach - 1) / result.stride + 1;
  // Steps that are never taken must not enter any address.
  if (result.taps == 1) result.dilation = 1;
  if (result.output == 1) result.stride = 1;
  return result;
}

Images images_of(const Layout& layout) {
  const auto size = [&](int back) {
    return back > layout.rank() ? 1 : layout.shape.from_end(back);
  };
  const auto stride = [&](int back, Index otherwise) {
    return size(back) > 1 ? layout.strides.from_end(back) : otherwise;
  };
  Images images{.dtype = layout.dtype, .channel_stride = stride(3, 1)};
  images.col_stride = stride(1, stride(2, stride(4, stride(5, size(3)))));
  images.row_stride = stride(2, size(1) * images.col_stride);
  images.image_stride = stride(4, stride(5, size(2) * images.row_stride));
  images.merged_stride = stride(5, size(4) * images.image_stride);
  const bool one_batch_axis = images.merged_stride == size(4) * images.image_stride;
  images.merge = one_batch_axis ? size(4) * size(5) : size(4);
  images.rows_adjoin = images.row_stride == size(1) * images.col_stride;
  images.images_adjoin =
      images.rows_adjoin && one_batch_axis && images.image_stride == size(2) * images.row_stride;
  return images;
}

/// A layout without gaps, whose axes from the innermost on are `order`, counted from the end.
Layout stored_in_order(DType dtype, const Dims& shape, std::initializer_list<int> order) {
  Layout layout(dtype, shape, shape);
  Index stride = 1;
  for (const int back : order) {
    if (back > shape.size()) continue;
    layout.strides[shape.size() - back] = stride;
    stride = checked_product(kOperation, stride, greater(shape.from_end(back), 1));
  }
  return layout;
}

constexpr std::initializer_list<int> kPlanar = {1, 2, 3, 4, 5}, kChannelsLast = {3, 1, 2, 4, 5},
                                     kMerged = {1, 2, 4, 3, 5};

/// Where a size of 1 leaves the order open, the strides still tell what the caller meant.
bool is_channels_last(const Layout& x) {
  const Index channel = std::abs(x.strides.from_end(3)), col = std::abs(x.strides.from_end(1));
  return x.shape.from_end(3) > 1 ? channel < col : channel == 1 && x.strides.from_end(2) > 1;
}

void check_four_axes(const Dims& shape) {
  if (shape.size() != 4) fail_value(kOperation, "the shape ", shape, " is not (N, C, H, W)");
}

void check_same_type(std::string_view name, const Layout& layout, DType dtype) {
  if (layout.dtype != dtype) {
    fail_type(kOperation, name, " has the type ", layout.dtype, " but the filters have ", dtype);
  }
}

}  // namespace

bool allows_winograd(const Layout& w, const ConvOptions& options) {
  constexpr std::array<Index, 2> kOnes{1, 1};
  return w.shape[2] == 3 && w.shape[3] == 3 && options.stride == kOnes && options.dilation == kOnes;
}

void check_filters(const Layout& w, const std::optional<Layout>& bias, const ConvOptions& options) {
  check_layout(kOperation, "w", w);
  if (w.dtype != DType::f32 && w.dtype != DType::bf16 && w.dtype != DType::f16) {
    fail_type(kOperation, "w has the type ", w.dtype, "; use float32, bfloat16 or float16");
  }
  if (w.rank() != 4 || w.shape[2] == 0 || w.shape[3] == 0) {
    fail_value(kOperation, "w has shape ", w.shape, ", not (K, C/groups, R, S) with R, S >= 1");
  }
  check_options(w, options);
  if (!bias) return;
  check_layout(kOperation, "bias", *bias);
  if (bias->dtype != DType::f32) check_same_type("bias", *bias, w.dtype);
  if (bias->shape != Dims{w.shape[0]}) {
    fail_value(kOperation, "bias has shape ", bias->shape, " but there are ", w.shape[0],
               " filters");
  }
}

Problem make_problem(const Layout& x, const Layout& w, const Layout& out,
                     const ConvOptions& options, const std::optional<Layout>& bias,
                     const std::optional<Layout>& residual) {
  if (bias) check_filters(w, bias, options);
  check_output_layout(kOperation, "out", out, conv2d_result(x, w, options).shape);
  check_same_type("out", out, w.dtype);
  if (residual) {
    check_layout(kOperation, "residual", *residual);
    check_same_type("residual", *residual, w.dtype);
    if (residual->shape != out.shape) {
      fail_value(kOperation, "residual has shape ", residual->shape, " but must have ", out.shape);
    }
  }
  return {.images = (x.rank() > 3 ? x.shape[0] : 1) * (x.rank() > 4 ? x.shape[1] : 1),
          .groups = options.groups,
          .channels = w.shape[1],
          .filters = w.shape[0] / options.groups,
          .rows = make_axis(x, w, options, 0),
          .cols = make_axis(x, w, options, 1),
          .layouts = {images_of(x), images_of(out), images_of(residual.value_or(out))},
          .has_planar_filters = is_planar(w),
          .has_residual = residual.has_value(),
          .activation = options.activation};
}

}  // namespace conv

ConvAlgorithm parse_conv_algorithm(std::string_view name) {
  if (name == "auto") return ConvAlgorithm::automatic;
  if (name == "direct") return ConvAlgorithm::direct;
  if (name == "winograd") return ConvAlgorithm::winograd;
  fail_value(conv::kOperation, "the algorithm '", name, "' is none of auto, direct and winograd");
}

Layout channels_last_layout(DType dtype, const Dims& shape) {
  conv::check_four_axes(shape);
  return conv::stored_in_order(dtype, shape, conv::kChannelsLast);
}

Layout merged_layout(DType dtype, const Dims& shape, Index merge) {
  conv::check_four_axes(shape);
  if (merge < 1 || shape[0] % merge != 0) {
    fail_value(conv::kOperation, "the merge factor ", merge, " does not divide the batch of ",
               shape[0]);
  }
  return conv::stored_in_order(dtype, {shape[0] / merge, merge, shape[1], shape[2], shape[3]},
                               conv::kMerged);
}

Layout conv2d_result(const Layout& x, const Layout& w, const ConvOptions& options) {
  using namespace conv;
  check_filters(w, std::nullopt, options);
  check_layout(kOperation, "x", x);
  check_same_type("x", x, w.dtype);
  const int rank = x.rank();
  if (rank < 3 || rank > 5) {
    fail_value(kOperation, "x has shape ", x.shape,
               ", not (C, H, W), (N, C, H, W) or (N/M, M, C, H, W)");
  }
  if (x.shape.from_end(3) != checked_product(kOperation, w.shape[1], options.groups)) {
    fail_value(kOperation, "x has ", x.shape.from_end(3), " channels but w of shape ", w.shape,
               " with groups=", options.groups, " takes ", w.shape[1] * options.groups);
  }
  Dims shape = x.shape;
  shape[rank - 3] = w.shape[0];
  shape[rank - 2] = make_axis(x, w, options, 0).output;
  shape[rank - 1] = make_axis(x, w, options, 1).output;
  const bool merged = rank == 5 && std::abs(x.strides[1]) <= std::abs(x.strides[2]);
  return stored_in_order(x.dtype, shape,
                         is_channels_last(x) ? kChannelsLast
                         : merged            ? kMerged
                                             : kPlanar);
}

}  // namespace tilewright
