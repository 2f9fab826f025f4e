// Fourier, cosine and sine transforms and convolution, from their definitions.
#pragma once

#include "reference/tensor.hpp"
#include "tilewright/fft.hpp"

namespace tilewright::reference {

/// Sums each output term by term in long double. Lines over 64 points are first split by their
/// smallest prime factor, by the textbook recursion. The options must name `axes` and `lengths`,
/// and the result has double precision.
Tensor fft(const View& input, const FftOptions& options);

/// One value of the forward transform along the last `axes` axes, for arrays too large for `fft`.
void fft_at(const View& input, const Dims& frequency, int axes, double& re, double& im);

/// The full convolution along every axis, in double precision.
Tensor convolve(const View& a, const View& b);

}  // namespace tilewright::reference
