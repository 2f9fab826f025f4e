#include "fft/step.hpp"

#include <algorithm>
#include <cstring>

#include "fft/staged.hpp"

namespace tilewright::fourier {
namespace {

constexpr double kCyclesPerNanosecond = 4;

template <class T>
class Mirrored final : public Transform {
 public:
  Mirrored(Planner& planner, const Problem& problem)
      : inner_(planner.build(problem)), length_(problem.length) {}

  void run(Lines in, Lines out, Index count, Team team) const override {
    for (Index first = 0; first < count; first += grain()) {
      const Index lines = lesser(grain(), count - first);
      inner_->run(in.from(first), out.from(first), lines, team);
      for (Index line = first; line < first + lines; ++line) {
        const Strided<T> spectrum{out.from(line).data, out.step};
        for (Index k = 1, mirror = length_ - 1; k < mirror; ++k, --mirror) {
          spectrum[mirror] = spectrum[k];
          spectrum.im(mirror) = -spectrum.im(k);
        }
      }
    }
  }
  Index scratch_bytes(int workers) const override { return inner_->scratch_bytes(workers); }
  Index grain() const override { return inner_->grain(); }
  bool threaded() const override { return inner_->threaded(); }
  std::string describe() const override { return "mirrored, " + inner_->describe(); }

 private:
  TransformPointer inner_;
  Index length_;
};

Index byte_stride(const Layout& layout, int axis) {
  return (layout.shape[axis] > 1 ? layout.strides[axis] : 1) * size_of(layout.dtype);
}

Access access_of(Index step, Index pitch, Index element) {
  return step == element ? Access::along : pitch == element ? Access::across : Access::scattered;
}

template <int Bytes>
void copy_elements(const std::byte* from, std::byte* to, const AxisLoop::Axis& axis) {
  for (Index j = 0; j < axis.extent; ++j) std::memcpy(to + j * axis.out, from + j * axis.in, Bytes);
}

}  // namespace

AxisLoop::AxisLoop(const Layout& in, const Layout& out, int skipped) {
  std::vector<Axis> all;
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (axis == skipped || out.shape[axis] == 1) continue;
    all.push_back({out.shape[axis], byte_stride(in, axis), byte_stride(out, axis)});
  }
  std::sort(all.begin(), all.end(),
            [](const Axis& a, const Axis& b) { return std::abs(a.out) < std::abs(b.out); });
  for (const Axis& axis : all) {
    Axis* inner = axes_.empty() ? nullptr : &axes_.back();
    if (inner != nullptr && axis.in == inner->extent * inner->in &&
        axis.out == inner->extent * inner->out) {
      inner->extent *= axis.extent;
    } else {
      axes_.push_back(axis);
    }
  }
}

AxisLoop::Axis AxisLoop::take(std::size_t axis) {
  const Axis taken = axes_[axis];
  axes_.erase(axes_.begin() + axis);
  return taken;
}

Index AxisLoop::count() const {
  Index product = 1;
  for (const Axis& axis : axes_) product *= axis.extent;
  return product;
}

AxisLoop::Axis AxisLoop::offsets(Index index) const {
  Axis sum{1, 0, 0};
  for (const Axis& axis : axes_) {
    sum.in += index % axis.extent * axis.in;
    sum.out += index % axis.extent * axis.out;
    index /= axis.extent;
  }
  return sum;
}

