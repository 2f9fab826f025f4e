// A plan: a step for each axis, in an order that keeps data in cache.
#include <algorithm>
#include <cstring>

#include "base/validate.hpp"
#include "fft/four_step.hpp"
#include "fft/request.hpp"
#include "fft/staged.hpp"
#include "fft/step.hpp"

namespace tilewright {

using namespace fourier;

namespace {

// Empirical: thinner slabs cost more in calls than they save in cache misses.
constexpr Index kMinSlabBytes = Index{16} << 10;

// Empirical: a shorter task costs more to take over from another core than to wait for.
constexpr double kLeastTaskNanoseconds = 25000;

/// The arrays that steps read and write. `kCopy` is the input after padding, or the complex values
/// on their way to a real output.
enum Place { kInput, kCopy, kOutput, kPlaces };

struct Move {
  Step step;
  Place from, to;
};

/// Steps that run on one slab of the arrays after the other.
struct Phase {
  Index slabs = 1;
  Index slab_bytes[kPlaces] = {};
  std::vector<Move> moves;

  bool shares_slabs(int workers) const { return slabs >= kTasksPerWorker / 2 * workers; }

  Index slab_scratch_bytes(int workers) const {
    Index bytes = 0;
    for (const Move& move : moves) bytes = greater(bytes, move.step.scratch_bytes(workers));
    return bytes;
  }
  Index scratch_bytes(int workers) const {
    return shares_slabs(workers) ? shared_bytes(workers, slab_scratch_bytes(1))
                                 : slab_scratch_bytes(workers);
  }

  void run(std::byte* const (&places)[kPlaces], Team team) const {
    const auto run_slabs = [&](Range part, Team helpers) {
      for (Index slab = part.begin; slab < part.end; ++slab) {
        for (const Move& move : moves) {
          move.step.run(places[move.from] + slab * slab_bytes[move.from],
                        places[move.to] + slab * slab_bytes[move.to], helpers);
        }
      }
    };
    if (!shares_slabs(team.workers)) return run_slabs({0, slabs}, team);
    share(slabs, 1, team, slab_scratch_bytes(1), [&](Range part, std::byte* scratch) {
      run_slabs(part, {scratch, 1});
    });
  }
};

/// Positions in the request's axes. The real axis comes first or last, as it must, and the others
/// start from the far end with the smallest stride.
std::vector<int> axis_order(const Request& request, const Layout& output) {
  std::vector<int> order(request.axes.size());
  for (int index = 0; index < request.axes.size(); ++index) order[index] = order.size() - 1 - index;
  const bool to_real = request.kind == FftKind::complex_to_real;
  const bool has_real_axis = to_real || request.kind == FftKind::real_to_complex;
  std::stable_sort(order.begin() + has_real_axis, order.end(), [&](int a, int b) {
    return std::abs(output.strides[request.axes[a]]) < std::abs(output.strides[request.axes[b]]);
  });
  if (to_real) std::reverse(order.begin(), order.end());
  return order;
}

Index bytes_of(const Layout& layout) { return layout.size() * size_of(layout.dtype); }

int outermost_axis(const Layout& layout) {
  int outermost = 0;
  const auto reach = [&](int axis) {
    return layout.shape[axis] > 1 ? std::abs(layout.strides[axis]) : 0;
  };
  for (int axis = 1; axis < layout.rank(); ++axis) {
    if (reach(axis) > reach(outermost)) outermost = axis;
  }
  return outermost;
}

TransformPointer transform_for(Planner& planner, const Request& request, const Problem& problem) {
  if (request.kind == FftKind::dct || request.kind == FftKind::dst) {
    // Types 2 and 3 are each other's inverse, and the others their own.
    const bool swapped = request.inverse && (request.type == 2 || request.type == 3);
    return make_trigonometric(
        planner, problem,
        {request.kind == FftKind::dst, swapped ? 5 - request.type : request.type,
         request.orthogonalize.value_or(false)});
  }
  if (request.split != 0) return std::make_unique<FourStep>(planner, problem, request.split);
  return planner.build(problem);
}

/// A planner for the active instruction set and for each narrower one, since a few short lines
/// cannot fill wide vectors.
class Planners {
 public:
  explicit Planners(bool single) {
    const Isa widest = active_isa();
    planners_.emplace_back(single, widest);
    if (widest > Isa::avx2) planners_.emplace_back(single, Isa::avx2);
    if (widest > Isa::portable) planners_.emplace_back(single, Isa::portable);
  }

