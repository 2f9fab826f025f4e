// A signal whose transform is known at every point, so that any part of either can be made or
// checked alone.
#pragma once

#include <complex>

#include "tilewright/view.hpp"

namespace tilewright::reference {

/// Along each axis of N points it is exp(πi·j(j + c)/N), for a fixed c of N's parity. Completing
/// the square and Gauss's sum give its transform as √N·exp(πi·(1/4 − (2k − c)²/4N)).
std::complex<double> chirp_signal(const Dims& shape, Index flat_index);
std::complex<double> chirp_spectrum(const Dims& shape, Index flat_index);

/// The natural index of what a distributed transform in transposed order holds at `position`.
Index untransposed_index(const Dims& shape, Index split, Index position);

}  // namespace tilewright::reference
