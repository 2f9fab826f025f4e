// Checking a caller's options, and what they mean for the shapes.
#pragma once

#include <string_view>

#include "tilewright/fft.hpp"

namespace tilewright::fourier {

inline bool is_complex(DType dtype) { return dtype == DType::c64 || dtype == DType::c128; }
inline bool is_single(DType dtype) { return dtype == DType::f32 || dtype == DType::c64; }

/// Options that have been checked, with nothing left to a default.
struct Request : FftOptions {
  Request(const Layout& input, const FftOptions& options);

  DType output_dtype;
  Dims input_shape;  ///< Once cut or padded.
  Dims output_shape;
  double scale;
};

/// Makes negative axes positive, and none all of the `rank`.
Dims checked_axes(std::string_view operation, const Dims& axes, int rank);

/// Checks the layout, and that its type is one of the four that transforms take.
void check_operand(std::string_view operation, std::string_view name, const Layout& layout);

}  // namespace tilewright::fourier