  Step plan(const Request& request, const Layout& in, const Layout& out, int axis,
            const Problem& problem) {
    Planner* chosen = planners_.data();
    Step best(*chosen, in, out, axis, problem, request.split == 0);
    const Index lanes = chosen->machine.lanes;
    const Problem batch = best.problem();
    const bool may_idle = request.split == 0 && batch.count < 2 * lanes &&
                          (batch.length < 16 * lanes * lanes || !batch.contiguous());
    for (std::size_t index = 1; may_idle && index < planners_.size(); ++index) {
      Step other(planners_[index], in, out, axis, problem, true);
      // Empirical: narrower vectors come with fewer registers, which the model does not see.
      if (other.nanoseconds() > 0.8 * best.nanoseconds()) continue;
      best = std::move(other);
      chosen = &planners_[index];
    }
    best.set_transform(transform_for(*chosen, request, best.problem()));
    return best;
  }

  Index table_bytes() const {
    Index bytes = 0;
    for (const Planner& planner : planners_) bytes += planner.memory.bytes();
    return bytes;
  }

 private:
  std::vector<Planner> planners_;
};

}  // namespace

class FftPlan::Impl {
 public:
  Impl(const Layout& input, const Layout& output, const FftOptions& options)
      : input_(input), output_(output), in_place_(options.in_place) {
    const Request request(input, options);
    check_output_layout(kOperation, "the output", output, request.output_shape);
    if (output.dtype != request.output_dtype) {
      fail_type(kOperation, "the output is ", output.dtype, " but must be ", request.output_dtype);
    }
    if (output.empty()) return;
    plan_copy(request);
    plan_steps(request);
  }

  void run(const void* input, void* output, Workspace workspace) const {
    check_address(kOperation, "the output", output_, output);
    if (in_place_ && input == output) {
      check_address(kOperation, "the input", input_, input);
    } else {
      check_input(kOperation, "the input", input_, input, output_, output);
    }
    if (phases_.empty()) return;
    int workers = deserved_workers();
    while (workers > 1 && !workspace.empty() && workspace_bytes(workers) > std::ssize(workspace)) {
      --workers;
    }
    const Scratch scratch(kOperation, scratch_bytes(workers), workspace);
    if (copies_input_) {
      if (read_.shape != copy_.shape) std::memset(scratch.data(), 0, copy_bytes_);
      copy_array({input, read_}, {scratch.data(), Layout(copy_.dtype, read_.shape, copy_.strides)});
    }
    std::byte* const places[kPlaces] = {static_cast<std::byte*>(const_cast<void*>(input)),
                                        scratch.data(), static_cast<std::byte*>(output)};
    const double tasks = nanoseconds_ / (workers * kLeastTaskNanoseconds);
    const Team team{scratch.data() + copy_bytes_, workers,
                    static_cast<Index>(std::clamp<double>(tasks, 1, kTasksPerWorker))};
    for (const Phase& phase : phases_) phase.run(places, team);
    if (!mirrored_axes_.empty()) mirror_spectrum({output, output_}, mirrored_axes_, real_axis_);
  }

  Index workspace_bytes() const { return workspace_bytes(deserved_workers()); }
  Index table_bytes() const { return table_bytes_; }

  std::string describe() const {
    std::string text;
    for (const Phase& phase : phases_) {
      for (const Move& move : phase.moves) text += move.step.describe();
    }
    return text;
  }

 private:
  /// Threads that share a batch of whole lines exchange no data, so half the usual work pays.
  int deserved_workers() const {
    return workers_for(phases_.size() == 1 ? 2 * nanoseconds_ : nanoseconds_);
  }

  Index workspace_bytes(int workers) const {
    return Scratch::workspace_bytes(scratch_bytes(workers));
  }

  Index scratch_bytes(int workers) const {
    Index bytes = 0;
    for (const Phase& phase : phases_) bytes = greater(bytes, phase.scratch_bytes(workers));
    return copy_bytes_ + bytes;
  }

