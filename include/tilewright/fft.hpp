// Fourier, cosine and sine transforms, and convolution through them. See docs/fft.md.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tilewright/runtime.hpp"
#include "tilewright/view.hpp"

namespace tilewright {

enum class FftKind : int {
  complex,          ///< Real or complex input, and the whole spectrum.
  real_to_complex,  ///< The last of the axes keeps n/2 + 1 values of the spectrum.
  complex_to_real,  ///< The last of the axes is given as n/2 + 1 values.
  dct,
  dst,
};

/// The direction that is divided by the number of points. `ortho` divides both by its root.
enum class FftNorm : int { backward, ortho, forward };

TW_API FftNorm parse_fft_norm(std::string_view name);

inline constexpr Index kMaxFftLength = Index{1} << 40;

struct FftOptions {
  FftKind kind = FftKind::complex;
  /// The forward exponent is negative. The inverse of a DCT or DST is SciPy's `idct` or `idst`.
  bool inverse = false;
  FftNorm norm = FftNorm::backward;
  /// Negative axes count from the end. None means all, or the last ones if `lengths` is given.
  Dims axes = {};
  /// The number of points along each of the axes, to which the input is cut or padded with zeros.
  /// None means the input's, and 2(m − 1) for m values given to `complex_to_real`.
  Dims lengths = {};
  /// 1 to 4, for `dct` and `dst`.
  int type = 2;
  /// Weights the ends of a DCT or DST so that it is orthogonal. By default, if `norm` is `ortho`.
  std::optional<bool> orthogonalize = {};
  /// Whether the output may start at the input's address.
  bool in_place = false;
  /// Makes a complex transform along one axis of N points take the four-step path with this P,
  /// which must divide N: P transforms of length N/P, then N/P of length P. 0 lets the plan choose.
  Index split = 0;

  friend bool operator==(const FftOptions&, const FftOptions&) = default;
};

/// The type and shape of the result, in row-major order.
TW_API Layout fft_output_layout(const Layout& input, const FftOptions& options = {});

/// A transform prepared for two layouts. It is immutable, cheap to copy, and any number of threads
/// may run it at once.
class TW_API FftPlan {
 public:
  FftPlan(const Layout& input, const Layout& output, const FftOptions& options = {});

  /// The input is left as it is, unless it is the output too.
  void run(const void* input, void* output, Workspace workspace = {}) const;

  /// Enough for the threads that are available now. A run uses no more than its workspace fits.
  Index workspace_bytes() const;
  /// The memory that the plan itself holds.
  Index table_bytes() const noexcept;
  /// The algorithm for each axis, one to a line.
  std::string describe() const;

 private:
  class Impl;
  std::shared_ptr<const Impl> impl_;
};

/// Runs a plan from the cache. `in_place` follows from the addresses.
TW_API void fft(const View& input, const MutableView& output, const FftOptions& options = {});

/// The cache drops the plans that were used longest ago to stay within both limits.
inline constexpr int kMaxCachedFftPlans = 64;
inline constexpr Index kMaxCachedFftBytes = Index{256} << 20;

struct FftCacheInfo {
  int plans;
  Index bytes;
};
TW_API FftCacheInfo fft_cache_info();
TW_API void clear_fft_cache();

/// The smallest length from `length` up whose only prime factors are 2, 3, 5 and 7. For real data
/// it is even as well, unless it is 1.
TW_API Index next_fast_fft_length(Index length, bool real = false);

/// Which part of a convolution is kept, as in `scipy.signal.fftconvolve`.
enum class ConvolveMode : int { full, same, valid };

TW_API ConvolveMode parse_convolve_mode(std::string_view name);

/// The type and shape of `fft_convolve`'s result, in row-major order.
TW_API Layout fft_convolve_layout(const Layout& a, const Layout& b,
                                  ConvolveMode mode = ConvolveMode::full, const Dims& axes = {});

/// Convolves two arrays of one type and rank along `axes`, or all if none. The others broadcast.
TW_API void fft_convolve(const View& a, const View& b, const MutableView& output,
                         ConvolveMode mode = ConvolveMode::full, const Dims& axes = {});

}  // namespace tilewright
