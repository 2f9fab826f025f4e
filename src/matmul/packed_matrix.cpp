#include <cstring>

#include "base/memory.hpp"
#include "base/validate.hpp"
#include "matmul/problem.hpp"
#include "parallel/parallel.hpp"

namespace tilewright {
namespace {

constexpr std::string_view kPack = "pack";

// Words are made in blocks of this size, and narrowed while they are in cache.
constexpr Index kBlockSteps = 64, kBlockPanels = 8;

}  // namespace

PackedMatrix::PackedMatrix(const View& b) : dtype_(b.dtype), isa_(active_isa()) {
  check_layout(kPack, "b", b);
  sum_type_of(kPack, b.dtype);
  if (b.rank() != 2) fail_value(kPack, "b must have two axes, but has shape ", b.shape);
  check_not_null(kPack, "b", b, b.data);
  depth_ = b.shape[0];
  cols_ = b.shape[1];

  const ProductKernels& kernels = *find_product_kernels(isa_, dtype_);
  const Index panel = kernels.panel_cols(), panels = b.empty() ? 0 : ceil_div(cols_, panel);
  const Index stride = panels > 0 ? weight_panel_bytes(kernels, dtype_, depth_) : 0;
  bytes_ = checked_product(kPack, panels, stride);
  const auto storage = std::make_shared<Buffer>(kPack, bytes_);
  panels_ = {storage, storage->data()};

  const Matrix source{const_cast<void*>(b.data), dtype_, b.strides[0], b.strides[1]};
  const Index panel_words = kBlockSteps * kernels.panel_bytes();
  const int workers = workers_for(static_cast<double>(bytes_) / 4);
  const Scratch scratch(kPack, workers * kBlockPanels * panel_words);
  parallel_for(ceil_div(panels, kBlockPanels), workers, [&](Index task, int worker) {
    const Panels words{scratch.data() + worker * kBlockPanels * panel_words, kernels.panel_bytes(),
                       panel_words};
    const Index first = task * kBlockPanels, count = lesser(kBlockPanels, panels - first);
    const Index cols = lesser(count * panel, cols_ - first * panel);
    if (cols < count * panel) std::memset(words.data, 0, count * panel_words);
    for (Index k = 0; k < depth_; k += kBlockSteps * kernels.group) {
      const Index depth = lesser(kBlockSteps * kernels.group, depth_ - k);
      kernels.pack_panels(source.at(k, first * panel), depth, cols, words);
      for (Index p = 0; p < count; ++p) {
        kernels.pack_weights(words.data + p * panel_words,
                             kernels.steps_for(depth) * kernels.tile_vectors,
                             storage->data() + (first + p) * stride + k * panel * size_of(dtype_));
      }
    }
  });
}

void PackedMatrix::unpack(const MutableView& out) const {
  check_output_layout("unpack", "the output", out, shape());
  if (out.dtype != dtype_) fail_type("unpack", "the output must be ", dtype_, ", not ", out.dtype);
  check_address("unpack", "the output", out, out.data);
  if (out.empty()) return;
  const ProductKernels& kernels = *find_product_kernels(isa_, dtype_);
  const Index panel = kernels.panel_cols(), group = kernels.group, element = size_of(dtype_);
  const Index stride = weight_panel_bytes(kernels, dtype_, depth_);
  const std::byte offset{kernels.find_row_offsets != nullptr ? std::uint8_t{0x80}
                                                             : std::uint8_t{0}};
  for (Index col = 0; col < cols_; ++col) {
    const auto* column = static_cast<const std::byte*>(data()) + col / panel * stride +
                         col % panel * group * element;
    for (Index k = 0; k < depth_; ++k) {
      auto* target =
          static_cast<std::byte*>(out.data) + (k * out.strides[0] + col * out.strides[1]) * element;
      const Index within_word = k & (group - 1);
      std::memcpy(target, column + ((k - within_word) * panel + within_word) * element, element);
      *target ^= offset;
    }
  }
}

}  // namespace tilewright
