#include "support/guarded_tensor.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <numeric>
#include <vector>

namespace tilewright::testing {
namespace {

Layout random_layout(DType dtype, const Dims& shape, Random& random) {
  const int rank = shape.size();
  std::vector<int> inner_first(rank);
  std::iota(inner_first.rbegin(), inner_first.rend(), 0);
  if (rank >= 2 && random.one_in(3)) std::swap(inner_first[0], inner_first[1]);
  if (rank >= 3 && random.one_in(3)) std::swap(inner_first[1], inner_first[2]);
  Layout layout(dtype, shape);
  Index stride = random.one_in(8) ? 2 : 1;
  for (int axis : inner_first) {
    layout.strides[axis] = random.one_in(12) ? -stride : stride;
    stride = stride * greater(shape[axis], 1) + (random.one_in(4) ? random.between(1, 5) : 0);
  }
  return layout;
}

const unsigned char* address_of(const View& view, const Dims& index) {
  return static_cast<const unsigned char*>(view.data) +
         reference::offset_of(view, index) * size_of(view.dtype);
}

}  // namespace

std::uint64_t Random::next() {
  state_ = state_ * 6364136223846793005ULL + 1442695040888963407ULL;
  return (state_ ^ (state_ >> 29)) * 0x9e3779b97f4a7c15ULL >> 16;
}

GuardedTensor::GuardedTensor(const Layout& layout) : MutableView(nullptr, layout) {
  Range reach{0, 1};
  for (int axis = 0; axis < rank() && !empty(); ++axis) {
    (strides[axis] < 0 ? reach.begin : reach.end) += strides[axis] * (shape[axis] - 1);
  }
  span_bytes_ = empty() ? 0 : reach.size() * size_of(dtype);
  const Index page = sysconf(_SC_PAGESIZE), usable = round_up(span_bytes_, page);
  // QEMU 7 wrongly reads the lanes that an AVX2 masked load leaves out.
  static const int guard = std::getenv("TILEWRIGHT_TEST_READABLE_GUARDS") ? PROT_READ : PROT_NONE;
  void* start = mmap(nullptr, usable + 2 * page, guard, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  mapping_.reset(start, [=](void* memory) { munmap(memory, usable + 2 * page); });
  auto* pages = static_cast<unsigned char*>(start) + page;
  mprotect(pages, usable, PROT_READ | PROT_WRITE);
  std::memset(pages, 0xff, usable);
  first_byte_ = pages + usable - span_bytes_;
  data = pages + usable - span_bytes_ - reach.begin * size_of(dtype);
}

GuardedTensor GuardedTensor::random(DType element_type, const Dims& extents, Random& random) {
  GuardedTensor tensor(random_layout(element_type, extents, random));
  reference::fill_random(tensor, random.next());
  return tensor;
}

bool GuardedTensor::gaps_untouched() const {
  if (span_bytes_ == size() * size_of(dtype)) return true;
  std::vector<unsigned char> bytes(first_byte_, first_byte_ + span_bytes_);
  const View view = *this;
  reference::for_each_index(shape, [&](const Dims& index) {
    std::memset(&bytes[address_of(view, index) - first_byte_], 0xff, size_of(dtype));
  });
  return bytes == std::vector<unsigned char>(span_bytes_, 0xff);
}

bool same_bits(const View& a, const View& b) {
  bool same = a.shape == b.shape && a.dtype == b.dtype;
  reference::for_each_index(a.shape, [&](const Dims& index) {
    same = same && std::memcmp(address_of(a, index), address_of(b, index), size_of(a.dtype)) == 0;
  });
  return same;
}

void poison_scratch() {
  constexpr Index kBytes = Index{2} << 20;
  std::memset(Scratch("test", kBytes).data(), 0xff, kBytes);
}

}  // namespace tilewright::testing
