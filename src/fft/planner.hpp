// Chooses algorithms from a model of their cost, without measuring, and builds them.
#pragma once

#include <unordered_map>

#include "fft/passes.hpp"
#include "fft/transform.hpp"

namespace tilewright::fourier {

/// Empirical: a shorter line is done before another thread has fetched it.
inline constexpr Index kMinThreadedBytes = Index{256} << 10;

/// How a panel is transformed, and the cycles that it takes.
struct PanelChoice {
  enum Method { passes, rader, bluestein } method;
  Index inner_length;
  double cycles;
};

/// How a line is transformed, and the cycles that it takes.
struct Choice {
  enum Method {
    lanes,
    braid,
    square_line,
    short_line,
    four_step,
    chirp,
    half_length,
    odd_real,
    staged
  } method;
  double cycles;
  Index p = 0, q = 0;
};

class Planner {
 public:
  Planner(bool single, Isa isa) : machine(single, isa) {}

  Choice choose(const Problem& problem);
  PanelChoice choose_for_panel(Index length, Index inputs, Index outputs);

  TransformPointer build(const Problem& problem);
  /// For results that are then multiplied by twiddles, which only a `LaneBatch` does cheaply.
  TransformPointer build_twiddled(const Problem& problem);
  /// For a length with no prime factor over `kMaxRadix`. If `out_step` is not 0, the last pass
  /// will write to rows that many bytes apart.
  Passes passes(Index length, int sign, double scale = 1, Index out_step = 0);
  /// The kernel that does the whole first stage of a line with columns of `q` points, or null.
  HeadKernel head(const Problem& problem, Index q) const;
  /// The two stages of a complex problem whose length is split as P·(length/P).
  Problem first_stage(const Problem& whole, Index p) const;
  Problem second_stage(const Problem& whole, Index p) const;

  const Machine machine;
  TableMemory memory;

 private:
  struct Factoring {
    double cycles;  ///< For each point. Infinite if a prime factor is too large.
    int radix;
  };
  Factoring factoring(Index length);
  std::vector<int> radices(Index length);
  /// A radix for the last pass whose legs do not outnumber the ways of L1, or 1 if any will do.
  int last_radix(Index length, Index out_step);
  double pass_cycles(int radix) const;
  double passes_cycles(Index length, Index out_step = 0);
  double copy_cycles(const Problem& problem) const;
  double lanes_cycles(const Problem& problem);
  double braid_cycles(const Problem& problem);
  void consider_splits(const Problem& problem, Choice& best);
  void consider_real_splits(const Problem& problem, Choice& best);
  void consider_chirp(const Problem& problem, Choice& best);

  std::unordered_map<Index, Factoring> factorings_;
};

// The algorithms, each in the file of its name.
TransformPointer make_braid(Planner& planner, const Problem& problem);
TransformPointer make_square_line(Planner& planner, const Problem& problem);
TransformPointer make_short_line(Planner& planner, const Problem& problem, Index p);
TransformPointer make_chirp(Planner& planner, const Problem& problem, Index p, Index q);
TransformPointer make_odd_real(Planner& planner, const Problem& problem, Index p);
TransformPointer make_half_length(Planner& planner, const Problem& problem);

/// The contiguous complex problem inside a real one of even length.
Problem half_length_problem(const Problem& real);

/// The smallest length from `length` up with no prime factor over 7.
Index next_smooth(Index length);

}  // namespace tilewright::fourier
