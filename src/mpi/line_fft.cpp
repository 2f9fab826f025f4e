// The four-step algorithm with each stage in a pipeline. In the terms of fft/four_step.hpp:
//
//   order               first stage reads   and writes       second stage, in place
//   natural             columns of Q × P    rows of P × Q    columns of P × Q
//   transposed output   columns of Q × P    the same         rows of Q × P
//   transposed input    rows of P × Q       the same         columns of P × Q
#include <cmath>
#include <cstring>

#include "fft/four_step.hpp"
#include "mpi/fft_method.hpp"

namespace tilewright::mpi {
namespace {

using fourier::Lines;

/// A line this short is no burden to any rank.
constexpr Index kHarmlessLength = 4096;

/// `in` has `rows` rows of `columns` elements, `pitch` bytes apart. `out` is dense.
template <class Element>
void transpose_panel(const std::byte* in, Index pitch, std::byte* out, Index rows, Index columns) {
  constexpr Index kSize = sizeof(Element);
  for (Index column = 0; column < columns; ++column, in += kSize) {
#pragma GCC unroll 8
    for (Index row = 0; row < rows; ++row, out += kSize) std::memcpy(out, in + row * pitch, kSize);
  }
}

class LineFft final : public FftMethod {
 public:
  LineFft(Network& network, const FftProblem& problem, Index p)
      : rank_(network.rank()),
        order_(problem.order),
        pair_(size_of(problem.dtype)),
        p_(p),
        q_(problem.shape[0] / p),
        workers_(workers_for(static_cast<double>(problem.piece_bytes))),
        planner_(problem.dtype == DType::c64, active_isa()),
        stages_(planner_,
                {.length = p_ * q_, .sign = problem.inverse ? 1 : -1, .scale = scale_of(problem)},
                p_),
        first_rounds_(Rounds::for_vectors(p_, network.ranks(), problem.piece_bytes / (q_ * pair_))),
        second_rounds_(
            Rounds::for_vectors(q_, network.ranks(), problem.piece_bytes / (p_ * pair_))),
        first_(plan_first(network, problem)),
        second_(plan_second(network, problem)) {
    Index team_bytes = stages_.stage_scratch_bytes(workers_);
    if (order_ == Order::transposed_output) {
      on_rows_ = planner_.build({.length = p_,
                                 .sign = problem.inverse ? 1 : -1,
                                 .scale = scale_of(problem),
                                 .count = second_rounds_.most_lines(),
                                 .in_place = true,
                                 .footprint = 2 * p_ * q_ * pair_});
      team_bytes = greater(team_bytes, fourier::shared_bytes(workers_, on_rows_->scratch_bytes(1)));
    }
    ScratchLayout layout("mpi.fft");
    layout.add(greater(first_.scratch_bytes(), second_.scratch_bytes()), 1);
    team_offset_ = layout.add(team_bytes, 1);
    rows_offset_ =
        layout.add(order_ == Order::natural ? 0 : first_rounds_.most_lines(), spare_pitch());
    scratch_bytes_ = layout.bytes();
  }

  Index scratch_bytes() const override { return scratch_bytes_; }
  bool works_in_place() const override { return order_ != Order::natural; }
  Index split() const override { return order_ == Order::transposed_input ? q_ : p_; }

  void run(const void* input, void* output, std::byte* scratch) const override {
    const fourier::Team team{scratch + team_offset_, workers_};
    first_.run({input}, {output}, scratch, [&](Index round, const auto& in, const auto& out) {
      first_stage(first_rounds_(rank_, round), in[0], out[0], scratch + rows_offset_, team);
    });
    second_.run({output}, {output}, scratch, [&](Index round, const auto& in, const auto& out) {
      second_stage(second_rounds_(rank_, round).size(), in[0], out[0], team);
    });
  }

  std::string describe() const override {
    return concat("four-step, ", p_, " x ", q_, ", ", order_ == Order::natural ? 3 : 2,
                  " exchanges in ", first_rounds_.count() + second_rounds_.count(), " rounds");
  }

