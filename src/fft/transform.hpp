// What every algorithm offers: one-dimensional transforms of a batch of lines.
#pragma once

#include <memory>
#include <string>

#include "fft/tables.hpp"
#include "parallel/parallel.hpp"

namespace tilewright::fourier {

/// Real transforms pair `length` real values with `length/2 + 1` complex ones.
enum class Form { complex, from_real, to_real };

/// What is adjacent in memory: a line's elements, neighbouring lines, or neither.
enum class Access { along, across, scattered };

struct Problem {
  Form form = Form::complex;
  Index length = 1;
  int sign = -1;
  double scale = 1;
  /// How many lines come at a time. It guides the choice, and any count works.
  Index count = 1;
  /// `along` is a promise about every run. The others are hints.
  Access in = Access::along, out = Access::along;
  /// Whether the output may be the input. Only for the complex form.
  bool in_place = false;
  /// If over 1, each line stands for that many, whose elements alternate without gaps. Only for
  /// the complex form.
  Index braid = 1;
  /// The bytes that pass through the caches between two uses of a line.
  Index footprint = 0;
  /// A hint: from one element of an output line to the next, in bytes.
  Index out_step = 0;

  /// Empirical: how far the lines come from. Prefetching costs time, so the less regular an access
  /// is, the sooner it pays.
  bool far() const { return footprint > cpu_info().l2_bytes / 2; }
  bool very_far() const { return footprint > 4 * cpu_info().l2_bytes; }
  bool in_memory() const { return footprint > cpu_info().l3_bytes / 2; }

  bool contiguous() const { return in == Access::along && out == Access::along; }
  Index inputs() const { return form == Form::to_real ? length / 2 + 1 : length; }
  Index outputs() const { return form == Form::from_real ? length / 2 + 1 : length; }
};

// Empirical: enough tasks to even out threads of different speeds.
inline constexpr Index kTasksPerWorker = 8;

/// The threads that a call may use, and the scratch for all of them.
struct Team {
  std::byte* scratch;
  int workers;
  Index tasks_each = kTasksPerWorker;

  /// The same threads, or only this one, with the scratch that follows `bytes` of it.
  Team after(Index bytes, bool threaded = true) const {
    return {scratch + bytes, threaded ? workers : 1, tasks_each};
  }
};

class Transform {
 public:
  virtual ~Transform() = default;

  /// The result has the same bits for any number of workers.
  virtual void run(Lines in, Lines out, Index count, Team team) const = 0;
  /// A multiple of the cache line.
  virtual Index scratch_bytes(int workers) const = 0;
  /// The number of lines that are best run together.
  virtual Index grain() const { return 1; }
  /// Whether `run` puts more than one worker to use.
  virtual bool threaded() const { return false; }
  virtual std::string describe() const = 0;
};
using TransformPointer = std::unique_ptr<const Transform>;

/// The scratch of `share`. Gaps keep one core's prefetcher out of the next one's lines. It runs
/// several strides ahead, so they grow with the scratch, within empirical bounds.
inline Index shared_bytes(int workers, Index bytes_each) {
  const Index gap = lesser(greater(bytes_each, Index{128} << 10), Index{1} << 20);
  return bytes_each == 0 ? 0 : workers * (bytes_each + gap) - gap;
}

using PartFunction = void (*)(const void* closure, Range part, std::byte* scratch);
void share_among_workers(Index count, Index grain, Team team, Index bytes_each,
                         PartFunction function, const void* closure);

/// Calls `body(part, scratch)` on parts of [0, count) that start at multiples of `grain`, with
/// `bytes_each` of the team's scratch.
template <class Body>
void share(Index count, Index grain, const Team& team, Index bytes_each, const Body& body) {
  if (team.workers == 1 || count <= grain) return body(Range{0, count}, team.scratch);
  const PartFunction call = [](const void* closure, Range part, std::byte* scratch) {
    (*static_cast<const Body*>(closure))(part, scratch);
  };
  share_among_workers(count, grain, team, bytes_each, call, &body);
}

/// Calls `body(first panel, columns, scratch)` for up to `group` panels of `width` columns at a
/// time. So that all are full, the last one overlaps the one before it, and those two go to the
/// same worker.
template <class Body>
void share_panels(Index columns, Index width, Index group, const Team& team, Index bytes_each,
                  const Body& body) {
  const Index whole = columns / width;
  share(whole, group, team, bytes_each, [&](Range part, std::byte* scratch) {
    for (Index panel = part.begin; panel < part.end; panel += group) {
      body(panel, Range{panel * width, lesser(panel + group, part.end) * width}, scratch);
    }
    if (part.end == whole && whole * width < columns) {
      body(whole, Range{columns - width, columns}, scratch);
    }
  });
}

}  // namespace tilewright::fourier
