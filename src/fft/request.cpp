#include "fft/request.hpp"

#include <cmath>

#include "base/validate.hpp"
#include "fft/planner.hpp"

namespace tilewright {
namespace fourier {
namespace {

// The wording of the errors on axes, lengths and norms is SciPy's.
void check_length(Index length) {
  if (length < 1) fail_value(kOperation, "invalid number of data points (", length, ") specified");
  if (length > kMaxFftLength) {
    fail_value(kOperation, "the length ", length, " is over the limit of ", kMaxFftLength);
  }
}

DType output_dtype_for(DType input, FftKind kind) {
  if (static_cast<unsigned>(kind) > static_cast<unsigned>(FftKind::dst)) {
    fail_value(kOperation, "unknown kind of transform ", static_cast<int>(kind));
  }
  if (kind != FftKind::complex && is_complex(input) != (kind == FftKind::complex_to_real)) {
    fail_type(kOperation, "the input must be a ", is_complex(input) ? "real" : "complex",
              " sequence, not ", input);
  }
  const bool complex = kind == FftKind::complex || kind == FftKind::real_to_complex;
  if (is_single(input)) return complex ? DType::c64 : DType::f32;
  return complex ? DType::c128 : DType::f64;
}

/// The period of the sequence that a transform of `length` points stands for.
Index period(const FftOptions& options, Index length) {
  if (options.kind != FftKind::dct && options.kind != FftKind::dst) return length;
  if (options.type < 1 || options.type > 4) {
    fail_value(kOperation, "invalid type ", options.type, "; should be 1, 2, 3 or 4");
  }
  if (options.type != 1) return 2 * length;
  if (options.kind == FftKind::dst) return 2 * (length + 1);
  if (length == 1) fail_value(kOperation, "a DCT of type 1 needs at least 2 points");
  return 2 * (length - 1);
}

double scale_for(const FftOptions& options) {
  if (static_cast<unsigned>(options.norm) > static_cast<unsigned>(FftNorm::forward)) {
    fail_value(kOperation, "unknown norm ", static_cast<int>(options.norm));
  }
  double points = 1;
  for (const Index length : options.lengths) points *= period(options, length);
  if (options.norm == FftNorm::ortho) return 1 / std::sqrt(points);
  return options.inverse == (options.norm == FftNorm::backward) ? 1 / points : 1;
}

void check_split(const FftOptions& options, DType input) {
  if (options.split == 0) return;
  if (options.kind != FftKind::complex || !is_complex(input) || options.axes.size() != 1) {
    fail_value(kOperation, "a split needs a complex transform of complex input along one axis");
  }
  if (options.split < 0 || options.lengths[0] % options.split != 0) {
    fail_value(kOperation, "the split ", options.split, " does not divide the length ",
               options.lengths[0]);
  }
}

}  // namespace

void check_operand(std::string_view operation, std::string_view name, const Layout& layout) {
  check_layout(operation, name, layout);
  if (layout.dtype != DType::f32 && layout.dtype != DType::f64 && !is_complex(layout.dtype)) {
    fail_type(operation, name, " must be float32, float64, complex64 or complex128, not ",
              layout.dtype);
  }
}

Dims checked_axes(std::string_view operation, const Dims& axes, int rank) {
  if (rank == 0) fail_value(operation, "the input must have at least one axis");
  Dims result;
  for (int axis = 0; axes.empty() && axis < rank; ++axis) result.push_back(axis);
  for (Index axis : axes) {
    if (axis < -rank || axis >= rank) {
      fail_value(operation, "axes exceeds dimensionality of input: ", axes, " for ", rank, " axes");
    }
    if (axis < 0) axis += rank;
    if (std::find(result.begin(), result.end(), axis) != result.end()) {
      fail_value(operation, "all axes must be unique, not ", axes);
    }
    result.push_back(axis);
  }
  return result;
}

Request::Request(const Layout& input, const FftOptions& options)
    : FftOptions(options), input_shape(input.shape) {
  check_operand(kOperation, "the input", input);
  output_dtype = output_dtype_for(input.dtype, kind);
  if (axes.empty()) {
    if (lengths.size() > input.rank())
      fail_value(kOperation, "shape requires more axes than are present");
    for (int axis = -lengths.size(); axis < 0; ++axis) axes.push_back(axis);
  }
  axes = checked_axes(kOperation, axes, input.rank());
  if (lengths.empty()) {
    for (const Index axis : axes) lengths.push_back(input.shape[axis]);
    if (kind == FftKind::complex_to_real) lengths[axes.size() - 1] = 2 * (lengths.from_end(1) - 1);
  } else if (lengths.size() != axes.size()) {
    fail_value(kOperation, "when given, axes and shape arguments have to be of the same length");
  }
  for (int index = 0; index < axes.size(); ++index) {
    check_length(lengths[index]);
    input_shape[axes[index]] = lengths[index];
  }
  output_shape = input_shape;
  const Index half = lengths.from_end(1) / 2 + 1;
  if (kind == FftKind::real_to_complex) output_shape[axes.from_end(1)] = half;
  if (kind == FftKind::complex_to_real) input_shape[axes.from_end(1)] = half;
  scale = scale_for(*this);
  orthogonalize = orthogonalize.value_or(norm == FftNorm::ortho);
  check_split(*this, input.dtype);
}

}  // namespace fourier

FftNorm parse_fft_norm(std::string_view name) {
  if (name == "backward") return FftNorm::backward;
  if (name == "ortho") return FftNorm::ortho;
  if (name == "forward") return FftNorm::forward;
  fail_value(fourier::kOperation, "Invalid norm value '", name,
             R"('; should be "backward", "ortho" or "forward".)");
}

Layout fft_output_layout(const Layout& input, const FftOptions& options) {
  const fourier::Request request(input, options);
  return {request.output_dtype, request.output_shape};
}

Index next_fast_fft_length(Index length, bool real) {
  fourier::check_length(length);
  return real && length > 1 ? 2 * fourier::next_smooth(ceil_div(length, 2))
                            : fourier::next_smooth(length);
}

}  // namespace tilewright
