#include "tile/block_product.hpp"

namespace tilewright {
namespace {

// Products up to this depth are shallow.
constexpr Index kShallowSteps = 32;
// How far ahead each stream is prefetched. The more streams, the shorter, or they crowd L1.
constexpr Index kLeadOfManyBytes = 256, kLeadOfFewBytes = 1024, kLeadOfOneBytes = 8192;

/// Whether a matrix has too many elements to be likely in L2.
bool is_large(Index rows, Index cols) {
  return static_cast<double>(rows) * static_cast<double>(cols) > 48 << 10;
}

}  // namespace

const char* name_of(Method method) {
  return method == Method::packed ? "packed" : method == Method::streamed ? "streamed" : "dots";
}

/// One block of K for one block of the output.
struct BlockProduct::Pass {
  Matrix a, b;  ///< `a` starts at the pass, and `b` at `depth.begin` before it.
  Range cols, depth;
  std::byte* b_buffer;
  Index next_b_bytes;  ///< From this pass's first row of a row-major B to the next one's.
};

/// The pass's B as panels of words, which may be its own rows.
Panels BlockProduct::prepare_b(const Pass& pass, TileProduct& product) const {
  const ProductKernels& kernels = *products_;
  const Index steps = kernels.steps_for(pass.depth.size()), cols = pass.cols.size();
  Panels buffer{pass.b_buffer, kernels.panel_bytes(), steps * kernels.panel_bytes()};
  if (!shape_.prepacked && reads_b_in_place(kernels, pass.b, shape_.rows, cols)) {
    product.spare_lanes = -cols & (kernels.lanes - 1);
    product.b_is_unpadded = product.spare_lanes != 0;
    return kernels.as_panels(rows_of(pass.b.at(pass.depth.begin, pass.cols.begin)));
  }
  if (!shape_.prepacked) {
    buffer.step_stride =
        lesser(buffer.step_stride, kernels.vectors_for(cols) * kernels.vector_bytes());
    kernels.pack_panels(pass.b.at(pass.depth.begin, pass.cols.begin), pass.depth.size(), cols,
                        buffer);
    return buffer;
  }
  const DType input = shape_.input;
  const Index panel = kernels.panel_cols(),
              stride = weight_panel_bytes(kernels, input, shape_.depth);
  const Matrix panels = Matrix{pass.b.data, input, stride / size_of(input), 1}.at(
      pass.cols.begin / panel, pass.depth.begin * panel);
  if (input == kernels.operand) return {rows_of(panels).data, buffer.step_stride, stride};
  kernels.pack_rows(panels, ceil_div(cols, panel), steps * kernels.group * panel,
                    {buffer.data, buffer.panel_stride});
  return buffer;
}

/// Points the product at a group of A's rows as words, packing them only if it must.
void BlockProduct::prepare_a(const Matrix& a, Index depth, std::byte* scratch,
                             TileProduct& product) const {
  const ProductKernels& kernels = *products_;
  // Where many strips take turns in L1, rows of a power-of-two stride would evict each other.
  const bool crowds_l1 = method_ != Method::packed && shape_.b_is_cold && product.rows > 3 &&
                         product.rows <= kGroupRows;
  const bool in_place = kernels.reads_in_place(a, depth) && (a.dtype != shape_.input || !crowds_l1);
  product.a = in_place ? rows_of(a) : Rows{scratch + a_offset_, a_stride_};
  if (!in_place) kernels.pack_rows(a, product.rows, depth, product.a);
  if (kernels.find_row_offsets != nullptr) {
    product.row_offsets = scratch + row_offsets_offset_;
    kernels.find_row_offsets(product.a, product.rows, product.steps, scratch + row_offsets_offset_);
  }
  if (method_ == Method::packed && a.col_stride == 1 && is_large(shape_.rows, shape_.depth)) {
    const Index step_bytes = kernels.group * size_of(a.dtype);
    const Index lead_steps = in_place ? kLeadOfFewBytes / step_bytes : product.steps;
    product.lookahead = {rows_of(a), step_bytes, lesser(lead_steps, product.steps),
                         in_place ? 0 : product.rows};
  }
}

void BlockProduct::multiply_streamed(const Pass& pass, TileProduct product) const {
  const ProductKernels& kernels = *products_;
  const Index panel = kernels.panel_cols(), element = size_of(shape_.input);
  StreamedProduct stream{{product}};
  stream.panel_buffer = pass.b_buffer;
  stream.b_is_packed = shape_.prepacked;
  Index streamed_cols = 0;
  if (shape_.prepacked) {
    const Index step_bytes = kernels.group * panel * element;
    const Index stride = weight_panel_bytes(kernels, shape_.input, shape_.depth);
    streamed_cols = pass.cols.size() / panel * panel;
    stream.b = {static_cast<std::byte*>(pass.b.data) + pass.cols.begin / panel * stride +
                    pass.depth.begin * panel * element,
                step_bytes, stride};
    // Up to two rows take several panels at once.
    stream.lead_bytes = kLeadOfOneBytes / (product.rows <= 2 ? 2 : 1);
    stream.next_b_bytes = product.steps * step_bytes;
  } else if (pass.depth.size() % kernels.group == 0) {
    const Rows b = rows_of(pass.b.at(pass.depth.begin, pass.cols.begin));
    streamed_cols = pass.cols.size() / panel * panel;
    stream.b = {b.data, kernels.group * b.stride, panel * element};
    stream.lead_bytes = kLeadOfManyBytes;
    stream.b_row_stride = pass.b.row_stride;
    stream.next_b_bytes = pass.next_b_bytes;
  }
  stream.vectors = kernels.vectors_for(streamed_cols);
  if (streamed_cols > 0) kernels.multiply_streamed(stream);

  // Ragged edges take the ordinary tiles, a panel at a time.
  for (Index col = streamed_cols; col < pass.cols.size(); col += panel) {
    const Range cols{pass.cols.begin + col, lesser(pass.cols.begin + col + panel, pass.cols.end)};
    const Index offset = col * kernels.word_bytes;
    product.vectors = kernels.vectors_for(cols.size());
    product.spare_lanes = cols.end == pass.cols.end ? stream.spare_lanes : 0;
    product.b = prepare_b({pass.a, pass.b, cols, pass.depth, pass.b_buffer, 0}, product);
    product.out = stream.out.from(0, offset);
    if (stream.addend.data != nullptr) product.addend = stream.addend.from(0, offset);
    kernels.multiply(product);
  }
}

void BlockProduct::multiply_dots(const Pass& pass, const TileProduct& product) const {
  DotProduct dots{{product}};
  dots.cols = pass.cols.size();
  dots.depth = pass.depth.size();
  dots.b_columns = pass.b.at(pass.depth.begin, pass.cols.begin).transposed();
  if (shape_.b_is_cold) dots.lead_bytes = kLeadOfFewBytes * (product.rows > 2 ? 2 : 1);
  const Index next =
      pass.depth.end < shape_.depth ? dots.depth : dots.cols * pass.b.col_stride - pass.depth.begin;
  dots.next_b_bytes = next * size_of(shape_.input);
  products_->multiply_dots(dots);
}

void BlockProduct::finish(const ProductOperands& operands, Rows sums, Range rows,
                          Range cols) const {
  const Index height = rows.size(), width = cols.size();
  const Matrix out = operands.out.at(rows.begin, cols.begin);
  double alpha = operands.alpha;
  if (operands.bias.data != nullptr) {
    sums_->scale_add(sums, height, width, alpha, 1, operands.bias.at(rows.begin, cols.begin));
    alpha = 1;
  }
  if (operands.beta != 0 || alpha != 1) {
    sums_->scale_add(sums, height, width, alpha, operands.beta,
                     operands.beta != 0 ? out : Matrix{});
  }
  if (operands.activation != Activation::none) {
    sums_->activate(sums, height, width, operands.activation);
  }
  sums_->write(sums, height, width, out);
}

/// With few streams, pass i takes row i of each band of B's rows, so that every stream goes on in
/// the next pass where it stopped. Returns the rows in a band, or 0. They are an odd number, which
/// keeps the streams in different cache sets where that is possible.
Index BlockProduct::band_rows(const ProductOperands& operands) const {
  const bool few_streams = method_ == Method::streamed && !shape_.prepacked && shape_.b_is_cold &&
                           block_depth_ <= kFewStreams;
  if (!few_streams || operands.a.dtype != shape_.input || shape_.depth < 4 * block_depth_) return 0;
  return (shape_.depth / block_depth_ - 1) | 1;
}

void BlockProduct::run(const ProductOperands& operands, Range rows, Range cols,
                       std::byte* scratch) const {
  const Index ragged = cols.size() & (products_->panel_cols() - 1);
  if (ragged > 0 && edge_depth_ > block_depth_) {
    BlockProduct edge = *this;
    edge.block_depth_ = edge_depth_;
    if (ragged < cols.size()) run_passes(operands, rows, {cols.begin, cols.end - ragged}, scratch);
    return edge.run_passes(operands, rows, {cols.end - ragged, cols.end}, scratch);
  }
  run_passes(operands, rows, cols, scratch);
}

void BlockProduct::run_passes(const ProductOperands& operands, Range rows, Range cols,
                              std::byte* scratch) const {
  const ProductKernels& kernels = *products_;
  const Matrix &bias = operands.bias, &out = operands.out;
  const Index depth = shape_.depth;
  const bool one_pass = depth <= block_depth_, has_bias = bias.data != nullptr;
  const Rows sums{scratch + sums_offset_, kernels.row_bytes_for(cols.size())};

  // Tiles write the output themselves if it is plain sums with at most one thing to add.
  const auto is_sums = [&](const Matrix& m) { return m.dtype == kernels.sum && m.col_stride == 1; };
  const Index spare_lanes = -cols.size() & (kernels.lanes - 1);
  const bool narrows = kernels.rounds_to_bf16 && method_ == Method::packed &&
                       out.dtype == DType::bf16 && out.col_stride == 1 && operands.beta == 0 &&
                       !has_bias;
  const bool direct = (is_sums(out) || narrows) && (spare_lanes == 0 || kernels.masks_lanes) &&
                      operands.alpha == 1 && operands.activation == Activation::none &&
                      (operands.beta == 0 || operands.beta == 1) && (!has_bias || is_sums(bias)) &&
                      !one_pass + has_bias + (operands.beta != 0) <= 1;

  // A shallow product takes as long to finish as to multiply, unless its sums stay in L1.
  Index group = group_rows_;
  if (method_ == Method::packed && !direct && out.col_stride == 1 &&
      kernels.steps_for(depth) <= kShallowSteps && group * sums.stride > kGroupBytes) {
    group = lesser(group, greater(round_down(kGroupBytes / sums.stride, kernels.tile_rows),
                                  kernels.tile_rows));
  }

  const Index band = band_rows(operands);
  for (Index index = 0, k = 0; k == 0 || k < depth; ++index, k += block_depth_) {
    Pass pass{operands.a.at(0, k),
              operands.b,
              cols,
              {k, lesser(k + block_depth_, depth)},
              scratch,
              block_depth_ * rows_of(operands.b).stride};
    const bool last = pass.depth.end == depth;
    if (index < band) {
      pass = {operands.a.at(0, index),   operands.b.at(index, 0), cols, {0, block_depth_}, scratch,
              rows_of(operands.b).stride};
      pass.a.col_stride *= band;
      pass.b.row_stride *= band;
    }
    TileProduct product{.vectors = kernels.vectors_for(cols.size()),
                        .steps = kernels.steps_for(pass.depth.size()),
                        .out_is_cold = method_ == Method::packed && (direct || !one_pass) &&
                                       is_large(shape_.rows, shape_.cols)};
    if (method_ == Method::packed) product.b = prepare_b(pass, product);

    for (Index row = rows.begin; row < rows.end; row += group) {
      product.rows = lesser(group, rows.end - row);
      prepare_a(pass.a.at(row, 0), pass.depth.size(), scratch, product);
      product.out = sums.from(one_pass ? 0 : row - rows.begin);
      product.addend = k > 0 ? product.out : Rows{};
      if (last && direct) {
        product.out = rows_of(out.at(row, cols.begin));
        product.spare_lanes = spare_lanes;
        product.out_is_bf16 = narrows;
        if (has_bias) product.addend = rows_of(bias.at(row, cols.begin));
        if (operands.beta != 0) product.addend = product.out;
      }

      if (method_ == Method::packed) kernels.multiply(product);
      if (method_ == Method::streamed) multiply_streamed(pass, product);
      if (method_ == Method::dots) multiply_dots(pass, product);
      if (last && !direct) finish(operands, product.out, {row, row + product.rows}, cols);
    }
  }
}

void BlockProduct::run_whole(const ProductOperands& operands, Index rows, Index depth, Index cols,
                             std::byte* scratch) const {
  const BlockProduct smaller = with_depth(depth);
  for (Index row = 0; row < rows; row += max_rows_) {
    for (Index col = 0; col < cols; col += max_cols_) {
      smaller.run(operands, {row, lesser(row + max_rows_, rows)},
                  {col, lesser(col + max_cols_, cols)}, scratch);
    }
  }
}

}  // namespace tilewright
