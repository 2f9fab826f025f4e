// Arrays that span more elements than 32 bits can count.
#include <sys/mman.h>

#include <cstring>

#include "hosts/workloads.hpp"
#include "support/isa_test.hpp"

namespace tilewright::testing {
namespace {

/// Row-major, except that the ends of one axis lie 2^32 elements apart. Only the pages that hold
/// elements take memory.
class StretchedArray : public MutableView {
 public:
  StretchedArray(const Layout& compact, int axis) : MutableView(nullptr, compact) {
    Dims slice = shape;
    slice[axis] = 1;
    strides = Layout(dtype, slice).strides;
    strides[axis] = (Index{1} << 32) / (shape[axis] - 1) + 1;
    bytes_ = (strides[axis] * (shape[axis] - 1) + size()) * size_of(dtype);
    data = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (data == MAP_FAILED) throw std::bad_alloc();
    madvise(data, bytes_, MADV_NOHUGEPAGE);
  }
  StretchedArray(const StretchedArray&) = delete;
  ~StretchedArray() { munmap(data, bytes_); }

  void assign(const View& source) const {
    const Index element = size_of(dtype);
    reference::for_each_index(shape, [&](const Dims& index) {
      std::memcpy(
          static_cast<char*>(data) + reference::offset_of(*this, index) * element,
          static_cast<const char*>(source.data) + reference::offset_of(source, index) * element,
          element);
    });
  }

 private:
  Index bytes_;
};

/// Stretches an axis of input `array`, or of the output if that is one past the inputs.
double error_when_stretched(const Job& job, std::size_t array, int axis) {
  if (array == job.inputs.size()) {
    const StretchedArray output(job.expected, axis);
    job.call(job.inputs, output);
    return reference::relative_error(output, job.expected);
  }
  const StretchedArray input(job.inputs[array], axis);
  input.assign(job.inputs[array]);
  Workload::Inputs inputs = job.inputs;
  inputs[array] = input;
  const reference::Tensor output(job.expected.dtype, job.expected.shape);
  job.call(inputs, output);
  return reference::relative_error(output, job.expected);
}

TEST(Offsets, LargeStridesOnEveryAxisOfEveryArray) {
  constexpr Index kMostPages = 2000;
  for (const Job& job : all_jobs()) {
    for (std::size_t array = 0; job.takes_strides && array <= job.inputs.size(); ++array) {
      const Dims shape = array < job.inputs.size() ? job.inputs[array].shape : job.expected.shape;
      for (int axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == 1 || shape[axis] > kMostPages) continue;
        // Other strides can mean another method, and so other rounding.
        const double tolerance = size_of(job.expected.dtype) == 2 ? 0.02 : 1e-5;
        EXPECT_LE(error_when_stretched(job, array, axis), tolerance)
            << job.name << ", array " << array << ", axis " << axis;
      }
    }
  }
}

}  // namespace
}  // namespace tilewright::testing
