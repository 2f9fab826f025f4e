// A convolution's arguments, checked and reduced to one form.
#pragma once

#include <optional>
#include <string_view>

#include "tile/kernels.hpp"
#include "tilewright/conv.hpp"

namespace tilewright::conv {

inline constexpr std::string_view kOperation = "conv2d";

/// The geometry along the height or the width. `padding` is what comes before the image.
struct Axis {
  Index input = 0, output = 0, taps = 1, stride = 1, dilation = 1, padding = 0;

  /// The inputs from the first to the last that `count` neighbouring outputs read.
  Index span(Index count) const { return (count - 1) * stride + (taps - 1) * dilation + 1; }
  Index padding_after() const { return greater(span(output) - padding - input, 0); }
  bool is_pointwise() const { return taps == 1 && stride == 1 && input == output && padding == 0; }
  bool is_padded() const { return padding > 0 || padding_after() > 0; }
};

/// A caller's batch of images. Strides count elements. Those of axes of size 1 are chosen so that
/// the images look as contiguous as they can.
struct Images {
  void* data = nullptr;
  DType dtype = DType::f32;
  Index merge = 1, merged_stride = 0;  ///< Every `merge` images, the next lie `merged_stride` on.
  Index image_stride = 0, channel_stride = 0, row_stride = 0, col_stride = 0;
  bool rows_adjoin = false;    ///< Whether all pixels of an image lie `col_stride` apart.
  bool images_adjoin = false;  ///< The same for the whole batch.

  /// From the given element on, with a row for each pixel and a column for each channel.
  Matrix pixels(Index image, Index row, Index col, Index channel) const {
    const Index start = image < merge
                            ? image * image_stride
                            : image / merge * merged_stride + image % merge * image_stride;
    return Matrix{data, dtype, col_stride, channel_stride}.advanced(
        start + row * row_stride + col * col_stride + channel * channel_stride);
  }
};

/// The images of one run. `residual.data` is null if there is none.
struct Operands {
  Images x, out, residual;
};

struct Problem {
  Index images = 0, groups = 1;
  Index channels = 0, filters = 0;  ///< In each group.
  Index joined_groups = 1;          ///< How many of the caller's groups each group stands for.
  Axis rows, cols;
  Operands layouts;  ///< Without addresses.
  bool has_planar_filters = false, has_residual = false;
  Activation activation = Activation::none;

  Index taps() const { return rows.taps * cols.taps; }
  double pixels() const { return static_cast<double>(images * rows.output * cols.output); }
  /// Of the input and the output.
  double image_bytes() const {
    const auto inputs = static_cast<double>(images * rows.input * cols.input);
    return (inputs * static_cast<double>(channels) + pixels() * static_cast<double>(filters)) *
           static_cast<double>(groups * size_of(layouts.x.dtype));
  }
  bool is_empty() const { return images == 0 || filters == 0; }
  bool is_depthwise() const { return channels == 1 && groups > filters; }
};

/// The checks that need no images.
void check_filters(const Layout& w, const std::optional<Layout>& bias, const ConvOptions& options);

bool allows_winograd(const Layout& w, const ConvOptions& options);

/// Checks all the arguments.
Problem make_problem(const Layout& x, const Layout& w, const Layout& out,
                     const ConvOptions& options, const std::optional<Layout>& bias,
                     const std::optional<Layout>& residual);

}  // namespace tilewright::conv
