#include "tile/block_product.hpp"

#include "base/memory.hpp"
#include "tilewright/runtime.hpp"

namespace tilewright {
namespace {

Index tune(const char* name, Index value) { const char* v = getenv(name); return v ? atol(v) : value; }
#define TUNE(name, value) ([] { static Index v = tune(name, value); return v; }())

// Depths fix the order of sums, so they are constants and not taken from the caches. All are
// empirical.
#define kPackedDepthBytes TUNE("KC", 1536)
#define kDotDepthBytes TUNE("KD", 4096)
#define kStreamsOfOneStrip TUNE("S1", 8)
#define kStreamsOfManyStrips TUNE("S2", 32)
#define kPrepackedSteps TUNE("SP", 64)
constexpr Index kCachedSteps = 128;

// A B up to this size is taken to be in a cache.
constexpr Index kCachedBytes = Index{256} << 10;

// Enough rows to make packing B a percent of the work.
constexpr Index kPackedRows = 1152;
// Rows that are packed, multiplied and finished together, while they are in cache.
#define kGroupRows TUNE("GR", 48)

}  // namespace

const char* name_of(Method method) {
  return method == Method::packed ? "packed" : method == Method::streamed ? "streamed" : "dots";
}

/// One block of K for one block of the output.
struct BlockProduct::Pass {
  const Matrix& b;
  Range cols, depth;
  std::byte* b_buffer;
};

BlockProduct::BlockProduct(const ProductKernels& products, const SumKernels& sums, DType input,
                           Method method, Index rows, Index depth, Index cols, bool prepacked)
    : products_(&products),
      sums_(&sums),
      input_(input),
      method_(method),
      prepacked_(prepacked),
      b_is_cold_(static_cast<double>(depth) * static_cast<double>(cols * size_of(input)) >
                 kCachedBytes),
      depth_(depth) {
  choose_blocks(rows, cols);
  const Index steps = products.steps_for(block_depth_);
  const Index b_cols = method == Method::packed ? max_cols_ : products.panel_cols();
  ScratchLayout layout("matmul");
  layout.add(method == Method::dots ? 0 : steps * b_cols, products.word_bytes);
  a_offset_ = layout.add(group_rows_, products.row_bytes_for(steps));
  sums_offset_ =
      layout.add(depth > block_depth_ ? max_rows_ : group_rows_, products.row_bytes_for(max_cols_));
  row_offsets_offset_ = layout.add(group_rows_, products.word_bytes);
  scratch_bytes_ = layout.bytes();
}

void BlockProduct::choose_blocks(Index rows, Index cols) {
  const ProductKernels& kernels = *products_;
  const Index panel = kernels.panel_cols(), l2_bytes = cpu_info().l2_bytes;
  const bool one_strip = rows <= kernels.tile_rows;
  group_rows_ = lesser(rows, kGroupRows);
  max_rows_ = method_ == Method::packed ? lesser(rows, kPackedRows) : group_rows_;
  Index col_limit = 0;
  if (method_ == Method::packed) {
    const Index limit = kPackedDepthBytes / kernels.word_bytes * kernels.group;
    // A little over the limit is cheaper than a second pass.
    block_depth_ = even_block(depth_, depth_ <= limit * 4 / 3 ? depth_ : limit, 4 * kernels.group);
    const Index col_bytes = greater(kernels.steps_for(block_depth_), 128) * kernels.word_bytes;
    col_limit = l2_bytes * TUNE("L2", 50) / 100 / col_bytes;
  } else if (method_ == Method::dots) {
    // One strip reads whole columns, in the longest runs. More need the columns to stay in L1.
    const Index limit = (rows <= 2 ? 8 : 1) * kDotDepthBytes / kernels.word_bytes * kernels.group;
    block_depth_ = even_block(depth_, limit, 64);
    col_limit = TUNE("ND", 512);
  } else if (prepacked_) {
    block_depth_ = even_block(depth_, kPrepackedSteps * kernels.group, kernels.group);
    col_limit = 1024;
  } else {
    // Each row of B is a stream of its own, and the sums are reloaded after each block of them.
    const Index streams = one_strip ? kStreamsOfOneStrip : kStreamsOfManyStrips;
    block_depth_ = lesser(round_up(greater(depth_, 1), kernels.group),
                          b_is_cold_ ? greater(streams, streams / 2 * kernels.group) : kCachedSteps);
    col_limit = lesser(TUNE("NS", 4096), l2_bytes / 4 / (group_rows_ * kernels.word_bytes));
  }
  max_cols_ = cols <= col_limit ? kernels.vectors_for(cols + panel - 1) / kernels.tile_vectors * panel
                                : even_block(cols, greater(round_down(col_limit, panel), panel), panel);
  max_cols_ = lesser(max_cols_, round_up(cols, panel));
}

/// The pass's B as panels of words, from its column `first_col` on.
Panels BlockProduct::prepare_b(const Pass& pass, Index first_col) const {
  const ProductKernels& kernels = *products_;
  const Index steps = kernels.steps_for(pass.depth.size()), cols = pass.cols.end - first_col;
  const Panels buffer{pass.b_buffer, kernels.panel_bytes(), steps * kernels.panel_bytes()};
  if (!prepacked_) {
    kernels.pack_panels(pass.b.at(pass.depth.begin, first_col), pass.depth.size(), cols, buffer);
    return buffer;
  }
  const Index panel = kernels.panel_cols(), stride = weight_panel_bytes(kernels, input_, depth_);
  const Matrix panels = Matrix{pass.b.data, input_, stride / size_of(input_), 1}.at(
      first_col / panel, pass.depth.begin * panel);
  if (input_ == kernels.operand) return {rows_of(panels).data, buffer.step_stride, stride};
  kernels.pack_rows(panels, ceil_div(cols, panel), steps * kernels.group * panel,
                    {buffer.data, buffer.panel_stride});
  return buffer;
}

void BlockProduct::multiply_streamed(const Pass& pass, TileProduct product) const {
  const ProductKernels& kernels = *products_;
  const Index panel = kernels.panel_cols(), element = size_of(input_);
  StreamedProduct stream{product};
  stream.panel_buffer = pass.b_buffer;
  stream.b_is_packed = prepacked_;
  Index streamed_cols = 0;
  if (prepacked_) {
    const Index step_bytes = kernels.group * panel * element;
    const Index stride = weight_panel_bytes(kernels, input_, depth_);
    streamed_cols = pass.cols.size() / panel * panel;
    stream.b = {static_cast<std::byte*>(pass.b.data) + pass.cols.begin / panel * stride +
                    pass.depth.begin * panel * element,
                step_bytes, stride};
    stream.next_b_bytes = TUNE("PA", 2048);
  } else if (pass.depth.size() % kernels.group == 0) {
    const Rows b = rows_of(pass.b.at(pass.depth.begin, pass.cols.begin));
    streamed_cols = pass.cols.size() / panel * panel;
    stream.b = {b.data, kernels.group * b.stride, panel * element};
    stream.b_row_stride = pass.b.row_stride;
    stream.next_b_bytes = pass.depth.size() * b.stride;
  }
  stream.vectors = kernels.vectors_for(streamed_cols);
  if (streamed_cols > 0) kernels.multiply_streamed(stream);

  // Ragged edges go through packing, a panel at a time.
  for (Index col = streamed_cols; col < pass.cols.size(); col += panel) {
    const Range cols{pass.cols.begin + col, lesser(pass.cols.begin + col + panel, pass.cols.end)};
    const Index offset = col * kernels.word_bytes;
    product.b = prepare_b({pass.b, cols, pass.depth, pass.b_buffer}, cols.begin);
    product.vectors = kernels.vectors_for(cols.size());
    product.out = stream.out.from(0, offset);
    if (stream.addend.data != nullptr) product.addend = stream.addend.from(0, offset);
    kernels.multiply(product);
  }
}

void BlockProduct::multiply_dots(const Pass& pass, const TileProduct& product) const {
  DotProduct dots{product};
  dots.cols = pass.cols.size();
  dots.depth = pass.depth.size();
  dots.b_columns = pass.b.at(pass.depth.begin, pass.cols.begin).transposed();
  dots.b_is_cold = b_is_cold_;
  const Index next = pass.depth.end < depth_ ? dots.depth
                                             : dots.cols * pass.b.col_stride - pass.depth.begin;
  dots.next_b_bytes = next * size_of(input_);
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
    sums_->scale_add(sums, height, width, alpha, operands.beta, operands.beta != 0 ? out : Matrix{});
  }
  if (operands.activation != Activation::none) {
    sums_->activate(sums, height, width, operands.activation);
  }
  sums_->write(sums, height, width, out);
}

