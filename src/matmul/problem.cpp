#include "matmul/problem.hpp"

#include <cmath>
#include <utility>

#include "base/validate.hpp"

namespace tilewright {
namespace {

constexpr std::string_view kMatmul = "matmul";

Dims batch_of(const Layout& operand) {
  return operand.shape.first(std::max(operand.rank() - 2, 0));
}

Dims result_shape(const Layout& a, const Layout& b) {
  check_layout(kMatmul, "a", a);
  check_layout(kMatmul, "b", b);
  if (a.dtype != b.dtype) fail_type(kMatmul, "a is ", a.dtype, " but b is ", b.dtype);
  if (a.rank() == 0 || b.rank() == 0) fail_value(kMatmul, "a and b must have at least one axis");
  const Index b_depth = b.shape.from_end(std::min(b.rank(), 2));
  if (a.shape.from_end(1) != b_depth) {
    fail_value(kMatmul, "the inner sizes of a ", a.shape, " and b ", b.shape, " differ");
  }
  Dims shape = batch_of(a);
  if (b.rank() > 2 && !broadcast_shape(shape, batch_of(b))) {
    fail_value(kMatmul, "the batch axes of a ", a.shape, " and b ", b.shape, " do not broadcast");
  }
  if (a.rank() > 1) shape.push_back(a.shape.from_end(2));
  if (b.rank() > 1) shape.push_back(b.shape.from_end(1));
  return shape;
}

void check_types(DType input, const Layout& out, const MatmulOptions& options) {
  const DType sum = sum_type_of(kMatmul, input);
  const auto check = [&](std::string_view name, DType dtype) {
    if (dtype != sum && (dtype != input || input == DType::i8)) {
      fail_type(kMatmul, name, " cannot be ", dtype, " when the inputs are ", input);
    }
  };
  check("the output", out.dtype);
  if (options.bias) check("bias", options.bias->dtype);
  if (options.activation < Activation::none || options.activation > Activation::relu6) {
    fail_value(kMatmul, "the activation is unknown");
  }
  if (input != DType::i8) return;
  if (options.activation > Activation::relu)
    fail_value(kMatmul, "int8 takes no activation but relu");
  for (double factor : {options.alpha, options.beta}) {
    if (factor != std::trunc(factor) || std::abs(factor) > INT32_MAX) {
      fail_value(kMatmul, "alpha and beta must be int32 values for int8, not ", factor);
    }
  }
}

}  // namespace

DType sum_type_of(std::string_view operation, DType input) {
  if (input == DType::f64) return DType::f64;
  if (input == DType::i8) return DType::i32;
  if (input == DType::f32 || input == DType::bf16 || input == DType::f16) return DType::f32;
  fail_type(operation, input, " is none of float32, float64, bfloat16, float16 and int8");
}

Layout matmul_result(const Layout& a, const Layout& b) {
  const Dims shape = result_shape(a, b);
  const DType sum = sum_type_of(kMatmul, a.dtype);
  // Checked with dummy strides first, so that an overflow names this operation.
  Layout result(a.dtype == DType::i8 ? sum : a.dtype, shape, shape);
  check_layout(kMatmul, "the result", result);
  return {result.dtype, shape};
}

MatmulProblem::MatmulProblem(const Layout& a, const Layout& b, const Layout& out,
                             const MatmulOptions& options, bool b_is_packed)
    : prepacked(b_is_packed) {
  check_output_layout(kMatmul, "the output", out, result_shape(a, b));
  check_types(a.dtype, out, options);
  Dims bias_strides;
  if (options.bias) {
    check_layout(kMatmul, "bias", *options.bias);
    if (!broadcast_strides(*options.bias, out.shape, bias_strides)) {
      fail_value(kMatmul, "bias ", options.bias->shape, " does not broadcast to ", out.shape);
    }
  }

  const bool has_rows = a.rank() > 1, has_cols = b.rank() > 1;
  const int batch_rank = out.rank() - has_rows - has_cols;
  depth = a.shape.from_end(1);
  if (has_rows) rows = a.shape.from_end(2);
  if (has_cols) cols = b.shape.from_end(1);
  // The stride of an axis of size 1 is free, and 1 opens the most fast paths.
  const auto matrix = [](DType dtype, Index height, Index row_stride, Index width,
                         Index col_stride) {
    return Matrix{nullptr, dtype, height > 1 ? row_stride : 1, width > 1 ? col_stride : 1};
  };
  const auto like_output = [&](DType dtype, const Dims& strides) {
    return matrix(dtype, rows, has_rows ? strides[batch_rank] : 0, cols,
                  has_cols ? strides.from_end(1) : 0);
  };
  operands.a =
      matrix(a.dtype, rows, has_rows ? a.strides.from_end(2) : 0, depth, a.strides.from_end(1));
  operands.b =
      matrix(b.dtype, depth, b.strides.from_end(1 + has_cols), cols, b.strides.from_end(1));
  operands.out = like_output(out.dtype, out.strides);
  if (options.bias) operands.bias = like_output(options.bias->dtype, bias_strides);
  operands.alpha = depth > 0 ? options.alpha : 1;  // An empty sum is 0 whatever scales it.
  operands.beta = options.beta;
  operands.activation = options.activation;

  for (int axis = 0; axis < batch_rank; ++axis) {
    if (out.shape[axis] == 1) continue;
    const auto stride_of = [&](const Layout& input) {
      const int own_axis = input.rank() - 2 - (batch_rank - axis);
      return own_axis >= 0 && input.shape[own_axis] != 1 ? input.strides[own_axis] : 0;
    };
    batches *= out.shape[axis];
    batch_shape_.push_back(out.shape[axis]);
    batch_strides_[kA].push_back(stride_of(a));
    batch_strides_[kB].push_back(stride_of(b));
    batch_strides_[kBias].push_back(options.bias ? bias_strides[axis] : 0);
    batch_strides_[kOut].push_back(out.strides[axis]);
  }
  if (batches > 1 && rows > 0) fold_batches_into_rows();
}

/// Products that share B and whose rows follow each other are one taller product.
void MatmulProblem::fold_batches_into_rows() {
  const std::pair<Operand, Matrix*> by_rows[] = {
      {kA, &operands.a}, {kBias, &operands.bias}, {kOut, &operands.out}};
  for (int axis = batch_shape_.size() - 1; axis >= 0 && batch_strides_[kB][axis] == 0; --axis) {
    for (const auto& [operand, matrix] : by_rows) {
      if (rows > 1 && batch_strides_[operand][axis] != rows * matrix->row_stride) return;
    }
    for (const auto& [operand, matrix] : by_rows) {
      if (rows == 1) matrix->row_stride = batch_strides_[operand][axis];
    }
    rows *= batch_shape_[axis];
    batches /= batch_shape_[axis];
    batch_shape_ = batch_shape_.first(axis);
  }
}

void MatmulProblem::transpose() {
  transposed = !transposed;
  std::swap(rows, cols);
  std::swap(operands.a, operands.b);
  for (Matrix* matrix : {&operands.a, &operands.b, &operands.bias, &operands.out}) {
    *matrix = matrix->transposed();
  }
}

ProductOperands MatmulProblem::operands_at(Index batch, const void* a, const void* b,
                                           const void* bias, void* out) const {
  Index offsets[kOperandCount] = {};
  for (int axis = batch_shape_.size() - 1; axis >= 0; --axis) {
    const Index index = axis > 0 ? batch % batch_shape_[axis] : batch;
    if (axis > 0) batch /= batch_shape_[axis];
    for (int operand = 0; operand < kOperandCount; ++operand) {
      offsets[operand] += index * batch_strides_[operand][axis];
    }
  }
  ProductOperands result = operands;
  const auto place = [&](Matrix& matrix, const void* data, Operand operand) {
    matrix.data = const_cast<void*>(data);
    matrix = matrix.advanced(offsets[operand]);
  };
  place(transposed ? result.b : result.a, a, kA);
  place(transposed ? result.a : result.b, b, kB);
  place(result.bias, bias, kBias);
  place(result.out, out, kOut);
  return result;
}

}  // namespace tilewright
