// The FFT's kernels.
//
// They work on *panels*. A panel holds as many lines (sequences to transform) as a vector has
// lanes, as an array of *points*: a vector of real parts followed by a vector of imaginary parts.
// Each lane is an independent transform, so butterflies need no shuffles and serve any width.
// Callers' memory holds *pairs* (re, im). Every stride and offset is in bytes.
#pragma once

#include <cstddef>

#include "base/arithmetic.hpp"
#include "simd/dispatch.hpp"

namespace tilewright {
namespace fourier {

/// Addresses this far apart share a set of L1.
inline constexpr Index kCacheWayBytes = 4096;
/// Empirical: rows that do are written at full speed in runs of this length. With shorter ones, the
/// pending stores outnumber the ways of the few sets that they use.
inline constexpr Index kLeastRunBytes = 512;

/// Element j of line l is at `data + j·step + l·pitch`.
struct Lines {
  std::byte* data;
  Index step, pitch;

  TW_INLINE Lines from(Index line) const { return {data + line * pitch, step, pitch}; }
};

/// A loop over butterflies: its length, and how far each round moves the four addresses.
struct Sweep {
  Index count, in, out, table, ahead = 0;
};

/// Memory that is needed later: `count` runs of `bytes`, which start `step` apart.
struct Runs {
  const std::byte* data = nullptr;
  Index count = 0, step = 0, bytes = 0;
};

/// Butterflies of one radix. Leg 0 is read at `in`, and leg r at `in + in_wrap + r·in_leg`, which
/// lets an inverse transform be a forward one that reads its legs backwards.
struct Pass {
  const std::byte* in;
  std::byte* out;
  Index in_wrap, in_leg, out_leg;
  Sweep outer, inner;
  /// For a first pass, an `Index` that is added to `out`. For the others, the twiddles of the legs
  /// from 1 up.
  const std::byte* table;
  /// For radices without a kernel of their own: the radix, and the cosines and sines of 2πjk/radix,
  /// as [k pair][j][k in pair] for j and k from 1 to radix/2.
  Index radix;
  const std::byte* roots;
  /// The twiddle of leg 0, in all passes but the first.
  double scale;
  /// What each butterfly prefetches. Spread over the arithmetic, the requests never queue up.
  Runs ahead = {};
};
using PassKernel = void (*)(const Pass&);

inline constexpr Index kTwiddleRun = 16;

/// The twiddles between the stages of a four-step transform, for one panel of columns.
struct Twiddles {
  const std::byte* points = nullptr;
  /// If set, twiddle k is `points[kTwiddleRun + k / kTwiddleRun]·(1 + points[k % kTwiddleRun])`.
  bool factored = false;
};

/// The middle of a four-step transform: multiplies a panel of columns by twiddles and transposes
/// it into the panels of the second stage. Where `length` is no multiple of the lanes, the last of
/// those overlaps the one before.
struct Turn {
  std::byte* columns;
  std::byte* rows;  ///< The point of the first column in the first second-stage panel.
  Index length, rows_panel;
  Twiddles twiddles;
};

/// The whole first stage of four-step transforms whose columns are one butterfly long.
struct Head {
  Lines in;
  Index count, columns;
  std::byte* rows;
  Index rows_panel, rows_line;
  const std::byte* twiddles;  ///< A panel for each vector of columns.
  Index in_wrap, in_leg;
  Index ahead;  ///< If not 0, the input that many bytes further on is prefetched.
};
using HeadKernel = void (*)(const Head&);

/// Whole four-step transforms of contiguous lines, unrolled into straight code.
struct Square {
  Lines in, out;
  Index count;
  const std::byte* twiddles;  ///< A panel for each `SquareKernel::side` columns, times the scale.
  bool inverse;
  Index ahead;  ///< If not 0, the input that many bytes further on is prefetched.
};

struct SquareKernel {
  void (*run)(const Square&);
  Index p, q;
  /// The lanes that a line takes: all, or half of them so that two lines go together.
  Index side;
};

struct RadixKernels {
  PassKernel first, first_from_pairs, twiddled, twiddled_to_pairs;
  /// These exist for few radices. An only pass is a first one that is also the last.
  PassKernel only_to_pairs, only_on_pairs;
  HeadKernel head;
};

inline constexpr int kMaxUnrolledRadix = 16;
inline constexpr int kMaxRadix = 127;

struct PassKernels {
  /// Null where a radix has none. Entry 0 serves any odd radix up to `kMaxRadix`.
  RadixKernels radix[kMaxUnrolledRadix + 1];
};

/// A copy between `count` lines and consecutive panels.
struct Transfer {
  Lines lines;
  Index count, length;
  /// Real lines give imaginary parts of zero, and take only real parts.
  bool real;
  Index imaginary;  ///< From an element's real part to its imaginary part.
  std::byte* panels;
  Index panel_bytes;
  Index ahead = 0;  ///< If not 0, a gather prefetches its lines that many bytes further on.
  /// If not null, a scatter of a single panel multiplies by these factored `Twiddles`.
  const std::byte* twiddles = nullptr;
  Index first_twiddle = 0;
  /// Whether such a scatter should bypass the caches.
  bool streamed = false;
};

/// Converts between the spectrum of 2·half real values and that of the same values read as `half`
/// pairs: with s and d the sum and difference of in[k] and conj(in[half − k]), out[k] is
/// weight·s + w·d, and out[half − k] is conj(weight·s − w·d).
struct Untangle {
  const std::byte* in;
  std::byte* out;
  Index half;
  Range range;  ///< Of k, within [1, half/2]. The one that starts at 1 does k = 0 as well.
  bool to_real;
  /// w for each k of the range, as (re, re) and as (−im, im).
  const std::byte *cosines, *sines;
  /// If not null, two doubles: a further factor of every w.
  const double* rotation;
  Index count = 1, in_pitch = 0, out_pitch = 0;  ///< Of lines, not panels.
};

/// A copy between a second-stage panel of a real line of odd length P·Q and the lower half of the
/// line's spectrum. Point j holds the values from j·Q + column on.
struct Fold {
  std::byte *panel, *spectrum;
  Index p, q, column;
};

/// A DCT or DST as SciPy defines it.
struct Trigonometric {
  bool sine;
  int type;
  bool orthogonalize;
};

/// The step before or after the Fourier transform inside a DCT or DST.
struct Rewrite {
  Trigonometric kind;
  Index length;
  std::byte* line;
  Index step;
  std::byte* staged;  ///< The Fourier transform's input or output.
  Index real_step;    ///< Between its values where they are real.
  const std::byte* twiddles;
};

struct RewriteKernels {
  void (*before)(const Rewrite&);
  void (*after)(const Rewrite&);
};

struct PanelKernels {
  int lanes;
  /// Which of a panel's lines each lane holds.
  int line_in_lane[16];
  void (*gather)(const Transfer&);
  void (*scatter)(const Transfer&);
  void (*turn)(const Turn&);
  void (*turn_back)(const Turn&);
  /// Multiplies points by as many points, or by as many pairs that all lanes share.
  void (*multiply)(std::byte* panel, const std::byte* factors, Index length);
  void (*multiply_shared)(std::byte* panel, const std::byte* factors, Index length);
  /// out[i] = a[i]·b[i], all pairs.
  void (*multiply_pairs)(const std::byte* a, const std::byte* b, std::byte* out, Index length);
  /// Makes `count` points of factored `Twiddles` from those of another panel, `first`, and from the
  /// pairs by which they differ. Every point of `first` is less 1.
  void (*shift_twiddles)(const std::byte* first, const std::byte* factors, Index count,
                         std::byte* out);
  /// out[i] = in[order[i]], and out[order[i]] = in[i], on points.
  void (*permute)(const std::byte* in, std::byte* out, const Index* order, Index length);
  void (*permute_back)(const std::byte* in, std::byte* out, const Index* order, Index length);
  /// out = a·a_weight + b·b_weight, on one point.
  void (*add_points)(const std::byte* a, double a_weight, const std::byte* b, double b_weight,
                     std::byte* out);
  void (*untangle_panel)(const Untangle&);
  void (*untangle_lines)(const Untangle&);
  /// Between the spectrum of a panel and the half spectra of its real and its imaginary parts.
  void (*separate)(const std::byte* spectrum, Index length, std::byte* halves);
  void (*join)(const std::byte* halves, Index length, std::byte* spectrum);
  void (*fold)(const Fold&);
  void (*unfold)(const Fold&);
  RewriteKernels rewrite_panel, rewrite_line;
};

}  // namespace fourier

TW_DECLARE_KERNELS(const fourier::PassKernels& fft_pass_kernels(bool single));
/// For lines of 2^bits points. Its function is null if there is none.
TW_DECLARE_KERNELS(fourier::SquareKernel fft_square_kernel(bool single, int bits));
TW_DECLARE_KERNELS(const fourier::PanelKernels& fft_panel_kernels(bool single));

}  // namespace tilewright
