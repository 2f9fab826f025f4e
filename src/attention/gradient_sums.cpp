#include "attention/gradient_sums.hpp"

#include <cstring>
#include <numeric>

#include "attention/scores.hpp"

namespace tilewright {
namespace {

constexpr Role kGradients[] = {kGradQ, kGradK, kGradV, kGradMask};

void zero_axes(const Layout& layout, int axis, std::byte* data) {
  const Index element = size_of(layout.dtype);
  if (axis == layout.rank()) return static_cast<void>(std::memset(data, 0, element));
  for (Index i = 0; i < layout.shape[axis]; ++i) {
    zero_axes(layout, axis + 1, data + i * layout.strides[axis] * element);
  }
}

}  // namespace

void zero_gradients(const AttentionArrays& arrays) {
  for (Role gradient : kGradients) {
    const Layout* layout = arrays.layouts[gradient];
    if (layout != nullptr && !layout->empty())
      zero_axes(*layout, 0, static_cast<std::byte*>(arrays.data[gradient]));
  }
}

GradientSums::GradientSums(const AttentionProblem& problem, Index strip_width) : problem_(problem) {
  for (int axis = 0; axis < problem.batch.size(); ++axis) {
    Index extent = 1;
    for (Role gradient : kGradients) {
      if (problem.has(gradient)) extent = std::lcm(extent, problem.repeats(gradient, axis));
    }
    unit_shape_.push_back(extent);
    heads_per_unit_ *= extent;
    units_ *= problem.batch[axis] / extent;
  }
  mask_queries_ = problem.layout(kGradMask).row_stride == 0 ? 1 : problem.queries;
  mask_keys_ = problem.layout(kGradMask).col_stride == 0 ? 1 : problem.keys;
  sums_[input_of(kGradQ)] = {problem.head_size, problem.queries};
  sums_[input_of(kGradK)] = {problem.keys, problem.head_size};
  sums_[input_of(kGradV)] = {problem.keys, problem.value_size};
  sums_[input_of(kGradMask)] = {mask_keys_, mask_queries_ == 1 ? strip_width : problem.queries};

  const ProductKernels& kernels = *problem.products;
  ScratchLayout layout(kAttention);
  for (Role gradient : kGradients) {
    if (!problem.has(gradient)) continue;
    Sums& sums = sums_[input_of(gradient)];
    const Matrix target = problem.layout(gradient);
    sums.in_place = (gradient == kGradK || gradient == kGradV) && target.dtype == problem.sum &&
                    target.col_stride == 1 && target.row_stride == sums.cols &&
                    sums.cols % kernels.lanes == 0;
    sums.stride = sums.in_place ? rows_of(target).stride : kernels.row_bytes_for(sums.cols);
    const Index matrices = matrix_index(gradient, heads_per_unit_ - 1, false) + 1;
    if (!sums.in_place)
      sums.offset = layout.add(checked_product(kAttention, matrices, sums.lines), sums.stride);
  }
  bytes_ = layout.bytes();
}

Index GradientSums::head_of(Index unit, Index member) const {
  if (heads_per_unit_ == 1) return unit;
  Index head = 0, weight = 1;
  for (int axis = unit_shape_.size() - 1; axis >= 0; --axis) {
    const Index inside = unit_shape_[axis], outside = problem_.batch[axis] / inside;
    head += (unit % outside * inside + member % inside) * weight;
    weight *= problem_.batch[axis];
    unit /= outside;
    member /= inside;
  }
  return head;
}

Index GradientSums::matrix_index(Role gradient, Index member, bool only_first) const {
  Index index = 0, weight = 1;
  for (int axis = unit_shape_.size() - 1; axis >= 0 && member > 0; --axis) {
    const Index position = member % unit_shape_[axis], repeats = problem_.repeats(gradient, axis);
    if (only_first && position % repeats != 0) return -1;
    index += position / repeats * weight;
    weight *= unit_shape_[axis] / repeats;
    member /= unit_shape_[axis];
  }
  return index;
}

Rows GradientSums::rows(const AttentionArrays& arrays, Role gradient, Index unit, Index member,
                        std::byte* memory) const {
  if (!problem_.has(gradient)) return {};
  const Sums& sums = sums_[input_of(gradient)];
  if (sums.in_place) return rows_of(problem_.matrix(arrays, gradient, head_of(unit, member)));
  return Rows{memory + sums.offset, sums.stride}.from(matrix_index(gradient, member, false) *
                                                      sums.lines);
}

void GradientSums::add_to_mask(Rows mask_sums, Rows gradients, Range queries, Range keys) const {
  const ProductKernels& kernels = *problem_.products;
  if (mask_keys_ == 1) mask_sums.stride = 0;
  const Rows target =
      mask_sums.from(keys.begin, mask_queries_ == 1 ? 0 : queries.begin * kernels.word_bytes);
  problem_.sums->scale_add(target, keys.size(), queries.size(), 1, 1, kernels.as_matrix(gradients));
}

template <class Visit>
void GradientSums::for_each_matrix(const Visit& visit) const {
  for (Role gradient : kGradients) {
    for (Index member = 0; member < heads_per_unit_ && problem_.has(gradient); ++member) {
      if (matrix_index(gradient, member, true) >= 0) visit(gradient, member);
    }
  }
}

void GradientSums::clear(const AttentionArrays& arrays, Index unit, std::byte* memory) const {
  for_each_matrix([&](Role gradient, Index member) {
    const Sums& sums = sums_[input_of(gradient)];
    const Index bytes =
        sums.lines * (sums.in_place ? sums.cols * size_of(problem_.sum) : sums.stride);
    if (bytes > 0) std::memset(rows(arrays, gradient, unit, member, memory).data, 0, bytes);
  });
}

void GradientSums::finish(const AttentionArrays& arrays, Index unit, std::byte* memory) const {
  for_each_matrix([&](Role gradient, Index member) {
    const Sums& sums = sums_[input_of(gradient)];
    const Rows totals = rows(arrays, gradient, unit, member, memory);
    const Matrix target = problem_.matrix(arrays, gradient, head_of(unit, member));
    Index cols = sums.cols;
    if (gradient == kGradQ || gradient == kGradK) {
      problem_.sums->scale_add(totals, sums.lines, cols, problem_.scale, 0, {});
    } else if (gradient == kGradMask && mask_queries_ == 1) {
      for (Index line = 0; line < sums.lines; ++line) {
        double total = 0;
        for (Index col = 0; col < sums.cols; ++col)
          total += sum_at(problem_.sum, totals.from(line).data, col);
        set_sum(problem_.sum, totals.from(line).data, 0, total);
      }
      cols = 1;
    }
    const bool transposed = gradient == kGradQ || gradient == kGradMask;
    if (!sums.in_place)
      problem_.sums->write(totals, sums.lines, cols, transposed ? target.transposed() : target);
  });
}

}  // namespace tilewright
