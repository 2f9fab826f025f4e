#include "fft/staged.hpp"

#include <utility>

namespace tilewright::fourier {
namespace {

template <class T>
struct Strided {
  std::byte* data;
  Index step;

  T& operator[](Index j) const { return *reinterpret_cast<T*>(data + j * step); }
  T& im(Index j) const { return reinterpret_cast<T*>(data + j * step)[1]; }
};

/// Makes strided lines contiguous, or contiguous real ones complex.
template <class T>
class Copied final : public Staged {
 public:
  Copied(Planner& planner, const Problem& problem)
      : Staged(planner, staged_problem(problem), "copied"),
        problem_(problem),
        widened_(problem.form != staged_problem(problem).form) {}

 private:
  void load(Lines in, std::byte* staged) const override {
    const Strided<T> line{in.data, in.step};
    T* to = reinterpret_cast<T*>(staged);
    const Index length = problem_.length, inputs = problem_.inputs();
    if (problem_.form != Form::from_real) {
      for (Index j = 0; j < inputs; ++j) to[2 * j] = line[j], to[2 * j + 1] = line.im(j);
    } else if (widened_) {
      for (Index j = 0; j < length; ++j) to[2 * j] = line[j], to[2 * j + 1] = 0;
    } else {
      for (Index j = 0; j < length; ++j) to[j] = line[j];
    }
    if (!widened_ || problem_.form != Form::to_real) return;
    to[1] = 0;
    for (Index j = inputs; j < length; ++j) {
      to[2 * j] = to[2 * (length - j)];
      to[2 * j + 1] = -to[2 * (length - j) + 1];
    }
  }

  void store(std::byte* staged, Lines out) const override {
    const Strided<T> line{out.data, out.step};
    const T* from = reinterpret_cast<const T*>(staged);
    const Index outputs = problem_.outputs(), step = widened_ ? 2 : 1;
    if (problem_.form == Form::to_real) {
      for (Index j = 0; j < outputs; ++j) line[j] = from[step * j];
    } else {
      for (Index j = 0; j < outputs; ++j) line[j] = from[2 * j], line.im(j) = from[2 * j + 1];
    }
  }

  Problem problem_;
  bool widened_;
};

Lines contiguous_lines(Index length, Index element_bytes) {
  return {nullptr, element_bytes,
          round_up(length * element_bytes, kCacheLineBytes) | kCacheLineBytes};
}

}  // namespace

Staged::Staged(Planner& planner, const Problem& inner, std::string name)
    : inner_(planner.build(inner)), name_(std::move(name)) {
  const Machine& machine = planner.machine;
  before_ = contiguous_lines(inner.inputs(),
                             inner.form == Form::from_real ? machine.scalar : machine.pair);
  after_ = contiguous_lines(inner.outputs(),
                            inner.form == Form::to_real ? machine.scalar : machine.pair);
}

void Staged::run(Lines in, Lines out, Index count, Team team) const {
  const Index most = grain();
  Lines before = before_, after = after_;
  before.data = team.scratch;
  after.data = before.from(most).data;
  const Team inner_team = team.after(most * (before.pitch + after.pitch));
  for (Index first = 0; first < count; first += most) {
    const Index lines = lesser(most, count - first);
    for (Index line = 0; line < lines; ++line) load(in.from(first + line), before.from(line).data);
    inner_->run(before, after, lines, inner_team);
    for (Index line = 0; line < lines; ++line) store(after.from(line).data, out.from(first + line));
  }
}

Problem staged_problem(const Problem& problem) {
  return {.form = problem.contiguous() ? Form::complex : problem.form,
          .length = problem.length,
          .sign = problem.sign,
          .scale = problem.scale,
          .count = problem.count};
}

TransformPointer make_staged(Planner& planner, const Problem& problem) {
  if (planner.machine.single) return std::make_unique<Copied<float>>(planner, problem);
  return std::make_unique<Copied<double>>(planner, problem);
}

}  // namespace tilewright::fourier
