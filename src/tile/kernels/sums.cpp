// Element-wise kernels on rows of sums: what comes before and after a product.
#include "simd/atoms.hpp"
#include "simd/math.hpp"
#include "tile/kernels.hpp"
#include "tile/kernels/gather.hpp"

namespace tilewright::TW_ISA {
namespace {

/// Calls `visit` with the matrix's address as a pointer to its element type.
template <class Sum, class Visit>
TW_INLINE void with_elements(const Matrix& matrix, const Visit& visit) {
  if constexpr (std::is_same_v<Sum, float>) {
    if (matrix.dtype == DType::bf16) return visit(static_cast<BFloat16*>(matrix.data));
    if (matrix.dtype == DType::f16) return visit(static_cast<Float16*>(matrix.data));
  } else if constexpr (std::is_same_v<Sum, double>) {
    if (matrix.dtype == DType::f32) return visit(static_cast<float*>(matrix.data));
  }
  visit(static_cast<Sum*>(matrix.data));
}

/// Whether going down the columns is what reads or writes whole vectors.
TW_INLINE bool is_column_major(const Matrix& matrix, Index rows) {
  return matrix.col_stride != 1 && matrix.col_stride != 0 && matrix.row_stride == 1 && rows > 2;
}

template <class Sum, class T>
void read_elements(const T* elements, Matrix source, Index rows, Index cols, Rows sums) {
  constexpr Index kSide = kLanes<Sum>;
  const bool transposing = is_column_major(source, rows);
  if (transposing) source = source.transposed();
  const Index lines = transposing ? cols : rows, length = transposing ? rows : cols;
  const auto read = [=](Index line, Index v, auto inside) TW_INLINE_LAMBDA {
    const T* start = elements + line * source.row_stride;
    if (inside) return load_widened<Sum>(start + v * kSide);
    return load_widened<Sum>(start + v * kSide * source.col_stride, source.col_stride,
                             length - v * kSide);
  };
  const auto write = [=](Index row, Index v, Vec<Sum> value, auto /*place*/)
                         TW_INLINE_LAMBDA { store(sums.row<Sum>(row) + v * kSide, value); };
  Extent vectors = extent_of(length, kSide);
  if (source.col_stride != 1) vectors.whole = 0;
  if (transposing) return transpose_vectors<Vec<Sum>>({lines, lines}, vectors, rows, read, write);
  copy_vectors({lines, lines}, vectors, read, write);
}

template <class Sum>
void read(const Matrix& source, Index rows, Index cols, Rows sums) {
  const auto run = [&](const auto* elements)
                       TW_INLINE_LAMBDA { read_elements<Sum>(elements, source, rows, cols, sums); };
  if constexpr (std::is_floating_point_v<Sum>) {
    if (source.dtype == DType::boolean) return run(static_cast<const bool*>(source.data));
  }
  with_elements<Sum>(source, run);
}

template <class Sum, class T>
void write_elements(Rows sums, Index rows, Index cols, Matrix target, T* elements) {
  constexpr Index kSide = kLanes<Sum>;
  const bool transposing = is_column_major(target, rows);
  if (transposing) target = target.transposed();
  const Index length = transposing ? rows : cols;
  const auto read = [=](Index row, Index v, auto /*place*/)
                        TW_INLINE_LAMBDA { return load(sums.row<Sum>(row) + v * kSide); };
  const auto write = [=](Index line, Index v, Vec<Sum> value, auto inside) TW_INLINE_LAMBDA {
    T* start = elements + line * target.row_stride;
    // Blocks of rows usually follow each other, and these lines then arrive during the next
    // product.
    if (!transposing)
      prefetch_far(start, (rows * target.row_stride + v * kSide) * Index{sizeof(T)});
    if (inside) return store_narrowed(start + v * kSide, value);
    store_narrowed(start + v * kSide * target.col_stride, value, target.col_stride,
                   length - v * kSide);
  };
  Extent vectors = extent_of(cols, kSide);
  if (target.col_stride != 1) vectors.whole = 0;
  if (transposing) return transpose_vectors<Vec<Sum>>({rows, rows}, vectors, cols, read, write);
  copy_vectors({rows, rows}, vectors, read, write);
}

template <class Sum>
void write(Rows sums, Index rows, Index cols, const Matrix& target) {
  with_elements<Sum>(target, [&](auto* elements) TW_INLINE_LAMBDA {
    write_elements<Sum>(sums, rows, cols, target, elements);
  });
}

/// Replaces each vector of sums by `change(vector, row, col)`.
template <class Sum, class Change>
TW_INLINE void update(Rows sums, Index rows, Index cols, const Change& change) {
  for (Index row = 0; row < rows; ++row) {
    Sum* line = sums.row<Sum>(row);
    for (Index col = 0; col < cols; col += kLanes<Sum>) {
      store(line + col, change(load(line + col), row, col));
    }
  }
}

template <class Sum>
void scale_add(Rows sums, Index rows, Index cols, double alpha, double beta, const Matrix& other) {
  // Integer sums wrap around.
  using Lane = std::conditional_t<std::is_integral_v<Sum>, std::uint32_t, Sum>;
  using V = Vec<Lane>;
  const V own = splat<Lane>(static_cast<Sum>(alpha)), added = splat<Lane>(static_cast<Sum>(beta));
  if (other.data == nullptr) {
    return update<Sum>(sums, rows, cols, [=](Vec<Sum> sum, Index, Index) TW_INLINE_LAMBDA {
      return as<V>(sum) * own;
    });
  }
  const Index row_stride = other.row_stride, col_stride = other.col_stride;
  with_elements<Sum>(other, [&](const auto* elements) TW_INLINE_LAMBDA {
    update<Sum>(sums, rows, cols, [=](Vec<Sum> sum, Index row, Index col) TW_INLINE_LAMBDA {
      const auto* start = elements + row * row_stride + col * col_stride;
      return fma(as<V>(sum), own, as<V>(load_widened<Sum>(start, col_stride, cols - col)) * added);
    });
  });
}

template <class Sum>
void activate(Rows sums, Index rows, Index cols, Activation activation) {
  using V = Vec<Sum>;
  const auto apply = [&](const auto& function) TW_INLINE_LAMBDA {
    update<Sum>(sums, rows, cols,
                [&](V sum, Index, Index) TW_INLINE_LAMBDA { return function(sum); });
  };
  if (activation == Activation::relu) apply([](V x) TW_INLINE_LAMBDA { return relu(x); });
  if constexpr (std::is_floating_point_v<Sum>) {
    if (activation == Activation::relu6) {
      apply([](V x) TW_INLINE_LAMBDA { return min(splat<Sum>(6), relu(x)); });
    }
    if (activation == Activation::gelu) apply([](V x) TW_INLINE_LAMBDA { return gelu(x); });
    if (activation == Activation::silu) apply([](V x) TW_INLINE_LAMBDA { return silu(x); });
    if (activation == Activation::gelu_tanh) {
      apply([](V x) TW_INLINE_LAMBDA { return gelu_tanh(x); });
    }
  }
}

template <class Sum>
constexpr SumKernels kSumKernels = {read<Sum>, write<Sum>, scale_add<Sum>, activate<Sum>};

}  // namespace

const SumKernels* sum_kernels(DType sum) {
  if (sum == DType::f32) return &kSumKernels<float>;
#if !defined(__AVX512BF16__)
  if (sum == DType::f64) return &kSumKernels<double>;
  if (sum == DType::i32) return &kSumKernels<std::int32_t>;
#endif
  return nullptr;
}

}  // namespace tilewright::TW_ISA
