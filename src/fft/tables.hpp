// Roots of unity, and the tables of them that kernels read.
#pragma once

#include <vector>

#include "base/memory.hpp"
#include "fft/kernels.hpp"

namespace tilewright::fourier {

inline constexpr const char* kOperation = "fft";

struct Pair {
  double re, im;

  friend Pair operator*(Pair a, Pair b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  friend Pair operator*(Pair a, double b) { return {a.re * b, a.im * b}; }
  Pair conjugate() const { return {re, -im}; }
};

/// The precision and instruction set that the parts of a plan share.
struct Machine {
  Machine(bool single_precision, Isa level);

  /// The kernel for whole lines of that length, whose function may be null.
  SquareKernel square(Index length) const;

  bool single;
  Isa isa;
  const PassKernels* passes;
  const PanelKernels* panels;
  Index lanes;
  Index scalar, pair, point;  ///< Sizes in bytes.

  void write(std::byte* target, double value) const {
    if (single) {
      *reinterpret_cast<float*>(target) = static_cast<float>(value);
    } else {
      *reinterpret_cast<double*>(target) = value;
    }
  }
  double read(const std::byte* source) const {
    return single ? *reinterpret_cast<const float*>(source)
                  : *reinterpret_cast<const double*>(source);
  }
  void write_pair(std::byte* pairs, Index index, Pair value) const {
    write(pairs + index * pair, value.re);
    write(pairs + index * pair + scalar, value.im);
  }
  Pair read_pair(const std::byte* pairs, Index index) const {
    return {read(pairs + index * pair), read(pairs + index * pair + scalar)};
  }
  void write_lane(std::byte* panel, Index index, Index lane, Pair value) const {
    write(panel + index * point + lane * scalar, value.re);
    write(panel + index * point + (lanes + lane) * scalar, value.im);
  }

  /// A transfer of complex lines whose parts are adjacent.
  Transfer transfer(Lines lines, Index count, Index length, std::byte* panel,
                    Index panel_bytes = 0) const {
    return {lines, count, length, false, scalar, panel, panel_bytes};
  }
};

/// Allocates a plan's tables and counts their memory.
class TableMemory {
 public:
  Buffer allocate(Index count, Index element_bytes) {
    const Index bytes = checked_product(kOperation, count, element_bytes);
    Buffer table(kOperation, bytes);
    bytes_ += bytes;
    return table;
  }
  Index bytes() const { return bytes_; }

 private:
  Index bytes_ = 0;
};

/// exp(sign·2πik/order) for 0 ≤ k < order, to little over half a unit in the last place, from two
/// tables of about √order entries.
class Roots {
 public:
  Roots(Index order, int sign, TableMemory* kept_in = nullptr);

  Pair operator()(Index k) const { return less(0, k); }
  /// The root less a real number, which is subtracted before any rounding.
  Pair less(double real, Index k) const {
    const Pair* coarse = coarse_ + 2 * (k >> shift_);
    const Pair change = coarse[0] * fine_[k & ((Index{1} << shift_) - 1)];
    return {(coarse[0].re - real) + (coarse[1].re + change.re),
            coarse[0].im + (coarse[1].im + change.im)};
  }

 private:
  int shift_;
  Buffer storage_;
  Pair* fine_;    ///< Less 1.
  Pair* coarse_;  ///< Each followed by its rounding error.
};

/// The twiddles ζ^(pk) between the stages of a four-step transform, for p < columns and k < length.
class TwiddleGrid {
 public:
  enum Storage {
    whole,     ///< Every panel's twiddles.
    factored,  ///< Their factors.
    shifted,   ///< The first panel's factors. The others' are worked out when needed.
  };
  /// The fastest for a transform that has the cache to itself.
  static Storage storage_for(const Machine& machine, Index columns, Index length);

  /// ζ has the order columns·length, unless another is given.
  TwiddleGrid(const Machine& machine, TableMemory& memory, Index columns, Index length, int sign,
              Storage storage, Index order = 0);

  Pair at(Index column, Index k) const { return roots_(column * k); }
  Index scratch_bytes() const;
  /// For the panel that starts at `column`. Unless they are `shifted`, that is a multiple of the
  /// lanes or, for a last panel that overlaps the one before it, columns − lanes. Those of one
  /// panel then follow those of the other.
  Twiddles of_panel(Index column, std::byte* scratch) const;

 private:
  /// The k of a panel's point.
  Index power_of(Index point) const;

  Machine machine_;
  Storage storage_;
  Index length_, points_;
  Roots roots_;
  Buffer panels_;
};

/// The weights of an `Untangle` of `length` real values, for k from 1 to `entries`.
class UntangleTable {
 public:
  UntangleTable(const Machine& machine, TableMemory& memory, Index length, Index entries, int sign,
                bool to_real);

  Untangle job(const std::byte* in, std::byte* out, Range range) const {
    return {in, out, half_, range, to_real_, cosines_.data(), sines_.data(), nullptr};
  }

 private:
  Index half_;
  bool to_real_;
  Buffer cosines_, sines_;
};

/// exp(sign·πij²/length) for j < length, as pairs: the chirp of Bluestein's algorithm.
void write_chirp(const Machine& machine, Index length, int sign, std::byte* pairs);

/// What Bluestein's algorithm convolves with, as `padded` pairs: the chirp's conjugate times
/// `scale` at each j with −inputs < j < outputs, modulo `padded`, and zeros between.
void write_chirp_filter(const Machine& machine, const std::byte* chirp, Index inputs, Index outputs,
                        Index padded, double scale, std::byte* pairs);

/// In rising order, with repeats.
std::vector<Index> prime_factors(Index value);

}  // namespace tilewright::fourier