  void plan_copy(const Request& request) {
    read_ = input_;
    for (int axis = 0; axis < read_.rank(); ++axis) {
      read_.shape[axis] = lesser(read_.shape[axis], request.input_shape[axis]);
    }
    // In place, only a line that is read and written at the same addresses is safe.
    copies_input_ = read_.shape != request.input_shape || (in_place_ && input_ != output_);
    copy_ = Layout(input_.dtype, request.input_shape);
    if (copies_input_ || (request.kind == FftKind::complex_to_real && request.axes.size() > 1)) {
      copy_bytes_ = round_up(bytes_of(copy_), kCacheLineBytes);
    }
  }

  void plan_steps(const Request& request) {
    Planners planners(is_single(input_.dtype));
    const std::vector<int> order = axis_order(request, output_);
    Layout computed = output_;
    if (request.kind == FftKind::complex && !is_complex(input_.dtype)) {
      mirrored_axes_ = request.axes;
      real_axis_ = static_cast<int>(request.axes[order[0]]);
      computed.shape[real_axis_] = computed.shape[real_axis_] / 2 + 1;
    }
    const Layout* const layouts[kPlaces] = {&read_, &copy_, &computed};
    const int slab_axis = outermost_axis(output_);
    const bool thick = bytes_of(output_) / output_.shape[slab_axis] >= kMinSlabBytes;
    const auto within_slab = [&](std::size_t position) {
      return thick && position < order.size() && request.axes[order[position]] != slab_axis;
    };

    const Index footprint = bytes_of(output_) + (in_place_ ? 0 : bytes_of(read_));

    Place from = copies_input_ ? kCopy : kInput;
    for (std::size_t position = 0; position < order.size(); ++position) {
      const bool last = position + 1 == order.size();
      const Place to = request.kind == FftKind::complex_to_real && !last ? kCopy : kOutput;
      const bool continues = within_slab(position) && within_slab(position - 1);
      const bool sliced = continues || (within_slab(position) && within_slab(position + 1));
      if (!continues) phases_.emplace_back();
      Phase& phase = phases_.back();
      Layout source = *layouts[from], target = *layouts[to];
      if (sliced) {
        phase.slabs = output_.shape[slab_axis];
        phase.slab_bytes[from] = source.strides[slab_axis] * size_of(source.dtype);
        phase.slab_bytes[to] = target.strides[slab_axis] * size_of(target.dtype);
        source.shape[slab_axis] = target.shape[slab_axis] = 1;
      }
      const Problem problem{.form = !is_complex(source.dtype)  ? Form::from_real
                                    : is_complex(target.dtype) ? Form::complex
                                                               : Form::to_real,
                            .length = request.lengths[order[position]],
                            .sign = request.inverse ? 1 : -1,
                            .scale = position == 0 ? request.scale : 1,
                            .in_place = from == to || (in_place_ && from == kInput),
                            .footprint = continues ? bytes_of(target) : footprint};
      Step step = planners.plan(request, source, target, request.axes[order[position]], problem);
      nanoseconds_ += step.nanoseconds() * phase.slabs;
      phase.moves.push_back({std::move(step), from, to});
      from = to;
    }
    table_bytes_ = planners.table_bytes();
  }

  Layout input_, output_;
  Layout read_;  ///< The part of the input that is not cut off.
  Layout copy_;
  bool in_place_, copies_input_ = false;
  Index copy_bytes_ = 0, table_bytes_ = 0;
  Dims mirrored_axes_;  ///< Of a real input's whole spectrum, of which half is computed.
  int real_axis_ = 0;
  double nanoseconds_ = 0;
  std::vector<Phase> phases_;
};

FftPlan::FftPlan(const Layout& input, const Layout& output, const FftOptions& options)
    : impl_(std::make_shared<const Impl>(input, output, options)) {}

void FftPlan::run(const void* input, void* output, Workspace workspace) const {
  impl_->run(input, output, workspace);
}

Index FftPlan::workspace_bytes() const { return impl_->workspace_bytes(); }
Index FftPlan::table_bytes() const noexcept { return impl_->table_bytes(); }
std::string FftPlan::describe() const { return impl_->describe(); }

}  // namespace tilewright
