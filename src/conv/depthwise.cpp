// Depthwise convolution. Its products are too thin for the tile multiply, so it has its own
// kernels.
#include <algorithm>
#include <cstring>

#include "base/memory.hpp"
#include "conv/filters.hpp"
#include "conv/images.hpp"
#include "conv/method.hpp"
#include "parallel/parallel.hpp"

namespace tilewright::conv {
namespace {

/// With several filters for each channel, the first filters of all channels form one convolution,
/// the second ones another, and so on. Their outputs interleave.
Problem with_interleaved_outputs(Problem problem) {
  problem.layouts.out.channel_stride *= problem.filters;
  problem.layouts.residual.channel_stride *= problem.filters;
  return problem;
}

/// Prepared filters are [filter of a channel][vector of channels][tap].
class Depthwise final : public Method {
 public:
  Depthwise(const Problem& problem, Isa isa, bool prepared);

  std::string describe() const override {
    return concat("depthwise, ", boxes_.count(), " boxes of ", boxes_[0].pixels(), " pixels by ",
                  block_channels_, " channels, ", reads_in_place_ ? "in place" : "staged", ", ",
                  workers_, " threads");
  }
  int filter_form() const override { return 1; }
  void prepare(const View& weights, std::byte* filters) const override;
  bool run(const Operands& operands, const Resources& resources) const override;

 private:
  bool choose_kernel(Isa isa, DType dtype);
  void run_box(const Operands& operands, DepthwiseProduct product, const Box& box, Range channels,
               std::byte* scratch) const;

