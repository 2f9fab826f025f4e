// The tile kernels as tables of functions, so that the loops around them compile only once.
//
// Operands are multiplied as *words* (see simd/atoms.hpp), and a *step* is one word along K.
// A is rows of words, which the kernel broadcasts. B is *panels*: for each step, `tile_vectors`
// vectors with a word for each column. Results are rows of *sums*, padded to whole vectors.
#pragma once

#include <cstddef>

#include "base/arithmetic.hpp"
#include "simd/dispatch.hpp"
#include "tilewright/activation.hpp"

namespace tilewright {

enum class Isa : int;

/// A caller's matrix. Strides count elements.
struct Matrix {
  void* data = nullptr;
  DType dtype = DType::f32;
  Index row_stride = 0, col_stride = 0;

  TW_INLINE Matrix at(Index row, Index col) const {
    return advanced(row * row_stride + col * col_stride);
  }
  TW_INLINE Matrix advanced(Index elements) const {
    return {static_cast<std::byte*>(data) + elements * size_of(dtype), dtype, row_stride,
            col_stride};
  }
  TW_INLINE Matrix transposed() const { return {data, dtype, col_stride, row_stride}; }
};

/// Contiguous rows of words or sums. The stride counts bytes.
struct Rows {
  std::byte* data = nullptr;
  Index stride = 0;

  TW_INLINE Rows from(Index row, Index offset_bytes = 0) const {
    return {data + row * stride + offset_bytes, stride};
  }
  template <class T>
  TW_INLINE T* row(Index index) const {
    return reinterpret_cast<T*>(data + index * stride);
  }
};

/// A matrix's own rows. Its columns must be contiguous.
TW_INLINE Rows rows_of(const Matrix& matrix) {
  return {static_cast<std::byte*>(matrix.data), matrix.row_stride * size_of(matrix.dtype)};
}

/// Strides count bytes. Rows are panels too, whose `panel_stride` is one panel's width.
struct Panels {
  std::byte* data = nullptr;
  Index step_stride = 0, panel_stride = 0;
};

/// The caller's own rows of A, which are prefetched `lead_steps` ahead: along each row, and then on
/// into the next strip, or into the rows that lie `rows_later` further down.
struct Lookahead {
  Rows rows{};
  Index step_bytes = 0, lead_steps = 0, rows_later = 0;
};

/// out = addend + a·b.
struct TileProduct {
  Index rows = 0, vectors = 0, steps = 0;
  Rows a{};
  Panels b{};
  Rows addend{};  ///< Optional. It may be `out`, or have a stride of 0.
  Rows out{};
  const void* row_offsets = nullptr;  ///< From `find_row_offsets`, where that exists.
  Lookahead lookahead{};              ///< Optional.
  Index spare_lanes = 0;  ///< At the end of `addend` and `out`, left alone. Needs `masks_lanes`.
  bool b_is_unpadded = false;  ///< Whether B lacks the spare lanes too.
  bool out_is_bf16 = false;    ///< Needs `rounds_to_bf16`.
  bool out_is_cold = false;    ///< Whether `addend` and `out` are worth prefetching.
};

/// A product with few rows, which reads B once, straight from memory and in its input type.
struct ProductFromMemory : TileProduct {
  Index lead_bytes = 0;    ///< How far ahead to prefetch along each run of B.
  Index next_b_bytes = 0;  ///< Where the next call's B starts, relative to this one's.
};

/// The rows of a row-major B that one strip streams at a time.
inline constexpr int kFewStreams = 8;

/// Rows of B up to this length are too short to be streams of their own.
inline constexpr Index kShortRowBytes = 1024;

/// B is row-major or from `pack_weights`. `vectors` must fill whole panels.
struct StreamedProduct : ProductFromMemory {
  bool b_is_packed = false;
  Index b_row_stride = 0;             ///< In elements, if B is row-major.
  std::byte* panel_buffer = nullptr;  ///< Room for the words of one panel.
};

/// B's columns are contiguous, and the sums are dot products along K. The padding of `out` is not
/// written. A `lead_bytes` of 0 says that B is in cache.
struct DotProduct : ProductFromMemory {
  Index cols = 0, depth = 0;
  Matrix b_columns{};  ///< One row for each column of B. Used instead of `b` and `vectors`.
};

/// Everything that multiplies one input type.
struct ProductKernels {
  DType operand, sum;
  Index word_bytes, group;  ///< `group` is the operands in a word.
  Index lanes, tile_rows, tile_vectors;
  Index dot_rows;       ///< The rows of the tallest tile in `multiply_dots`.
  bool rounds_to_bf16;  ///< Whether `multiply` can store its sums as bf16.
  bool masks_lanes;     ///< Whether a part of a vector is as cheap to store as all of it.

