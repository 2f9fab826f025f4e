// Linear convolution as a product of padded spectra.
#include "base/validate.hpp"
#include "fft/request.hpp"
#include "fft/step.hpp"

namespace tilewright {

using namespace fourier;

namespace {

constexpr const char* kConvolve = "fft_convolve";

struct Convolution {
  Convolution(const Layout& a, const Layout& b, ConvolveMode mode, const Dims& given_axes) {
    check_operand(kConvolve, "a", a);
    check_operand(kConvolve, "b", b);
    if (a.dtype != b.dtype) fail_type(kConvolve, "a is ", a.dtype, " but b is ", b.dtype);
    if (a.rank() != b.rank() || a.empty() || b.empty()) {
      fail_value(kConvolve, "a and b must have one rank and not be empty, but have shapes ",
                 a.shape, " and ", b.shape);
    }
    if (static_cast<unsigned>(mode) > static_cast<unsigned>(ConvolveMode::valid)) {
      fail_value(kConvolve, "unknown mode ", static_cast<int>(mode));
    }
    const Dims asked = checked_axes(kConvolve, given_axes, a.rank());
    bool a_longer = false, b_longer = false;
    for (int axis = 0; axis < a.rank(); ++axis) {
      const Index m = a.shape[axis], n = b.shape[axis];
      const bool convolved = std::find(asked.begin(), asked.end(), axis) != asked.end();
      if (!convolved && m != n && m != 1 && n != 1) {
        fail_value(kConvolve, "shapes ", a.shape, " and ", b.shape, " do not broadcast on axis ",
                   axis);
      }
      if (convolved) axes.push_back(axis);
      full.push_back(convolved ? m + n - 1 : greater(m, n));
      kept.push_back(mode == ConvolveMode::same                 ? m
                     : mode == ConvolveMode::valid && convolved ? std::abs(m - n) + 1
                                                                : full[axis]);
      a_longer |= m > n && n > 1;
      b_longer |= n > m && m > 1;
    }
    if (mode == ConvolveMode::valid && a_longer && b_longer) {
      fail_value(kConvolve, "for the valid mode one of ", a.shape, " and ", b.shape,
                 " must be at least as large as the other on every axis");
    }
  }

  Dims axes, full, kept;
};

struct OwnedArray : MutableView {
  explicit OwnedArray(const Layout& layout)
      : MutableView(nullptr, layout),
        storage(kConvolve, checked_product(kConvolve, layout.size(), size_of(layout.dtype))) {
    data = storage.data();
  }
  Buffer storage;
};

OwnedArray transformed(const View& input, const FftOptions& options) {
  OwnedArray output(fft_output_layout(input, options));
  fft(input, output, options);
  return output;
}

/// `array` with each axis of size 1 repeated as in `shape`, unless it is one of `axes`.
View repeated(View array, const Dims& shape, const Dims& axes, int first_axis) {
  for (int axis = first_axis; axis < array.rank(); ++axis) {
    if (array.shape[axis] != 1 || std::find(axes.begin(), axes.end(), axis) != axes.end()) continue;
    array.shape[axis] = shape[axis];
    array.strides[axis] = 0;
  }
  return array;
}

/// `product` times `factor`, which has the same shape and contiguous rows.
void multiply_spectra(const MutableView& product, const View& factor) {
  const Machine machine(is_single(product.dtype), active_isa());
  const AxisLoop rows(factor, product, product.rank() - 1);
  const Team team{nullptr, workers_for(0.5 * product.size())};
  share(rows.count(), 1, team, 0, [&](Range part, std::byte* /*scratch*/) {
    for (Index row = part.begin; row < part.end; ++row) {
      const AxisLoop::Axis offset = rows.offsets(row);
      std::byte* target = static_cast<std::byte*>(product.data) + offset.out;
      machine.panels->multiply_pairs(target, static_cast<const std::byte*>(factor.data) + offset.in,
                                     target, product.shape.from_end(1));
    }
  });
}

}  // namespace

ConvolveMode parse_convolve_mode(std::string_view name) {
  if (name == "full") return ConvolveMode::full;
  if (name == "same") return ConvolveMode::same;
  if (name == "valid") return ConvolveMode::valid;
  fail_value(kConvolve, "the mode must be 'full', 'same' or 'valid', not '", name, "'");
}

Layout fft_convolve_layout(const Layout& a, const Layout& b, ConvolveMode mode, const Dims& axes) {
  return {a.dtype, Convolution(a, b, mode, axes).kept};
}

void fft_convolve(const View& a, const View& b, const MutableView& output, ConvolveMode mode,
                  const Dims& axes) {
  const Convolution shapes(a, b, mode, axes);
  check_output_layout(kConvolve, "the output", output, shapes.kept);
  if (output.dtype != a.dtype) {
    fail_type(kConvolve, "the output is ", output.dtype, " but must be ", a.dtype);
  }
  check_address(kConvolve, "a", a, a.data);
  check_address(kConvolve, "b", b, b.data);
  check_address(kConvolve, "the output", output, output.data);

  const bool real = !is_complex(a.dtype);
  FftOptions options{.kind = real ? FftKind::real_to_complex : FftKind::complex,
                     .axes = shapes.axes};
  for (const Index axis : shapes.axes) {
    // What wraps around may land on the part that is cut off anyway.
    const Index needed = shapes.full[axis] - (shapes.full[axis] - shapes.kept[axis]) / 2;
    options.lengths.push_back(next_fast_fft_length(needed, true));
  }
  // The operand that needs fewer repeats becomes the product.
  const auto lines = [&](const View& array) {
    Index count = array.size();
    for (const Index axis : shapes.axes) count /= array.shape[axis];
    return count;
  };
  const bool swap = lines(b) > lines(a);
  const OwnedArray product =
      transformed(repeated(swap ? b : a, shapes.full, shapes.axes, 0), options);
  const OwnedArray factor =
      transformed(repeated(swap ? a : b, shapes.full, shapes.axes, a.rank() - 1), options);
  multiply_spectra(product, repeated(factor, product.shape, {}, 0));

  options.inverse = true;
  if (real) options.kind = FftKind::complex_to_real;
  const OwnedArray cyclic = transformed(product, options);
  Index offset = 0;
  for (int axis = 0; axis < a.rank(); ++axis) {
    offset += (shapes.full[axis] - shapes.kept[axis]) / 2 * cyclic.strides[axis];
  }
  copy_array({cyclic.storage.data() + offset * size_of(a.dtype),
              Layout(a.dtype, shapes.kept, cyclic.strides)},
             output);
}

}  // namespace tilewright