  const Problem problem_;
  const ProductKernels& vectors_;
  const SumKernels& sums_;
  const bool prepared_;
  bool handles_padding_ = false, reads_in_place_ = false, writes_in_place_ = false;
  DepthwiseKernel kernel_ = nullptr;
  int workers_ = 1;
  BoxGrid boxes_;
  Stager stager_;
  Index block_channels_ = 0, sums_offset_ = 0, worker_bytes_ = 0;
  Index set_bytes_ = 0, zeros_offset_ = 0, bias_offset_ = 0, filters_offset_ = 0;
};

Depthwise::Depthwise(const Problem& problem, Isa isa, bool prepared)
    : problem_(with_interleaved_outputs(problem)),
      vectors_(*find_product_kernels(isa, DType::f32)),
      sums_(find_sum_kernels(isa, DType::f32)),
      prepared_(prepared) {
  const Axis &rows = problem.rows, &cols = problem.cols;
  const Index channels = problem.groups, lanes = vectors_.lanes;
  // Half types are worked on in place on both sides, or on neither.
  if (!choose_kernel(isa, problem.layouts.x.dtype) || !reads_in_place_ || !writes_in_place_) {
    choose_kernel(isa, DType::f32);
  }

  const bool planar = problem.layouts.x.channel_stride != 1;
  const bool buffers = !reads_in_place_ || !writes_in_place_;
  block_channels_ = even_block(channels, planar ? 16 : buffers ? 128 : channels, lanes);
  const double outputs = problem.pixels() * static_cast<double>(round_up(channels, lanes));
  // Memory, and not the multiply-adds, sets the time of small filters.
  workers_ = workers_for_products(outputs * static_cast<double>(problem.taps() + 16), vectors_);
  const Index inputs_each = lesser(rows.stride, rows.taps) * lesser(cols.stride, cols.taps);
  const Index cached = cpu_info().l2_bytes / 4 / (block_channels_ * 4 * (inputs_each + 1));
  const auto share =
      static_cast<Index>(outputs / static_cast<double>(block_channels_ * 4 * workers_));
  const Index pixels = lesser(buffers ? greater(cached, 64) : share,
                              workers_ > 1 ? share : rows.output * cols.output);
  boxes_ = BoxGrid(problem, std::clamp<Index>(greater(pixels, lesser(cols.output, 64)), 1,
                                              rows.output * cols.output));

  const Box box = boxes_[0];
  if (!reads_in_place_) {
    stager_ = Stager({rows, box.rows.size()}, {cols, box.cols.size(), planar}, isa, DType::f32,
                     block_channels_, false);
  }
  set_bytes_ =
      checked_product(kOperation, round_up(channels, lanes) * problem.taps(), sizeof(float));
  filter_bytes_ = checked_product(kOperation, problem.filters, set_bytes_);
  ScratchLayout worker(kOperation), all(kOperation);
  worker.add(stager_.image_bytes(), 1);
  sums_offset_ =
      worker.add(writes_in_place_ ? 0 : box.pixels(), vectors_.row_bytes_for(block_channels_));
  worker_bytes_ = worker.bytes();
  all.add(workers_, worker_bytes_);
  zeros_offset_ = all.add(lanes, sizeof(float));
  bias_offset_ = all.add(round_up(channels, lanes), sizeof(float));
  filters_offset_ = all.add(prepared ? 0 : filter_bytes_, 1);
  scratch_bytes_ = all.bytes();
}

/// For images of `dtype`. Returns false if there is none.
bool Depthwise::choose_kernel(Isa isa, DType dtype) {
  const Axis &rows = problem_.rows, &cols = problem_.cols;
  const DepthwiseKernels* kernels = TW_SELECT_KERNELS_NO_DOT(isa, depthwise_kernels)(dtype);
  if (kernels == nullptr) return false;
  const DepthwiseKernel sliding =
      cols.dilation == 1 ? kernels->find_sliding(cols.taps, cols.stride) : nullptr;
  kernel_ = sliding != nullptr ? sliding : kernels->general;
  handles_padding_ = sliding != nullptr
                         ? greater(cols.padding, cols.padding_after()) <= cols.taps / 2
                         : !rows.is_padded() && !cols.is_padded();
  const Index channels = problem_.groups, unit = channel_unit(isa);
  reads_in_place_ = has_vectors(problem_.layouts.x, channels, unit, dtype) && handles_padding_;
  writes_in_place_ = finishes_in_place(problem_, channels, unit, dtype);
  return true;
}

void Depthwise::prepare(const View& weights, std::byte* filters) const {
  const Index lanes = vectors_.lanes;
  for (Index set = 0; set < problem_.filters; ++set, filters += set_bytes_) {
    View members = weights;
    members.data = tap_of(weights, 0, set).data;
    members.strides[0] *= problem_.filters;
    for (Index channel = 0; channel < problem_.groups; channel += lanes) {
      read_taps(sums_, members, {channel, lesser(channel + lanes, problem_.groups)}, {0, 1},
                {filters + channel * problem_.taps() * sizeof(float), vectors_.vector_bytes()});
    }
  }
}

void Depthwise::run_box(const Operands& operands, DepthwiseProduct product, const Box& box,
                        Range channels, std::byte* scratch) const {
  const Axis &rows = problem_.rows, &cols = problem_.cols;
  const Index image = box.images.begin;
  if (reads_in_place_) {
    product.source = {pixels_of(operands.x, image, 0, 0, channels.begin), rows.input, cols.input,
                      box.rows.begin * rows.stride - rows.padding,
                      box.cols.begin * cols.stride - cols.padding};
  } else {
    product.source = stager_.stage_window(operands.x, image, channels, box.rows, box.cols, scratch,
                                          handles_padding_);
  }
  const float* bias = product.target.bias + channels.begin;
  const Rows sums{scratch + sums_offset_, vectors_.row_bytes_for(block_channels_)};
  product.target = writes_in_place_
                       ? destination_of(operands, problem_.activation, box, channels.begin)
                       : destination_of(sums, box);
  product.target.bias = bias;
  product.channels = channels.size();
  product.filters += channels.begin * problem_.taps() * sizeof(float);
  kernel_(product);
  if (!writes_in_place_) finish_box(sums_, problem_, operands, box, channels, sums);
}

bool Depthwise::run(const Operands& operands, const Resources& resources) const {
  std::byte* filters = prepared_ ? resources.filters : resources.scratch + filters_offset_;
  if (!prepared_) prepare(resources.weights, filters);
  std::byte* zeros = resources.scratch + zeros_offset_;
  std::memset(zeros, 0, vectors_.vector_bytes());
  const Axis &rows = problem_.rows, &cols = problem_.cols;
  std::byte* bias = resources.scratch + bias_offset_;
  // From the shared cache, the hardware fetches well enough.
  const double cached_bytes = static_cast<double>(cpu_info().l3_bytes) / 4;
  DepthwiseProduct shared{.target = {.bias = reinterpret_cast<float*>(bias)},
                          .filter_rows = rows.taps,
                          .filter_cols = cols.taps,
                          .row_step = reads_in_place_ ? rows.stride : stager_.rows().stride,
                          .col_step = reads_in_place_ ? cols.stride : stager_.cols().stride,
                          .row_dilation = reads_in_place_ ? rows.dilation : stager_.rows().dilation,
                          .col_dilation = reads_in_place_ ? cols.dilation : stager_.cols().dilation,
                          .filters = filters,
                          .zeros = zeros,
                          .is_cold = reads_in_place_ && problem_.image_bytes() > cached_bytes};
  const Index blocks = ceil_div(problem_.groups, block_channels_);
  for (Index set = 0; set < problem_.filters; ++set, shared.filters += set_bytes_) {
    sums_.read({resources.bias + set, DType::f32, 0, problem_.filters}, 1, problem_.groups, {bias});
    Operands members = operands;
    for (Images* images : {&members.out, &members.residual}) {
      if (images->data != nullptr) images->data = images->pixels(0, 0, 0, set).data;
      images->channel_stride *= problem_.filters;
    }
    parallel_for(boxes_.count() * blocks, workers_, [&](Index task, int worker) {
      const Index first = task % blocks * block_channels_;
      run_box(members, shared, boxes_[task / blocks],
              {first, lesser(first + block_channels_, problem_.groups)},
              resources.scratch + worker * worker_bytes_);
    });
  }
  return true;
}

}  // namespace

std::unique_ptr<Method> plan_depthwise(const Problem& problem, Isa isa, bool prepared) {
  return std::make_unique<Depthwise>(problem, isa, prepared);
}

}  // namespace tilewright::conv
