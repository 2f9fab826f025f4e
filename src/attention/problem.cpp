#include "attention/problem.hpp"

#include <algorithm>
#include <cmath>

#include "base/validate.hpp"

namespace tilewright {
namespace {

// Far above any model's, and low enough that no scratch size can overflow.
constexpr Index kMaxHeadSize = 1 << 20, kMaxTokens = Index{1} << 31;

void check_options(const AttentionOptions& options) {
  if (!(options.dropout_p >= 0 && options.dropout_p <= 1)) {
    fail_value(kAttention, "dropout_p must be in [0, 1], not ", options.dropout_p);
  }
  if (!(options.softcap == 0 || (options.softcap >= 1e-30 && options.softcap <= 1e30))) {
    fail_value(kAttention, "softcap must be positive and finite, not ", options.softcap);
  }
  if (std::min(options.window_left, options.window_right) < kUnboundedWindow) {
    fail_value(kAttention, "the window ", Dims{options.window_left, options.window_right},
               " has a negative side");
  }
  if (static_cast<unsigned>(options.align) > 1) fail_value(kAttention, "the alignment is unknown");
  if (static_cast<unsigned>(options.backend) > 2) fail_value(kAttention, "the backend is unknown");
}

void check_starts(std::string_view name, std::span<const Index> starts, Index total) {
  if (starts.size() < 2 || starts.front() != 0 || starts.back() != total ||
      !std::ranges::is_sorted(starts)) {
    fail_value(kAttention, name, " must rise from 0 to ", total);
  }
}

}  // namespace

AttentionShape::AttentionShape(const AttentionArrays& arrays, const AttentionOptions& options) {
  const Layout &q = *arrays.layouts[kQ], &k = *arrays.layouts[kK], &v = *arrays.layouts[kV];
  input = q.dtype;
  sum = input == DType::f64 ? DType::f64 : DType::f32;
  const int least_rank = options.grouped_heads ? 3 : 2;
  for (Role role : {kQ, kK, kV}) {
    const Layout& layout = *arrays.layouts[role];
    check_layout(kAttention, name_of(role), layout);
    if (layout.dtype != input) {
      fail_type(kAttention, "q is ", input, " but ", name_of(role), " is ", layout.dtype);
    }
    if (layout.rank() < least_rank) {
      fail_value(kAttention, name_of(role), " needs at least ", least_rank, " axes, but has shape ",
                 layout.shape);
    }
    Dims own_batch = layout.shape.first(layout.rank() - 2);
    if (options.grouped_heads) {
      const Index own = layout.shape.from_end(3), wanted = q.shape.from_end(3);
      if (own != wanted && (own == 0 || wanted % own != 0)) {
        fail_value(kAttention, "the ", own, " heads of ", name_of(role), " do not divide the ",
                   wanted, " heads of q");
      }
      own_batch[own_batch.size() - 1] = wanted;
    }
    if (!broadcast_shape(batch, own_batch)) {
      fail_value(kAttention, "the batch and head axes of q ", q.shape, ", k ", k.shape, " and v ",
                 v.shape, " do not broadcast");
    }
  }
  if (input > DType::f16)
    fail_type(kAttention, input, " is none of float32, float64, bfloat16 and float16");
  queries = q.shape.from_end(2);
  head_size = q.shape.from_end(1);
  keys = k.shape.from_end(2);
  value_size = v.shape.from_end(1);
  if (k.shape.from_end(1) != head_size) {
    fail_value(kAttention, "the head sizes of q ", q.shape, " and k ", k.shape, " differ");
  }
  if (v.shape.from_end(2) != keys) {
    fail_value(kAttention, "the lengths of k ", k.shape, " and v ", v.shape, " differ");
  }
  if (greater(head_size, value_size) > kMaxHeadSize || greater(queries, keys) > kMaxTokens) {
    fail_value(kAttention, "the limits are ", kMaxTokens, " tokens and a head size of ",
               kMaxHeadSize, ", but q is ", q.shape, " and v is ", v.shape);
  }
  const Dims widest = with({queries, greater(value_size, 2)});
  check_layout(kAttention, "the result", {sum, widest, widest});
}

Dims AttentionShape::with(std::initializer_list<Index> last) const {
  Dims shape = batch;
  for (Index extent : last) shape.push_back(extent);
  return shape;
}

AttentionProblem::AttentionProblem(const AttentionArrays& arrays, const AttentionOptions& options)
    : AttentionShape(arrays, options),
      isa(active_isa()),
      products(find_product_kernels(isa, input)),
      sums(&find_sum_kernels(isa, sum)),
      scores(TW_SELECT_KERNELS_NO_DOT(isa, score_kernels)(input)),
      heads(Layout(input, batch, batch).size()),
      scale(options.scale.value_or(1 / std::sqrt(static_cast<double>(greater(head_size, 1))))),
      softcap(options.softcap),
      dropout_p(options.dropout_p),
      backend(options.backend) {
  statistics_are_lse = arrays.backward && arrays.layouts[kStatistics]->rank() == batch.size() + 1;
  check_options(options);
  set_positions(options);
  for (int index = 0; index < kRoleCount; ++index) {
    const auto role = static_cast<Role>(index);
    if (arrays.layouts[role] == nullptr) continue;
    if (role >= kMask) check_array(arrays, role);
    add_operand(*arrays.layouts[role], role);
  }
  const bool adds_mask = has(kMask) && layout(kMask).dtype != DType::boolean;
  scales_scores = adds_mask || softcap > 0 || !(scale > 1e-20 && scale < 1e20);
}

void AttentionProblem::check_array(const AttentionArrays& arrays, Role role) const {
  const Layout& array = *arrays.layouts[role];
  check_layout(kAttention, name_of(role), array);
  if (role == kMask) {
    if (array.dtype != DType::boolean && array.dtype != input && array.dtype != DType::f32) {
      fail_type(kAttention, "the mask cannot be ", array.dtype, " when q is ", input);
    }
    if (Dims strides; !broadcast_strides(array, with({queries, keys}), strides)) {
      fail_value(kAttention, "the mask ", array.shape, " does not broadcast to ",
                 with({queries, keys}));
    }
    return;
  }
  DType dtype = sum;
  Dims shape = role == kStatistics && !statistics_are_lse ? with({queries, 2}) : with({queries});
  if (role == kOut || role == kGradOut) {
    dtype = input;
    shape.push_back(value_size);
  } else if (role >= kGradQ) {
    const Layout* of = arrays.layouts[input_of(role)];
    if (of == nullptr || of->dtype == DType::boolean) {
      fail_value(kAttention, "only an additive mask has a gradient");
    }
    dtype = of->dtype;
    shape = of->shape;
  }
  if (array.dtype != dtype) {
    fail_type(kAttention, name_of(role), " is ", array.dtype, " but must be ", dtype);
  }
  if (arrays.is_output(role) || array.shape != shape) {
    check_output_layout(kAttention, name_of(role), array, shape);
  }
}

void AttentionProblem::add_operand(const Layout& layout, Role role) {
  const int matrix_rank =
      role == kLse || role == kGradLse || (role == kStatistics && statistics_are_lse) ? 1 : 2;
  const auto extent = [&](int back) {
    return back <= layout.rank() ? layout.shape.from_end(back) : 1;
  };
  const auto stride = [&](int back) {
    return extent(back) > 1 ? layout.strides.from_end(back) : 0;
  };
  // Only a mask's matrix broadcasts. For the others, 1 opens the most fast paths.
  const auto matrix_stride = [&](int back) {
    return extent(back) == 1 && role != kMask && role != kGradMask ? 1 : stride(back);
  };
  Operand& operand = operands_[role];
  operand.present = true;
  operand.matrix = {nullptr, layout.dtype, matrix_stride(matrix_rank),
                    matrix_rank == 2 ? matrix_stride(1) : 1};
  for (int axis = 0; axis < batch.size(); ++axis) {
    const int back = matrix_rank + batch.size() - axis;
    operand.strides.push_back(stride(back));
    operand.repeats.push_back(greater(batch[axis] / (stride(back) == 0 ? 1 : extent(back)), 1));
  }
}

void AttentionProblem::set_positions(const AttentionOptions& options) {
  const auto limit = [&](Index side) {
    return side == kUnboundedWindow || side >= queries + keys ? kNoLimit : side;
  };
  left_ = limit(options.window_left);
  right_ = options.causal ? 0 : limit(options.window_right);
  bottom_right_ = options.align == CausalAlign::bottom_right;
  if (options.query_starts.empty() && options.key_starts.empty()) return;
  check_starts("query_starts", options.query_starts, queries);
  check_starts("key_starts", options.key_starts, keys);
  if (options.query_starts.size() != options.key_starts.size()) {
    fail_value(kAttention, "query_starts and key_starts differ in length");
  }
  query_starts_.assign(options.query_starts.begin(), options.query_starts.end());
  key_starts_.assign(options.key_starts.begin(), options.key_starts.end());
}

Matrix AttentionProblem::matrix(const AttentionArrays& arrays, Role role, Index head) const {
  const Operand& operand = operands_[role];
  Index offset = 0;
  for (int axis = batch.size() - 1; axis >= 0 && head > 0; --axis) {
    Index index = head;
    if (head < batch[axis]) {
      head = 0;
    } else {
      index = head % batch[axis];
      head /= batch[axis];
    }
    offset += (operand.repeats[axis] == 1 ? index : index / operand.repeats[axis]) *
              operand.strides[axis];
  }
  Matrix result = operand.matrix;
  result.data = arrays.data[role];
  return result.advanced(offset);
}

Range AttentionProblem::queries_of(Index sequence) const {
  if (query_starts_.empty()) return {0, queries};
  return {query_starts_[sequence], query_starts_[sequence + 1]};
}

Range AttentionProblem::visible_keys(Index query) const {
  Range own{0, queries}, seen{0, keys};
  if (!query_starts_.empty()) {
    const Index next = std::ranges::upper_bound(query_starts_, query) - query_starts_.begin();
    own = queries_of(next - 1);
    seen = {key_starts_[next - 1], key_starts_[next]};
  }
  const Index position = query + (bottom_right_ ? seen.end - own.end : seen.begin - own.begin);
  return {std::clamp(position - left_, seen.begin, seen.end),
          std::clamp(position + right_ + 1, seen.begin, seen.end)};
}

double AttentionProblem::nanoseconds(Index depth) const {
  const Index seen = queries > 0 ? visible_keys(queries / 2).size() : 0;
  const double vectors =
      static_cast<double>(queries + products->lanes) / static_cast<double>(products->lanes);
  return static_cast<double>(heads) *
         (300 + 0.2 * vectors * static_cast<double>((seen + 8) * (depth + 16)));
}

}  // namespace tilewright
