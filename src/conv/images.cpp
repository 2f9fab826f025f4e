#include "conv/images.hpp"

#include <cstring>

#include "base/errors.hpp"
#include "conv/method.hpp"

namespace tilewright::conv {
namespace {

// Planar images are written this many channels at a time. More would evict each other's lines
// where the planes lie a multiple of 4 KiB apart.
constexpr Index kPlanesAtOnce = 16;

/// The inputs of one piece of an axis: `count` of them, `step` apart from `first`, of which those
/// in `inside` are not padding.
struct Piece {
  Index first, step, count;
  Range inside;

  Piece(const StagedAxis& axis, Range outputs, Index index) {
    const Axis& source = axis.source;
    const bool gathered = axis.is_gathered();
    first = outputs.begin * source.stride - source.padding + index * source.dilation;
    step = gathered ? source.stride : 1;
    count = gathered ? outputs.size() : source.span(outputs.size());
    const auto reaching = [&](Index input) {
      const Index distance = greater(input - first, 0);
      return lesser(step == 1 ? distance : ceil_div(distance, step), count);
    };
    inside = {reaching(0), reaching(source.input)};
  }
};

void add_residual(const SumKernels& kernels, Rows sums, Index pixels, Index channels,
                  const Matrix& residual) {
  if (residual.col_stride == 1) return kernels.scale_add(sums, pixels, channels, 1, 1, residual);
  constexpr Index kPixels = 64;
  alignas(kCacheLineBytes) float buffer[kPixels][kPlanesAtOnce];
  const Matrix transposed{buffer, DType::f32, kPlanesAtOnce, 1};
  for (Index pixel = 0; pixel < pixels; pixel += kPixels) {
    const Index count = lesser(kPixels, pixels - pixel);
    for (Index channel = 0; channel < channels; channel += kPlanesAtOnce) {
      const Index width = lesser(kPlanesAtOnce, channels - channel);
      kernels.read(residual.at(pixel, channel), count, width, rows_of(transposed));
      kernels.scale_add(sums.from(pixel, channel * Index{sizeof(float)}), count, width, 1, 1,
                        transposed);
    }
  }
}

}  // namespace

BoxGrid::BoxGrid(const Problem& problem, Index max_pixels)
    : images_(problem.images),
      height_(problem.rows.output),
      width_(problem.cols.output),
      image_parts_(ceil_div(images_, greater(max_pixels / (height_ * width_), 1))),
      row_parts_(ceil_div(height_, greater(max_pixels / width_, 1))),
      col_parts_(ceil_div(width_, max_pixels)) {}

Box BoxGrid::operator[](Index index) const {
  const Index band = index / col_parts_;
  return {split_range(images_, image_parts_, band / row_parts_),
          split_range(height_, row_parts_, band % row_parts_),
          split_range(width_, col_parts_, index % col_parts_)};
}

StagedAxis::StagedAxis(const Axis& axis, Index max_outputs, bool contiguous)
    : source(axis), size(axis.span(max_outputs)), stride(axis.stride), dilation(axis.dilation) {
  if (size <= checked_product(kOperation, max_outputs * (contiguous ? 4 : 1), axis.taps)) return;
  pieces = axis.taps;
  size = max_outputs * axis.taps;
  stride = 1;
  dilation = max_outputs;
}

Stager::Stager(const StagedAxis& rows, const StagedAxis& cols, Isa isa, DType dtype, Index words,
               bool dense)
    : rows_(rows),
      cols_(cols),
      dtype_(dtype),
      sums_(&find_sum_kernels(isa, DType::f32)),
      indirect_(&find_indirect_kernels(isa, DType::f32)),
      kernels_(find_product_kernels(isa, dtype)) {
  const ProductKernels& kernels = *kernels_;
  pixel_bytes_ =
      dense && words <= kernels.lanes ? words * kernels.word_bytes : kernels.row_bytes_for(words);
  // Copies are padded to whole vectors. Each pixel's surplus is overwritten by the next ones.
  const Index pixels = checked_product(kOperation, rows.size, cols.size);
  image_bytes_ = round_up(
      checked_product(kOperation, pixels, pixel_bytes_) + kernels.vector_bytes(), kCacheLineBytes);
}

void Stager::copy(const Matrix& source, Index count, Index channels, Rows target) const {
  const ProductKernels& kernels = *kernels_;
  const auto convert = source.dtype == dtype_ ? kernels.pack_rows : sums_->read;
  const Index bytes = channels * size_of(kernels.operand);
  if (source.row_stride == channels * source.col_stride && bytes == pixel_bytes_) {
    convert(source, 1, count * channels, target);
  } else if (pixel_bytes_ == kernels.word_bytes && source.row_stride == 1) {
    // Pixels of one word lie like a step of a panel.
    kernels.pack_panels(source.transposed(), channels, count, kernels.as_panels(target));
  } else if (source.dtype == kernels.operand && source.col_stride == 1 &&
             bytes <= kernels.vector_bytes()) {
    indirect_->copy_short_pixels(rows_of(source), count, bytes, target);
  } else {
    convert(source, count, channels, target);
  }
}

void Stager::stage_row(const Matrix& source, Index channels, Range cols, std::byte* target) const {
  for (Index index = 0; index < cols_.pieces; ++index, target += cols_.dilation * pixel_bytes_) {
    const Piece piece(cols_, cols, index);
    const Range inside = piece.inside;
    if (inside.begin > 0) std::memset(target, 0, inside.begin * pixel_bytes_);
    if (!inside.empty()) {
      Matrix pixels = source.at(piece.first + inside.begin * piece.step, 0);
      if (inside.size() > 1) pixels.row_stride *= piece.step;
      copy(pixels, inside.size(), channels, {target + inside.begin * pixel_bytes_, pixel_bytes_});
    }
    if (inside.end == piece.count) continue;
    std::memset(target + inside.end * pixel_bytes_, 0, (piece.count - inside.end) * pixel_bytes_);
  }
}

void Stager::stage(const Images& x, Index image, Range channels, Range rows, Range cols,
                   std::byte* buffer) const {
  const Pixels target = pixels(buffer);
  const Matrix corner = x.pixels(image, 0, 0, channels.begin);
  for (Index index = 0; index < rows_.pieces; ++index) {
    const Piece piece(rows_, rows, index);
    for (Index i = 0; i < piece.count; ++i) {
      std::byte* row = target.at(index * rows_.dilation + i, 0);
      if (i < piece.inside.begin || i >= piece.inside.end) {
        std::memset(row, 0, target.row_stride);
      } else {
        const Index offset = (piece.first + i * piece.step) * x.row_stride;
        stage_row(corner.advanced(offset), channels.size(), cols, row);
      }
    }
  }
}

Window Stager::stage_window(const Images& x, Index image, Range channels, Range rows, Range cols,
                            std::byte* buffer, bool pads) const {
  const Index width = cols_.source.input;
  const bool takes_whole_rows = cols.size() == cols_.source.output && width <= cols_.size;
  if (!pads || !takes_whole_rows || !x.rows_adjoin || rows_.is_gathered() || cols_.is_gathered()) {
    stage(x, image, channels, rows, cols, buffer);
    return {pixels(buffer), rows_.size, cols_.size};
  }
  // All rows go in one copy, where short ones would each leave part of a vector empty.
  const Range inside = Piece(rows_, rows, 0).inside;
  if (!inside.empty()) {
    const Index top = rows.begin * rows_.stride - rows_.source.padding + inside.begin;
    copy(x.pixels(image, top, 0, channels.begin), inside.size() * width, channels.size(),
         {buffer, pixel_bytes_});
  }
  return {{buffer, width * pixel_bytes_, pixel_bytes_},
          inside.size(),
          width,
          -inside.begin,
          -cols_.source.padding};
}

bool finishes_in_place(const Problem& problem, Index channels, Index unit, DType dtype) {
  return has_vectors(problem.layouts.out, channels, unit, dtype) &&
         has_vectors(problem.layouts.residual, channels, unit, dtype) &&
         (problem.activation == Activation::none || clamp_of(problem.activation).is_active);
}

Clamp clamp_of(Activation activation) {
  if (activation == Activation::relu) return {.low = 0, .is_active = true};
  if (activation == Activation::relu6) return {.low = 0, .high = 6, .is_active = true};
  return {};
}

Pixels pixels_of(const Images& images, Index image, Index row, Index col, Index channel) {
  const Rows first = rows_of(images.pixels(image, row, col, channel));
  return {first.data, images.row_stride * size_of(images.dtype), first.stride};
}

Destination destination_of(const Operands& operands, Activation activation, const Box& box,
                           Index channel) {
  const auto corner = [&](const Images& images) {
    if (images.data == nullptr) return Pixels{};
    return pixels_of(images, box.images.begin, box.rows.begin, box.cols.begin, channel);
  };
  return {.out = corner(operands.out),
          .residual = corner(operands.residual),
          .height = box.rows.size(),
          .width = box.cols.size(),
          .clamp = clamp_of(activation)};
}

void finish_box(const SumKernels& kernels, const Problem& problem, const Operands& operands,
                const Box& box, Range channels, Rows sums) {
  const Images &out = operands.out, &residual = operands.residual;
  const bool adjoin =
      box.cols.size() == problem.cols.output && out.rows_adjoin && residual.rows_adjoin;
  const Index rows_at_once = adjoin ? box.rows.size() : 1, pixels = rows_at_once * box.cols.size();
  const Index step = out.channel_stride == 1 ? channels.size() : kPlanesAtOnce;
  for (Index image = box.images.begin; image < box.images.end; ++image) {
    for (Index channel = channels.begin; channel < channels.end; channel += step) {
      const Index width = lesser(step, channels.end - channel);
      Rows line = sums.from(0, (channel - channels.begin) * Index{sizeof(float)});
      for (Index row = box.rows.begin; row < box.rows.end; row += rows_at_once) {
        if (problem.has_residual) {
          add_residual(kernels, line, pixels, width,
                       residual.pixels(image, row, box.cols.begin, channel));
        }
        if (problem.activation != Activation::none) {
          kernels.activate(line, pixels, width, problem.activation);
        }
        kernels.write(line, pixels, width, out.pixels(image, row, box.cols.begin, channel));
        line = line.from(pixels);
      }
    }
    sums = sums.from(box.rows.size() * box.cols.size());
  }
}

}  // namespace tilewright::conv