 private:
  Lines rows_of(const void* panel, Index width) const {
    return {static_cast<std::byte*>(const_cast<void*>(panel)), pair_, width * pair_};
  }
  Lines columns_of(const void* panel, Index width) const {
    return {rows_of(panel, width).data, width * pair_, pair_};
  }

  /// The extra line spreads a column over the cache's sets.
  Index spare_pitch() const { return q_ * pair_ + kCacheLineBytes; }

  void first_stage(Range columns, const void* in, void* out, std::byte* spare,
                   fourier::Team team) const {
    const Index count = columns.size();
    const Lines source =
        order_ == Order::transposed_input ? rows_of(in, q_) : columns_of(in, count);
    if (order_ == Order::transposed_output) {
      stages_.first_stage(source, {spare, pair_, spare_pitch()}, columns, team);
      const auto transpose =
          pair_ == 8 ? transpose_panel<std::uint64_t> : transpose_panel<__uint128_t>;
      transpose(spare, spare_pitch(), static_cast<std::byte*>(out), count, q_);
    } else if (in == out) {
      stages_.first_stage(source, rows_of(spare, q_), columns, team);
      std::memcpy(out, spare, count * q_ * pair_);
    } else {
      stages_.first_stage(source, rows_of(out, q_), columns, team);
    }
  }

  void second_stage(Index count, const void* in, void* out, fourier::Team team) const {
    if (on_rows_ == nullptr) {
      return stages_.second_stage(columns_of(in, count), columns_of(out, count), count, team);
    }
    fourier::share(count, on_rows_->grain(), team, on_rows_->scratch_bytes(1),
                   [&](Range part, std::byte* scratch) {
                     on_rows_->run(rows_of(in, p_).from(part.begin),
                                   rows_of(out, p_).from(part.begin), part.size(), {scratch, 1});
                   });
  }

  Pipeline plan_first(Network& network, const FftProblem& problem) const {
    const std::vector<Index> starts = block_starts(p_ * q_, network.ranks());
    const Stream columns = by_columns(starts, p_, pair_, first_rounds_);
    const Stream rows = by_rows(starts, q_, pair_, first_rounds_);
    return {network,
            first_rounds_.count(),
            problem.piece_bytes,
            {order_ == Order::transposed_input ? rows : columns},
            {order_ == Order::transposed_output ? columns : rows}};
  }

  Pipeline plan_second(Network& network, const FftProblem& problem) const {
    const std::vector<Index> starts = block_starts(p_ * q_, network.ranks());
    const Stream stream = order_ == Order::transposed_output
                              ? by_rows(starts, p_, pair_, second_rounds_)
                              : by_columns(starts, q_, pair_, second_rounds_);
    return {network, second_rounds_.count(), problem.piece_bytes, {stream}, {stream}};
  }

  int rank_;
  Order order_;
  Index pair_, p_, q_;
  int workers_;
  fourier::Planner planner_;
  fourier::FourStep stages_;
  /// The second stage for contiguous rows, which other algorithms suit than columns.
  fourier::TransformPointer on_rows_;
  Rounds first_rounds_, second_rounds_;
  Pipeline first_, second_;
  Index team_offset_, rows_offset_, scratch_bytes_;
};

}  // namespace

Index even_split(Index length, int ranks) {
  auto p = static_cast<Index>(std::sqrt(static_cast<double>(length)));
  while (length % p != 0) --p;
  const Index q = length / p;
  return q <= kHarmlessLength || p >= 16 * ranks || q <= 16 * p ? p : 0;
}

std::unique_ptr<FftMethod> make_line_fft(Network& network, const FftProblem& problem, Index p) {
  // The transposed order of one split is the first stage's input for the opposite one.
  const bool opposite = problem.order == Order::transposed_input;
  return std::make_unique<LineFft>(network, problem, opposite ? problem.shape[0] / p : p);
}

}  // namespace tilewright::mpi
