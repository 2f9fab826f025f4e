// Transforms of two or three axes, cut along the first. Two count as three with a last axis of 1.
#include <map>
#include <optional>

#include "mpi/fft_method.hpp"

namespace tilewright::mpi {
namespace {

/// The local transforms of one method, which all use the same workspace.
class LocalPlans {
 public:
  explicit LocalPlans(const FftProblem& problem) : problem_(problem) {}

  tilewright::FftPlan make(const Dims& shape, const Dims& axes, const Dims& output_strides = {}) {
    const Layout input(problem_.dtype, shape);
    const bool same = output_strides.empty();
    // The norms of the parts multiply to that of the whole.
    tilewright::FftPlan plan(
        input, same ? input : Layout(input.dtype, shape, output_strides),
        {.inverse = problem_.inverse, .norm = problem_.norm, .axes = axes, .in_place = same});
    bytes_ = greater(bytes_, round_up(plan.workspace_bytes(), kCacheLineBytes));
    return plan;
  }

  Index workspace_bytes() const { return bytes_; }

 private:
  FftProblem problem_;
  Index bytes_ = 0;
};

class SlabFft final : public FftMethod {
 public:
  SlabFft(Network& network, const FftProblem& problem, Index n0, Index n1, Index n2)
      : rank_(network.rank()),
        natural_(problem.order == Order::natural),
        plans_(problem),
        rounds_(
            plan_rounds(network.ranks(), problem.piece_bytes / size_of(problem.dtype), n0, n1, n2)),
        pipeline_(plan_pipeline(network, problem, n0, n1, n2)) {
    const Dims plane_axes = n2 > 1 ? Dims{1, 2} : Dims{1};
    const Index slabs = block_of(natural_ ? n0 : n1, network.ranks(), rank_).count;
    if (slabs > 0) {
      on_block_ =
          natural_ ? plans_.make({slabs, n1, n2}, plane_axes) : plans_.make({slabs, n0, n2}, {1});
    }
    for (Index round = 0; round < rounds_.count(); ++round) {
      const Index lines = rounds_(rank_, round).size();
      if (lines == 0 || on_panel_.contains(lines)) continue;
      on_panel_.emplace(lines, natural_
                                   ? plans_.make({n0, lines}, {0})
                                   : plans_.make({lines, n1, n2}, plane_axes, {n2, lines * n2, 1}));
    }
  }

  Index scratch_bytes() const override {
    return plans_.workspace_bytes() + pipeline_.scratch_bytes();
  }
  bool works_in_place() const override { return natural_; }

  void run(const void* input, void* output, std::byte* scratch) const override {
    const Workspace workspace(scratch, plans_.workspace_bytes());
    if (natural_ && on_block_) on_block_->run(input, output, workspace);
    pipeline_.run({natural_ ? output : input}, {output}, scratch + workspace.size(),
                  [&](Index round, const Pipeline::Sources& in, const Pipeline::Targets& out) {
                    on_panel_.at(rounds_(rank_, round).size()).run(in[0], out[0], workspace);
                  });
    if (!natural_ && on_block_) on_block_->run(output, output, workspace);
  }

  std::string describe() const override {
    return concat("slabs, ", natural_ ? "2 exchanges" : "1 exchange", " in ", rounds_.count(),
                  " rounds");
  }

 private:
  Rounds plan_rounds(int ranks, Index piece_size, Index n0, Index n1, Index n2) const {
    if (natural_) return Rounds::for_vectors(n1 * n2, ranks, piece_size / n0);
    if (n2 == 1) return Rounds::for_vectors(n0, ranks, piece_size / n1);
    return {n0, ranks, piece_size / (n1 * n2)};
  }

  /// In natural order, panels of the first axis go out and come back. In transposed order, planes
  /// leave as they are transformed, and the first axis is done where they arrive.
  Pipeline plan_pipeline(Network& network, const FftProblem& problem, Index n0, Index n1,
                         Index n2) const {
    const Index element = size_of(problem.dtype);
    const std::vector<Index> starts = block_starts(n0, network.ranks(), n1 * n2);
    const Stream source = natural_ ? by_columns(starts, n1 * n2, element, rounds_)
                                   : by_rows(starts, n1 * n2, element, rounds_);
    const Stream target = natural_ ? source
                                   : by_columns(block_starts(n1, network.ranks(), n0 * n2), n0 * n2,
                                                element, rounds_, n2);
    return {network, rounds_.count(), problem.piece_bytes, {source}, {target}};
  }

  int rank_;
  bool natural_;
  LocalPlans plans_;
  Rounds rounds_;
  Pipeline pipeline_;
  std::optional<tilewright::FftPlan> on_block_;
  std::map<Index, tilewright::FftPlan> on_panel_;  ///< By the panel's lines: the last has fewer.
};

}  // namespace

std::unique_ptr<FftMethod> make_slab_fft(Network& network, const FftProblem& problem) {
  const Dims& shape = problem.shape;
  const int first = problem.order == Order::transposed_input ? 1 : 0;
  return std::make_unique<SlabFft>(network, problem, shape[first], shape[1 - first],
                                   shape.size() == 3 ? shape[2] : 1);
}

}  // namespace tilewright::mpi
