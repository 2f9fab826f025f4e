#include "reference/fft.hpp"

#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

namespace tilewright::reference {
namespace {

using Number = std::complex<long double>;
using Line = std::vector<Number>;

bool holds_pairs(DType dtype) { return dtype == DType::c64 || dtype == DType::c128; }

Number number_at(const View& array, const Dims& index) {
  if (!holds_pairs(array.dtype)) return get(array, index);
  const Index offset = 2 * offset_of(array, index);
  const View parts(array.data, Layout(array.dtype == DType::c64 ? DType::f32 : DType::f64, {}, {}));
  return {get_at(parts, offset), get_at(parts, offset + 1)};
}

void set_number(const Tensor& array, const Dims& index, Number value) {
  const bool pairs = holds_pairs(array.dtype);
  double* target = static_cast<double*>(array.data) + (pairs ? 2 : 1) * offset_of(array, index);
  target[0] = static_cast<double>(value.real());
  if (pairs) target[1] = static_cast<double>(value.imag());
}

Number root(Index k, Index order) {
  return std::polar(1.0L, 2 * std::numbers::pi_v<long double> * (k % order) / order);
}

/// `roots` has the powers of a root of unity whose order is a multiple of the line's length.
Line dft(const Line& x, const Line& roots) {
  const Index n = std::ssize(x), unit = std::ssize(roots) / n;
  Index parts = n <= 64 ? n : 2;
  while (n % parts != 0) ++parts;
  const Index each = n / parts;
  Line spectra(n), part(each), result(n);
  for (Index first = 0; first < parts; ++first) {
    for (Index j = 0; j < each; ++j) part[j] = x[first + j * parts];
    if (each > 1) part = dft(part, roots);
    for (Index k = 0; k < each; ++k) spectra[k * parts + first] = part[k];
  }
  for (Index k = 0; k < n; ++k) {
    const Number* terms = &spectra[k % each * parts];
    long double re = 0, im = 0;
    for (Index first = 0, power = 0; first < parts; ++first, power += power + k < n ? k : k - n) {
      const Number &term = terms[first], &wave = roots[power * unit];
      re += term.real() * wave.real() - term.imag() * wave.imag();
      im += term.real() * wave.imag() + term.imag() * wave.real();
    }
    result[k] = {re, im};
  }
  return result;
}

Line fourier_line(Line x, const FftOptions& options, bool hermitian) {
  const Index n = std::ssize(x);
  for (Index k = n / 2 + 1; hermitian && k < n; ++k) x[k] = std::conj(x[n - k]);
  Line roots(n);
  for (Index k = 0; k < n; ++k) roots[k] = root(options.inverse ? k : n - k, n);
  return dft(x, roots);
}

Index period_of(const FftOptions& options, Index n) {
  if (options.kind != FftKind::dct && options.kind != FftKind::dst) return n;
  return 2 * (options.type != 1 ? n : options.kind == FftKind::dst ? n + 1 : n - 1);
}

/// Each type puts its inputs and outputs at whole or half positions. Those on a point of symmetry
/// count once, and the others twice.
Line trigonometric_line(const Line& x, const FftOptions& options) {
  const Index n = std::ssize(x), period = period_of(options, n);
  const bool sine = options.kind == FftKind::dst;
  const int type = options.inverse && options.type / 2 == 1 ? 5 - options.type : options.type;
  const Index whole = sine ? 2 : 0;
  const Index in_shift = type % 2 == 0 ? 1 : whole, out_shift = type > 2 ? 1 : whole;
  const bool orthogonal = options.orthogonalize.value_or(options.norm == FftNorm::ortho);
  const long double root_two = std::numbers::sqrt2_v<long double>;
  Line roots(4 * period), y(n);
  for (Index k = 0; k < 4 * period; ++k) roots[k] = root(k, 4 * period);
  for (Index k = 0; k < n; ++k) {
    for (Index j = 0; j < n; ++j) {
      const Number wave = roots[(2 * j + in_shift) * (2 * k + out_shift) % (4 * period)];
      const long double weight = (2 * j + in_shift) % period != 0 ? 2 : orthogonal ? root_two : 1;
      y[k] += weight * x[j] * (sine ? wave.imag() : wave.real());
    }
    if (orthogonal && (2 * k + out_shift) % period == 0) y[k] /= root_two;
  }
  return y;
}

Tensor along_axis(const View& input, int axis, Index n, const FftOptions& options, bool is_last) {
  const bool trigonometric = options.kind == FftKind::dct || options.kind == FftKind::dst;
  const bool to_real = is_last && options.kind == FftKind::complex_to_real;
  Dims shape = input.shape, starts = input.shape;
  shape[axis] = is_last && options.kind == FftKind::real_to_complex ? n / 2 + 1 : n;
  starts[axis] = 1;
  const auto period = static_cast<long double>(period_of(options, n));
  const bool divided = options.inverse == (options.norm == FftNorm::backward);
  const long double divisor = options.norm == FftNorm::ortho ? std::sqrt(period)
                              : divided                      ? period
                                                             : 1;
  Tensor output(trigonometric || to_real ? DType::f64 : DType::c128, shape);
  for_each_index(starts, [&](const Dims& start) {
    Dims index = start;
    Line line(n);
    for (Index& j = index[axis]; j < std::min(n, input.shape[axis]); ++j) {
      line[j] = number_at(input, index);
    }
    line = trigonometric ? trigonometric_line(line, options) : fourier_line(line, options, to_real);
    for (Index& k = index[axis] = 0; k < shape[axis]; ++k)
      set_number(output, index, line[k] / divisor);
  });
  return output;
}

/// Transforms along `axis` and those after it, at one frequency.
Number sum_from(const View& input, Dims index, const Dims& frequency, int axis) {
  const Index n = input.shape[axis], k = frequency[axis];
  const Number step = std::conj(root(k, n));
  Number sum = 0, wave = 1;
  for (Index& j = index[axis] = 0; j < n; ++j, wave *= step) {
    if (j % 256 == 0) wave = std::conj(root(j * k, n));
    sum += wave * (axis + 1 == input.rank() ? number_at(input, index)
                                            : sum_from(input, index, frequency, axis + 1));
  }
  return sum;
}

}  // namespace

Tensor fft(const View& input, const FftOptions& options) {
  const auto step = [&](const View& array, int position) {
    return along_axis(array, options.axes[position], options.lengths[position], options,
                      position + 1 == options.axes.size());
  };
  Tensor result = step(input, 0);
  for (int position = 1; position < options.axes.size(); ++position)
    result = step(result, position);
  return result;
}

void fft_at(const View& input, const Dims& frequency, int axes, double& re, double& im) {
  const Number sum = sum_from(input, frequency, frequency, input.rank() - axes);
  re = static_cast<double>(sum.real());
  im = static_cast<double>(sum.imag());
}

Tensor convolve(const View& a, const View& b) {
  Dims shape = a.shape;
  for (int axis = 0; axis < a.rank(); ++axis) shape[axis] += b.shape[axis] - 1;
  Tensor result(holds_pairs(a.dtype) ? DType::c128 : DType::f64, shape);
  for_each_index(a.shape, [&](const Dims& in_a) {
    for_each_index(b.shape, [&](const Dims& in_b) {
      Dims index = in_a;
      for (int axis = 0; axis < a.rank(); ++axis) index[axis] += in_b[axis];
      set_number(result, index, number_at(result, index) + number_at(a, in_a) * number_at(b, in_b));
    });
  });
  return result;
}

}  // namespace tilewright::reference