  /// Turns `rows`×`depth` elements into rows of words, zero-padded to whole vectors.
  void (*pack_rows)(const Matrix& source, Index rows, Index depth, Rows target);
  /// Turns `depth`×`cols` elements into panels, zero-padded to whole words and vectors.
  void (*pack_panels)(const Matrix& source, Index depth, Index cols, Panels target);
  /// Narrows `vectors` vectors of words to the input type, in which weights are stored.
  void (*pack_weights)(const std::byte* words, Index vectors, void* target);
  /// Null unless B is stored with an offset. Gives what each row of sums must start from.
  void (*find_row_offsets)(Rows a, Index rows, Index steps, void* offsets);

  void (*multiply)(const TileProduct&);
  void (*multiply_streamed)(const StreamedProduct&);
  void (*multiply_dots)(const DotProduct&);

  /// Runs the instruction alone, from registers. Returns the operations done.
  double (*spin_at_peak)(Index repeats);

  TW_INLINE Index vector_bytes() const { return lanes * word_bytes; }
  TW_INLINE Index panel_cols() const { return tile_vectors * lanes; }
  TW_INLINE Index panel_bytes() const { return tile_vectors * vector_bytes(); }
  TW_INLINE Index steps_for(Index depth) const { return (depth + group - 1) >> (group / 2); }
  TW_INLINE Index vectors_for(Index cols) const {
    return (cols + lanes - 1) >> __builtin_ctzll(lanes);
  }
  /// A stride for rows of `count` words or sums that spreads them over the cache's sets.
  TW_INLINE Index row_bytes_for(Index count) const {
    const Index lines = ceil_div(count * word_bytes, kCacheLineBytes);
    return (lines % 8 == 0 ? lines + 1 : lines) * kCacheLineBytes;
  }
  TW_INLINE Matrix as_matrix(Rows rows) const {
    return {rows.data, sum, rows.stride / word_bytes, 1};
  }
  TW_INLINE Matrix as_operands(Rows rows) const {
    return {rows.data, operand, rows.stride / word_bytes * group, 1};
  }
  TW_INLINE Panels as_panels(Rows rows) const { return {rows.data, rows.stride, panel_bytes()}; }
  /// Whether the kernels can read this matrix's rows of `depth` elements as words, unpacked.
  TW_INLINE bool reads_in_place(const Matrix& a, Index depth) const {
    return a.dtype == operand && a.col_stride == 1 && (depth & (group - 1)) == 0;
  }
};

/// Element-wise work on rows of one type of sum. A `Matrix` here has any strides, and the sum's
/// type or a narrower floating one.
struct SumKernels {
  /// Pads with zeros to whole vectors. Also reads booleans, as zero or not.
  void (*read)(const Matrix& source, Index rows, Index cols, Rows sums);
  void (*write)(Rows sums, Index rows, Index cols, const Matrix& target);
  /// sums = alpha·sums + beta·other, or just alpha·sums if `other.data` is null.
  void (*scale_add)(Rows sums, Index rows, Index cols, double alpha, double beta,
                    const Matrix& other);
  void (*activate)(Rows sums, Index rows, Index cols, Activation activation);
};

TW_DECLARE_KERNELS(const ProductKernels* product_kernels(DType input));
TW_DECLARE_KERNELS(const SumKernels* sum_kernels(DType sum));

/// Null for a type that has no product: all but fp32, fp64, bf16, fp16 and int8.
const ProductKernels* find_product_kernels(Isa isa, DType input);
const SumKernels& find_sum_kernels(Isa isa, DType sum);

}  // namespace tilewright