Step::Step(Planner& planner, const Layout& in, const Layout& out, int axis, const Problem& problem)
    : axis_(axis),
      outer_(in, out, axis),
      along_{problem.length, byte_stride(in, axis), byte_stride(out, axis)} {
  const auto with_lines = [&](const AxisLoop::Axis& lines) {
    Problem batch = problem;
    batch.count = lines.extent;
    batch.in = access_of(along_.in, lines.in, size_of(in.dtype));
    batch.out = access_of(along_.out, lines.out, size_of(out.dtype));
    batch.far = out.size() * size_of(out.dtype) > cpu_info().l2_bytes / 2;
    return batch;
  };
  const Index lines = outer_.count();
  const auto& axes = outer_.axes();
  std::size_t best = 0;
  double cycles = planner.choose(with_lines(axes.empty() ? lines_ : axes[0])).cycles;
  for (std::size_t other = 1; other < axes.size(); ++other) {
    // The smallest stride is the kindest to the cache, which the model does not see.
    const double other_cycles = planner.choose(with_lines(axes[other])).cycles;
    if (other_cycles < 0.8 * cycles) best = other, cycles = other_cycles;
  }
  if (!axes.empty()) lines_ = outer_.take(best);
  problem_ = with_lines(lines_);
  nanoseconds_ = cycles * lines / kCyclesPerNanosecond;
}

bool Step::shares_lines(int workers) const {
  return !transform_->threaded() || outer_.count() * lines_.extent >= kTasksPerWorker * workers;
}

Index Step::scratch_bytes(int workers) const {
  return shares_lines(workers) ? shared_bytes(workers, transform_->scratch_bytes(1))
                               : transform_->scratch_bytes(workers);
}

void Step::run(const std::byte* in, std::byte* out, Team team) const {
  const auto run_lines = [&](Index outer, Range lines, Team helpers) {
    const AxisLoop::Axis offset = outer_.offsets(outer);
    const Lines source{const_cast<std::byte*>(in) + offset.in, along_.in, lines_.in};
    const Lines target{out + offset.out, along_.out, lines_.out};
    transform_->run(source.from(lines.begin), target.from(lines.begin), lines.size(), helpers);
  };
  const Index outers = outer_.count();
  if (team.workers == 1 || !shares_lines(team.workers)) {
    for (Index outer = 0; outer < outers; ++outer) run_lines(outer, {0, lines_.extent}, team);
    return;
  }
  const Index grain = transform_->grain(), grains = ceil_div(lines_.extent, grain);
  share(outers * grains, 1, team, transform_->scratch_bytes(1),
        [&](Range part, std::byte* scratch) {
          for (Index outer = part.begin / grains; outer * grains < part.end; ++outer) {
            const Index begin = greater(part.begin - outer * grains, 0),
                        end = part.end - outer * grains;
            run_lines(outer, {begin * grain, lesser(end * grain, lines_.extent)}, {scratch, 1});
          }
        });
}

std::string Step::describe() const {
  return concat("axis ", axis_, ", length ", problem_.length, ": ", transform_->describe(), "\n");
}

void copy_array(const View& from, const MutableView& to) {
  if (to.empty()) return;
  const Index element = size_of(to.dtype);
  AxisLoop rows(from, to, -1);
  const AxisLoop::Axis row = rows.axes().empty() ? AxisLoop::Axis{1, 0, 0} : rows.take(0);
  const auto copy_row = element == 4   ? copy_elements<4>
                        : element == 8 ? copy_elements<8>
                                       : copy_elements<16>;
  const Team team{nullptr, workers_for(0.05 * to.size() * element)};
  share(rows.count(), 1, team, 0, [&](Range part, std::byte* /*scratch*/) {
    for (Index index = part.begin; index < part.end; ++index) {
      const AxisLoop::Axis offset = rows.offsets(index);
      const std::byte* source = static_cast<const std::byte*>(from.data) + offset.in;
      std::byte* target = static_cast<std::byte*>(to.data) + offset.out;
      if (row.in == element && row.out == element) {
        std::memcpy(target, source, row.extent * element);
      } else {
        copy_row(source, target, row);
      }
    }
  });
}

TransformPointer make_mirrored(Planner& planner, const Problem& problem) {
  if (planner.machine.single) return std::make_unique<Mirrored<float>>(planner, problem);
  return std::make_unique<Mirrored<double>>(planner, problem);
}

}  // namespace tilewright::fourier
