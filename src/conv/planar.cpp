// A 1×1 convolution on planar images is a plain product, filters times planes. Its vectors run
// along the pixels, so nothing is transposed.
#include "base/memory.hpp"
#include "conv/filters.hpp"
#include "conv/method.hpp"
#include "parallel/parallel.hpp"
#include "tile/block_product.hpp"

namespace tilewright::conv {
namespace {

class Planar final : public Method {
 public:
  Planar(const Problem& problem, Isa isa);

  std::string describe() const override {
    return concat("products on planes, ", row_blocks_, " by ", col_blocks_, " blocks each, ",
                  workers_, " threads");
  }
  // It reads the filters where they are.
  int filter_form() const override { return -1; }
  void prepare(const View& /*weights*/, std::byte* /*filters*/) const override {}
  bool run(const Operands& operands, const Resources& resources) const override;

 private:
  const Problem problem_;
  const Index pixels_;
  BlockProduct product_;
  int workers_ = 1;
  Index panel_cols_ = 0, row_blocks_ = 0, col_blocks_ = 0;
};

Planar::Planar(const Problem& problem, Isa isa)
    : problem_(problem),
      pixels_(problem.rows.output * problem.cols.output),
      product_(isa, tilewright::Method::packed,
               {problem.layouts.x.dtype, problem.filters, problem.channels, pixels_}) {
  const ProductKernels& kernels = *find_product_kernels(isa, problem.layouts.x.dtype);
  // Thin products take as long as their copies.
  constexpr Index kCopyDepth = 8;
  const auto each_pixel = (problem.channels + kCopyDepth) * (problem.filters + kCopyDepth);
  workers_ = workers_for_products(
      problem.pixels() * static_cast<double>(problem.groups * each_pixel), kernels);
  panel_cols_ = kernels.panel_cols();
  const Index products = problem.images * problem.groups;
  row_blocks_ = ceil_div(problem.filters, product_.max_rows());
  col_blocks_ = ceil_div(pixels_, product_.max_cols());
  // Cutting the longer side repeats less work on the operands.
  Index& blocks = pixels_ / col_blocks_ > problem.filters / row_blocks_ ? col_blocks_ : row_blocks_;
  blocks *= filter_parts(products * row_blocks_ * col_blocks_, workers_, workers_);
  scratch_bytes_ = checked_product(kOperation, workers_, product_.scratch_bytes());
}

bool Planar::run(const Operands& operands, const Resources& resources) const {
  const Index blocks = row_blocks_ * col_blocks_;
  parallel_for(problem_.images * problem_.groups * blocks, workers_, [&](Index task, int worker) {
    const Index image = task / blocks / problem_.groups, group = task / blocks % problem_.groups;
    const Index filter = group * problem_.filters;
    const Range rows = split_range(problem_.filters, row_blocks_, task % row_blocks_);
    const Range cols = split_range(pixels_, col_blocks_, task % blocks / row_blocks_, panel_cols_);
    if (rows.empty() || cols.empty()) return;
    const ProductOperands matrices{
        .a = tap_of(resources.weights, 0, filter).transposed(),
        .b = operands.x.pixels(image, 0, 0, group * problem_.channels).transposed(),
        .bias = {resources.bias + filter, DType::f32, 1, 0},
        .out = operands.out.pixels(image, 0, 0, filter).transposed(),
        .activation = problem_.activation};
    product_.run(matrices, rows, cols, resources.scratch + worker * product_.scratch_bytes());
  });
  return true;
}

}  // namespace

std::unique_ptr<Method> plan_planar(const Problem& problem, Isa isa) {
  return std::make_unique<Planar>(problem, isa);
}

}  // namespace tilewright::conv
