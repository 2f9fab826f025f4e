// Getting pixels from the caller's images to the kernels and back. The kernels work on contiguous
// channels. Images that are stored otherwise pass through small buffers that stay in the cache.
#pragma once

#include "conv/kernels.hpp"
#include "conv/problem.hpp"

namespace tilewright::conv {

/// Outputs that are computed together: whole images, whole rows of one, or part of a row.
struct Box {
  Range images, rows, cols;

  Index pixels() const { return images.size() * rows.size() * cols.size(); }
};

/// Cuts the output into nearly equal boxes.
class BoxGrid {
 public:
  BoxGrid() = default;
  /// The boxes have at most `max_pixels`, which is at least 1.
  BoxGrid(const Problem& problem, Index max_pixels);

  Index count() const { return image_parts_ * row_parts_ * col_parts_; }
  /// The first box is the largest along every axis.
  Box operator[](Index index) const;

 private:
  Index images_ = 0, height_ = 0, width_ = 0, image_parts_ = 0, row_parts_ = 1, col_parts_ = 1;
};

/// How one axis of the input lies in a buffer. It is the padded image as it is, unless strides or
/// dilation would leave most of that unread. Then each tap has its own piece.
struct StagedAxis {
  Axis source;
  Index pieces = 1, size = 0;
  Index stride = 1, dilation = 1;  ///< As the kernels see them in the buffer.

  bool is_gathered() const { return stride != source.stride || pieces > 1; }

  StagedAxis() = default;
  /// Copying along a `contiguous` axis is so much faster that more of it may stay unread.
  StagedAxis(const Axis& axis, Index max_outputs, bool contiguous = false);
};

/// Copies the inputs of some outputs of one image, with their padding, into rows of pixels.
class Stager {
 public:
  Stager() = default;
  /// It writes the words of the product kernels for `dtype`, at most `words` to a pixel. Those for
  /// fp32 take images of any type. If `dense`, pixels narrower than a vector adjoin.
  Stager(const StagedAxis& rows, const StagedAxis& cols, Isa isa, DType dtype, Index words,
         bool dense);

  const StagedAxis& rows() const { return rows_; }
  const StagedAxis& cols() const { return cols_; }
  Index image_bytes() const { return image_bytes_; }
  Pixels pixels(std::byte* buffer) const {
    return {buffer, cols_.size * pixel_bytes_, pixel_bytes_};
  }

  void stage(const Images& x, Index image, Range channels, Range rows, Range cols,
             std::byte* buffer) const;
  /// The same. If the reader `pads` for itself, the padding may be left out.
  Window stage_window(const Images& x, Index image, Range channels, Range rows, Range cols,
                      std::byte* buffer, bool pads) const;

 private:
  void copy(const Matrix& source, Index count, Index channels, Rows target) const;
  void stage_row(const Matrix& source, Index channels, Range cols, std::byte* target) const;

  StagedAxis rows_, cols_;
  DType dtype_ = DType::f32;
  const SumKernels* sums_ = nullptr;
  const IndirectKernels* indirect_ = nullptr;
  const ProductKernels* kernels_ = nullptr;
  Index pixel_bytes_ = 0, image_bytes_ = 0;
};

/// Whether kernels for `dtype` can read or write a group's `channels` in place. `unit` is the
/// `channel_unit`.
inline bool has_vectors(const Images& images, Index channels, Index unit,
                        DType dtype = DType::f32) {
  return images.dtype == dtype && images.channel_stride == 1 && channels % unit == 0;
}

/// Whether they can also add the residual and activate.
bool finishes_in_place(const Problem& problem, Index channels, Index unit,
                       DType dtype = DType::f32);

/// Inactive for an activation that is not a clamp.
Clamp clamp_of(Activation activation);

/// Images that `has_vectors`, from the given element on.
Pixels pixels_of(const Images& images, Index image, Index row, Index col, Index channel);

/// The same for the output and the residual of a box within one image.
Destination destination_of(const Operands& operands, Activation activation, const Box& box,
                           Index channel);

/// Plain sums, in a buffer with a row for each pixel of the box.
inline Destination destination_of(Rows sums, const Box& box) {
  return {.out = {sums.data, box.cols.size() * sums.stride, sums.stride},
          .height = box.rows.size(),
          .width = box.cols.size()};
}

/// Adds the residual to a box's sums, which have a row for each pixel, and activates and writes
/// them.
void finish_box(const SumKernels& kernels, const Problem& problem, const Operands& operands,
                const Box& box, Range channels, Rows sums);

}  // namespace tilewright::conv
