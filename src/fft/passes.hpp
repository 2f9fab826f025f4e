// A mixed-radix transform of panels, by decimation in time.
#pragma once

#include <string>
#include <vector>

#include "fft/tables.hpp"

namespace tilewright::fourier {

/// Where a run of panels is read or written: element j of panel b is at `data + j·step + b·next`.
struct Port {
  std::byte* data;
  Index step, next;
  bool pairs;  ///< Whether elements are a vector of pairs and not a point.
};

/// The first pass reads in natural order and writes to a work area in digit-reversed order. The
/// middle passes work there in place, on one sub-transform at a time so that it stays in cache,
/// and the last combines those into the output.
class Passes {
 public:
  /// The length is the product of `radices`, none of which is over `kMaxRadix`.
  Passes(const Machine& machine, TableMemory& memory, const std::vector<int>& radices, int sign,
         double scale);

  Index length() const { return length_; }
  /// The size of one panel's work area.
  Index work_bytes() const { return work_bytes_; }
  std::string describe() const;

  /// `out` may be `in`. `work` holds `count` work areas. `later` is prefetched meanwhile.
  void run(const Port& in, const Port& out, Index count, std::byte* work,
           const Runs& later = {}) const;
  void run_in_place(std::byte* panel, std::byte* work) const {
    const Port port{panel, point_, 0, false};
    run(port, port, 1, work);
  }

  /// The two halves of `run`: all passes but the last, and that.
  void start(const Port& in, Index count, std::byte* work, const Runs& later) const;
  void finish(std::byte* work, const Port& out, Index count, const Runs& later) const;
  /// Finishes one panel within its work area, and returns where its points are.
  Runs finish_in_place(std::byte* work, const Runs& later) const;

 private:
  struct Stage {
    Index radix, span;  ///< It combines `radix` transforms of length `span`.
    const RadixKernels* kernels;
    Buffer table, roots;
  };

  void fill_order(Stage& first, TableMemory& memory) const;
  void middle_passes(std::byte* work, const Runs& later, Index runs_each, Index& fetched) const;
  Pass last_pass(std::byte* work, const Port& out, Index count, const Runs& later) const;
  Pass pass_of(const Stage& stage, const std::byte* in, Index in_leg, std::byte* out,
               Index out_leg) const;

  Index length_ = 1, middle_butterflies_ = 0, point_, pair_, sub_transform_bytes_, work_bytes_;
  bool inverse_;
  double scale_;
  std::vector<Stage> stages_;
};

}  // namespace tilewright::fourier
