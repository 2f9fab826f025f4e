// A matmul call, checked and reduced to a batch of plain matrix products.
#pragma once

#include "tile/block_product.hpp"
#include "tilewright/matmul.hpp"

namespace tilewright {

struct MatmulProblem {
  /// Throws unless the arguments make a valid product. If `b_is_packed`, B's strides mean nothing.
  MatmulProblem(const Layout& a, const Layout& b, const Layout& out, const MatmulOptions& options,
                bool b_is_packed);

  /// Turns the problem into outᵀ = bᵀ·aᵀ, or back.
  void transpose();

  /// The operands of one product of the batch, given the addresses of the caller's arrays.
  ProductOperands operands_at(Index batch, const void* a, const void* b, const void* bias,
                              void* out) const;

  Index rows = 1, depth = 1, cols = 1, batches = 1;
  ProductOperands operands;  ///< Without addresses.
  bool prepacked, transposed = false;

 private:
  enum Operand { kA, kB, kBias, kOut, kOperandCount };
  void fold_batches_into_rows();

  Dims batch_shape_;
  Dims batch_strides_[kOperandCount];
};

/// The type that products of `input` are summed in. Throws if there is no such product.
DType sum_type_of(std::string_view operation, DType input);

}  // namespace tilewright
