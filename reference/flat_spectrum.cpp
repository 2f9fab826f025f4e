#include "reference/flat_spectrum.hpp"

#include <numbers>

namespace tilewright::reference {
namespace {

/// Differs from axis to axis, so that swapped or reversed axes do not pass.
Index shift_of(Index length, int axis) { return length % 2 + 2 * (length / (3 + 2 * axis)); }

/// a·b/length, modulo 2.
double half_turns(Index a, Index b, Index length) {
  return static_cast<double>(static_cast<Index>(__int128_t{a} * b % (2 * length))) /
         static_cast<double>(length);
}

}  // namespace

std::complex<double> chirp_signal(const Dims& shape, Index flat_index) {
  double phase = 0;
  for (int axis = shape.size() - 1; axis >= 0; flat_index /= shape[axis--]) {
    const Index j = flat_index % shape[axis];
    phase += half_turns(j, j + shift_of(shape[axis], axis), shape[axis]);
  }
  return std::polar(1.0, std::numbers::pi * phase);
}

std::complex<double> chirp_spectrum(const Dims& shape, Index flat_index) {
  double phase = 0, points = 1;
  for (int axis = shape.size() - 1; axis >= 0; flat_index /= shape[axis--]) {
    const Index offset = 2 * (flat_index % shape[axis]) - shift_of(shape[axis], axis);
    phase += 0.25 - half_turns(offset, offset, 4 * shape[axis]);
    points *= static_cast<double>(shape[axis]);
  }
  return std::polar(std::sqrt(points), std::numbers::pi * phase);
}

Index untransposed_index(const Dims& shape, Index split, Index position) {
  const Index rows = shape.size() == 1 ? split : shape[0];
  const Index columns = shape.size() == 1 ? shape[0] / split : shape[1];
  const Index depth = shape.size() == 3 ? shape[2] : 1, cell = position / depth;
  return (cell % rows * columns + cell / rows) * depth + position % depth;
}

}  // namespace tilewright::reference
