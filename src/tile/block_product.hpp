// The one blocked loop nest: a block of a matrix product, from the caller's matrices to its output.
#pragma once

#include <cstddef>

#include "tile/kernels.hpp"

namespace tilewright {

/// How the tiles get at B.
enum class Method {
  packed,    ///< Packs a block of B into L2 for many rows to share.
  streamed,  ///< Few rows; reads a row-major or prepacked B once.
  dots,      ///< Few rows; reads a column-major B once.
};

const char* name_of(Method method);

/// out = activation(alpha·a·b + bias + beta·out). With beta = 0, `out` is never read.
struct ProductOperands {
  Matrix a{};  ///< Of the input type, or of any type that the kernels read in place.
  Matrix b{};
  Matrix bias{};  ///< Optional.
  Matrix out{};
  double alpha = 1, beta = 0;
  Activation activation = Activation::none;
};

/// A whole product: rows×depth times depth×cols.
struct ProductShape {
  DType input = DType::f32;
  Index rows = 0, depth = 0, cols = 0;
  bool b_is_cold = false;  ///< Whether B comes from memory rather than a cache.
  bool prepacked = false;  ///< Whether B is panels of its own type, `weight_panel_bytes` apart.
};

/// The most rows that share one pass over a streamed B.
inline constexpr Index kStreamedRows = 192;

/// Whether tiles read B from its own rows: one panel that too few rows share to pay for packing.
inline bool reads_b_in_place(const ProductKernels& kernels, const Matrix& b, Index rows,
                             Index cols) {
  return rows <= 2 * kernels.tile_rows && cols <= kernels.panel_cols() && kernels.group == 1 &&
         kernels.reads_in_place(b, cols) && (kernels.masks_lanes || cols % kernels.lanes == 0);
}

inline Index weight_panel_bytes(const ProductKernels& kernels, DType dtype, Index depth) {
  return kernels.steps_for(depth) * kernels.group * kernels.panel_cols() * size_of(dtype);
}

/// A method with its block sizes and scratch. The bits of a result depend only on the kernels, the
/// method and the whole product's shape, and never on how it is cut into blocks.
class BlockProduct {
 public:
  BlockProduct() = default;
  BlockProduct(Isa isa, Method method, const ProductShape& shape);

  Method method() const { return method_; }
  Index max_rows() const { return max_rows_; }
  Index max_cols() const { return max_cols_; }
  Index block_depth() const { return block_depth_; }
  Index scratch_bytes() const { return scratch_bytes_; }

  /// Computes one block of at most `max_rows()`×`max_cols()`, whose columns start on a panel.
  void run(const ProductOperands& operands, Range rows, Range cols, std::byte* scratch) const;

  /// The same for a product that is no deeper than the planned one.
  BlockProduct with_depth(Index depth) const {
    BlockProduct shallower = *this;
    shallower.shape_.depth = depth;
    return shallower;
  }

  /// Computes, block by block, a whole product that is no larger than the planned one.
  void run_whole(const ProductOperands& operands, Index rows, Index depth, Index cols,
                 std::byte* scratch) const;

  /// Turns the finished sums of a block into its output. It overwrites them.
  void finish(const ProductOperands& operands, Rows sums, Range rows, Range cols) const;

 private:
  // Rows that are packed, multiplied and finished together, while they are in cache.
  static constexpr Index kGroupRows = 48, kGroupBytes = 32 << 10;

  struct Pass;
  void choose_blocks();
  void run_passes(const ProductOperands& operands, Range rows, Range cols,
                  std::byte* scratch) const;
  Panels prepare_b(const Pass& pass, TileProduct& product) const;
  void prepare_a(const Matrix& a, Index depth, std::byte* scratch, TileProduct& product) const;
  void multiply_streamed(const Pass& pass, TileProduct product) const;
  void multiply_dots(const Pass& pass, const TileProduct& product) const;
  Index band_rows(const ProductOperands& operands) const;

  const ProductKernels* products_ = nullptr;
  const SumKernels* sums_ = nullptr;
  Method method_ = Method::packed;
  ProductShape shape_;
  Index block_depth_ = 0, max_rows_ = 0, max_cols_ = 0, group_rows_ = 0, a_stride_ = 0;
  Index edge_depth_ = 0;  ///< For streamed B's last columns, which take longer passes.
  Index a_offset_ = 0, sums_offset_ = 0, row_offsets_offset_ = 0, scratch_bytes_ = 0;
};

}  // namespace tilewright
