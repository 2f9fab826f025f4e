// Measures what the hardware can do, on the active instruction set and the current threads.
#pragma once

#include "tilewright/dtype.hpp"

namespace tilewright {

/// Operations a second of the multiply-add instruction that products of `input` use.
double measure_peak(DType input);

/// Bytes a second when the threads share out and repeatedly read a buffer of this size.
double measure_read_bandwidth(Index bytes);

/// A size that no cache holds much of.
Index uncached_bytes();

}  // namespace tilewright
