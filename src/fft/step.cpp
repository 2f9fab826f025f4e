#include "fft/step.hpp"

#include <algorithm>
#include <cstring>

namespace tilewright::fourier {
namespace {

constexpr double kCyclesPerNanosecond = 4;

Index byte_stride(const Layout& layout, int axis) {
  return (layout.shape[axis] > 1 ? layout.strides[axis] : 1) * size_of(layout.dtype);
}

Access access_of(Index step, Index pitch, Index element) {
  return step == element ? Access::along : pitch == element ? Access::across : Access::scattered;
}

template <int Bytes>
void copy_row(const std::byte* from, std::byte* to, AxisLoop::Axis row) {
  if (row.in == Bytes && row.out == Bytes) {
    std::memcpy(to, from, row.extent * Bytes);
  } else {
    for (Index j = 0; j < row.extent; ++j) std::memcpy(to + j * row.out, from + j * row.in, Bytes);
  }
}

template <class T>
void conjugate_row(const std::byte* from, std::byte* to, AxisLoop::Axis row) {
  for (Index j = 0; j < row.extent; ++j) {
    const T* source = reinterpret_cast<const T*>(from + j * row.in);
    const T conjugate[2] = {source[0], -source[1]};
    std::memcpy(to + j * row.out, conjugate, sizeof conjugate);
  }
}

void copy_rows(const View& from, const MutableView& to,
               void (*copy)(const std::byte*, std::byte*, AxisLoop::Axis)) {
  if (to.empty()) return;
  AxisLoop rows(from, to, -1);
  const AxisLoop::Axis row = rows.axes().empty() ? AxisLoop::Axis{1, 0, 0} : rows.take(0);
  const Team team{nullptr, workers_for(0.05 * to.size() * size_of(to.dtype))};
  share(rows.count(), 1, team, 0, [&](Range part, std::byte* /*scratch*/) {
    for (Index index = part.begin; index < part.end; ++index) {
      const AxisLoop::Axis offset = rows.offsets(index);
      copy(static_cast<const std::byte*>(from.data) + offset.in,
           static_cast<std::byte*>(to.data) + offset.out, row);
    }
  });
}

}  // namespace

AxisLoop::AxisLoop(const Layout& in, const Layout& out, int skipped) {
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (axis == skipped || out.shape[axis] == 1) continue;
    const Axis added{out.shape[axis], byte_stride(in, axis), byte_stride(out, axis)};
    std::size_t place = size_++;
    for (; place > 0 && std::abs(axes_[place - 1].out) > std::abs(added.out); --place) {
      axes_[place] = axes_[place - 1];
    }
    axes_[place] = added;
  }
  for (std::size_t outer = size_; outer-- > 1;) {
    Axis& inner = axes_[outer - 1];
    if (axes_[outer].in == inner.extent * inner.in &&
        axes_[outer].out == inner.extent * inner.out) {
      inner.extent *= take(outer).extent;
    }
  }
}

AxisLoop::Axis AxisLoop::take(std::size_t axis) {
  const Axis taken = axes_[axis];
  std::copy(axes_ + axis + 1, axes_ + size_--, axes_ + axis);
  return taken;
}

Index AxisLoop::count() const {
  Index product = 1;
  for (const Axis& axis : axes()) product *= axis.extent;
  return product;
}

AxisLoop::Axis AxisLoop::offsets(Index index) const {
  Axis sum{1, 0, 0};
  for (const Axis& axis : axes()) {
    sum.in += index % axis.extent * axis.in;
    sum.out += index % axis.extent * axis.out;
    index /= axis.extent;
  }
  return sum;
}

Step::Step(Planner& planner, const Layout& in, const Layout& out, int axis, const Problem& problem,
           bool may_braid)
    : axis_(axis),
      outer_(in, out, axis),
      along_{problem.length, byte_stride(in, axis), byte_stride(out, axis)} {
  const auto with_lines = [&](const AxisLoop::Axis& lines) {
    Problem batch = problem;
    batch.count = lines.extent;
    batch.in = access_of(along_.in, lines.in, size_of(in.dtype));
    batch.out = access_of(along_.out, lines.out, size_of(out.dtype));
    batch.out_step = along_.out;
    return batch;
  };
  const Index lines = outer_.count(), pair = planner.machine.pair;
  const auto axes = outer_.axes();
  std::size_t best = 0;
  problem_ = with_lines(axes.empty() ? lines_ : axes[0]);
  double cycles = planner.choose(problem_).cycles;
  const auto consider = [&](std::size_t axis_of_lines, const Problem& other) {
    // The smallest stride is the kindest to the cache, which the model does not see.
    const double other_cycles = planner.choose(other).cycles / other.braid;
    if (other_cycles < 0.8 * cycles) best = axis_of_lines, problem_ = other, cycles = other_cycles;
  };
  for (std::size_t other = 1; other < axes.size(); ++other)
    consider(other, with_lines(axes[other]));
  if (may_braid && problem.form == Form::complex && axes.size() > 1 && axes[0].in == pair &&
      axes[0].out == pair && along_.in == axes[0].extent * pair && along_.out == along_.in) {
    Problem braided = with_lines(axes[1]);
    braided.braid = axes[0].extent;
    consider(1, braided);
  }
  if (!axes.empty()) lines_ = outer_.take(best);
  if (problem_.braid > 1) outer_.take(0);
  lanes_ = planner.machine.lanes;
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
  // Captures by value leave the other cores few cache lines to fetch before they start.
  const auto run_lines = [this, in, out](Index outer, Range lines, Team helpers) {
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
        [=, this](Range part, std::byte* scratch) {
          for (Index outer = part.begin / grains; outer * grains < part.end; ++outer) {
            const Index begin = greater(part.begin - outer * grains, 0),
                        end = part.end - outer * grains;
            run_lines(outer, {begin * grain, lesser(end * grain, lines_.extent)}, {scratch, 1});
          }
        });
}

std::string Step::describe() const {
  return concat("axis ", axis_, ", length ", problem_.length, ", ", lanes_,
                " lanes: ", transform_->describe(), "\n");
}

void copy_array(const View& from, const MutableView& to) {
  const Index element = size_of(to.dtype);
  copy_rows(from, to, element == 4 ? copy_row<4> : element == 8 ? copy_row<8> : copy_row<16>);
}

void mirror_spectrum(const MutableView& spectrum, const Dims& axes, int real_axis) {
  // Frequency 0 is its own mirror image and the others reverse, so each axis makes two blocks.
  for (unsigned block = 0; block < 1U << axes.size(); ++block) {
    View from = spectrum;
    MutableView to = spectrum;
    Index from_offset = 0, to_offset = 0;
    for (int index = 0; index < axes.size(); ++index) {
      const auto axis = static_cast<int>(axes[index]);
      const Index length = spectrum.shape[axis], stride = spectrum.strides[axis];
      if ((block >> index & 1) == 0) {
        to.shape[axis] = axis == real_axis ? 0 : 1;
        continue;
      }
      const Index first = axis == real_axis ? length / 2 + 1 : 1;
      to.shape[axis] = length - first;
      to_offset += first * stride;
      from_offset += (length - first) * stride;
      from.strides[axis] = -stride;
    }
    if (to.empty()) continue;
    from.shape = to.shape;
    from.data = static_cast<std::byte*>(spectrum.data) + from_offset * size_of(spectrum.dtype);
    to.data = static_cast<std::byte*>(spectrum.data) + to_offset * size_of(spectrum.dtype);
    copy_rows(from, to, to.dtype == DType::c64 ? conjugate_row<float> : conjugate_row<double>);
  }
}

}  // namespace tilewright::fourier