void BlockProduct::run(const ProductOperands& operands, Range rows, Range cols,
                       std::byte* scratch) const {
  const ProductKernels& kernels = *products_;
  const Matrix &bias = operands.bias, &out = operands.out;
  const bool one_pass = depth_ <= block_depth_, has_bias = bias.data != nullptr;
  const Rows a_buffer{scratch + a_offset_, kernels.row_bytes_for(kernels.steps_for(block_depth_))};
  const Rows sums{scratch + sums_offset_, kernels.row_bytes_for(cols.size())};

  // Tiles write the output themselves if it is plain sums with at most one thing to add.
  const auto is_sums = [&](const Matrix& m) { return m.dtype == kernels.sum && m.col_stride == 1; };
  const bool direct = is_sums(out) && (cols.size() & (kernels.lanes - 1)) == 0 &&
                      operands.alpha == 1 && operands.activation == Activation::none &&
                      (operands.beta == 0 || operands.beta == 1) && (!has_bias || is_sums(bias)) &&
                      !one_pass + has_bias + (operands.beta != 0) <= 1;

  for (Index k = 0; k == 0 || k < depth_; k += block_depth_) {
    const Pass pass{operands.b, cols, {k, lesser(k + block_depth_, depth_)}, scratch};
    const Index depth = pass.depth.size();
    const bool last = pass.depth.end == depth_;
    TileProduct product{.vectors = kernels.vectors_for(cols.size()),
                        .steps = kernels.steps_for(depth),
                        .row_offsets = scratch + row_offsets_offset_};
    if (method_ == Method::packed) product.b = prepare_b(pass, cols.begin);

    for (Index row = rows.begin; row < rows.end; row += group_rows_) {
      product.rows = lesser(group_rows_, rows.end - row);
      const Matrix a = operands.a.at(row, k);
      // Where many strips take turns in L1, rows of a power-of-two stride would evict each other.
      const bool rereads = method_ != Method::packed && b_is_cold_ && product.rows > 1;
      const bool in_place = kernels.reads_in_place(a, depth) && !rereads;
      product.a = in_place ? rows_of(a) : a_buffer;
      if (!in_place) kernels.pack_rows(a, product.rows, depth, a_buffer);
      if (kernels.find_row_offsets != nullptr) {
        kernels.find_row_offsets(product.a, product.rows, product.steps,
                                 scratch + row_offsets_offset_);
      }

      product.out = sums.from(one_pass ? 0 : row - rows.begin);
      product.addend = k > 0 ? product.out : Rows{};
      if (last && direct) {
        product.out = rows_of(out.at(row, cols.begin));
        if (has_bias) product.addend = rows_of(bias.at(row, cols.begin));
        if (operands.beta != 0) product.addend = product.out;
      }
      product.out_is_cold = method_ == Method::packed && (direct || !one_pass);

      if (method_ == Method::packed) kernels.multiply(product);
      if (method_ == Method::streamed) multiply_streamed(pass, product);
      if (method_ == Method::dots) multiply_dots(pass, product);
      if (last && !direct) finish(operands, product.out, {row, row + product.rows}, cols);
    }
  }
}

}  // namespace tilewright
