// Direct convolution as an implicit matrix product. A row of A is an output pixel's inputs, read
// where they lie in the image, and K runs over the taps and then the channels.
#include <algorithm>
#include <utility>
#include <vector>

#include "base/memory.hpp"
#include "conv/images.hpp"
#include "conv/method.hpp"
#include "conv/tune.hpp"
#include "parallel/parallel.hpp"

namespace tilewright::conv {
namespace {

// It fixes the order of the sums and the layout of prepared filters, so it is a constant.
#define kMaxPassSteps TUNE("DP", 512)
// Enough pixels to hide fetching the filters, and few enough for their tables to stay in L1.
#define kMinBoxPixels TUNE("DMIN", 112)
#define kMaxBoxPixels TUNE("DMAX", 1024)

/// A 1×1 convolution without stride or padding sees adjoining rows, and images, as one long row.
Problem with_longest_rows(Problem problem) {
  const auto is_plain = [](const Axis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.input == axis.output && axis.padding == 0;
  };
  const auto& [x, out, residual] = problem.layouts;
  if (!is_plain(problem.rows) || !is_plain(problem.cols)) return problem;
  if (!x.rows_adjoin || !out.rows_adjoin || !residual.rows_adjoin) return problem;
  Index width = problem.rows.input * problem.cols.input;
  if (x.images_adjoin && out.images_adjoin && residual.images_adjoin) {
    width *= std::exchange(problem.images, 1);
  }
  problem.rows = {.input = 1, .output = 1};
  problem.cols = {.input = width, .output = width};
  return problem;
}

/// Prepared filters are [group][pass][panel][step], so that a task reads them in order.
class Direct final : public Method {
 public:
  Direct(const Problem& problem, Isa isa, bool prepared);

  std::string describe() const override {
    return concat("direct, ", boxes_.count(), " boxes of ", boxes_[0].pixels(), " pixels, ", parts_,
                  " parts of the filters, ", reads_in_place_ ? "in place" : "staged", ", ",
                  workers_, " threads");
  }
  int filter_form() const override { return 0; }
  void prepare(const View& weights, std::byte* filters) const override;
  bool run(const Operands& operands, const Resources& resources) const override;

 private:
  void choose_blocks();
  void list_runs(Index row_bytes, Index col_bytes);
  Range steps_of(Index pass) const {
    return {pass * pass_steps_, lesser((pass + 1) * pass_steps_, steps_)};
  }
  Index filter_offset(Index group, Range steps, Index filter) const {
    const Index panel = filter / kernels_.panel_cols();
    return ((group * steps_ + steps.begin) * panels_ + panel * steps.size()) *
           kernels_.panel_bytes();
  }
  void pack(const View& weights, Index group, Range steps, Range filters, std::byte* target) const;
  std::byte* find_rows(const Images& x, Index group, const Box& box, std::byte* scratch) const;
  void run_task(const Operands& operands, const Resources& resources, Index task,
                std::byte* scratch) const;

  const Problem problem_;
  const ProductKernels& kernels_;
  const SumKernels& sums_;
  const IndirectMultiply multiply_;
  const Index words_, steps_, pass_steps_, passes_, panels_;
  const bool prepared_;
  bool reads_in_place_ = false, writes_in_place_ = false, packs_as_it_goes_ = false;
  int workers_ = 1;
  BoxGrid boxes_;
  Stager stager_;
  Index parts_ = 1, block_filters_ = 0, sums_stride_ = 0;
  std::vector<Run> runs_;
  std::vector<Index> first_runs_;  ///< For each pass, and one past the last.
  Index staged_offset_ = 0, sums_offset_ = 0, packed_offset_ = 0, worker_bytes_ = 0;
};

Direct::Direct(const Problem& problem, Isa isa, bool prepared)
    : problem_(with_longest_rows(problem)),
      kernels_(*find_product_kernels(isa, problem.layouts.x.dtype)),
      sums_(find_sum_kernels(isa, DType::f32)),
      multiply_(find_indirect_multiply(isa, kernels_.operand)),
      words_(kernels_.steps_for(problem.channels)),
      steps_(problem.taps() * words_),
      pass_steps_(even_block(steps_, steps_ <= kMaxPassSteps * 5 / 4 ? steps_ : kMaxPassSteps, 16)),
      passes_(greater(ceil_div(steps_, pass_steps_), 1)),
      panels_(ceil_div(problem.filters, kernels_.panel_cols())),
      prepared_(prepared) {
  const auto& [x, out, residual] = problem_.layouts;
  reads_in_place_ = !problem.rows.is_padded() && !problem.cols.is_padded() &&
                    kernels_.reads_in_place(x.pixels(0, 0, 0, 0), problem.channels);
  choose_blocks();
  const Box box = boxes_[0];
  const auto adjoins = [&](const Images& images) {
    return box.images.size() > 1 ? images.images_adjoin
                                 : box.rows.size() == 1 || images.rows_adjoin;
  };
  writes_in_place_ = finishes_in_place(problem_, problem.filters, kernels_.lanes) && adjoins(out) &&
                     adjoins(residual);
  if (reads_in_place_) {
    list_runs(problem_.rows.dilation * x.row_stride * size_of(x.dtype),
              problem_.cols.dilation * x.col_stride * size_of(x.dtype));
  } else {
    stager_ = Stager({problem_.rows, box.rows.size()}, {problem_.cols, box.cols.size()}, kernels_,
                     kernels_.pack_rows, words_, true);
    const Pixels staged = stager_.pixels(nullptr);
    list_runs(stager_.rows().dilation * staged.row_stride,
              stager_.cols().dilation * staged.col_stride);
  }

  filter_bytes_ =
      checked_product(kOperation, problem.groups * panels_ * steps_, kernels_.panel_bytes());
  packs_as_it_goes_ = !prepared && boxes_.count() == 1;
  sums_stride_ = kernels_.row_bytes_for(
      passes_ > 1 ? ceil_div(panels_, parts_) * kernels_.panel_cols() : block_filters_);
  ScratchLayout worker(kOperation);
  worker.add(box.pixels(), sizeof(Index));
  staged_offset_ = worker.add(box.images.size(), stager_.image_bytes());
  sums_offset_ = worker.add(writes_in_place_ ? 0 : box.pixels(), sums_stride_);
  packed_offset_ = worker.add(packs_as_it_goes_ ? pass_steps_ * block_filters_ : 0, sizeof(float));
  worker_bytes_ = worker.bytes();
  ScratchLayout all(kOperation);
  all.add(workers_, worker_bytes_);
  all.add(prepared || packs_as_it_goes_ ? 0 : filter_bytes_, 1);
  scratch_bytes_ = all.bytes();
}

void Direct::choose_blocks() {
  const Problem& problem = problem_;
  const Index l2_words = cpu_info().l2_bytes / kernels_.word_bytes, panel = kernels_.panel_cols();
  // L2 holds this block of filters, the next one, and a box's inputs and sums.
  const Index most_filters = l2_words / TUNE("DB", 4) / greater(pass_steps_, 64);
  block_filters_ =
      even_block(problem.filters, greater(round_down(most_filters, panel), panel), panel);
  const Index pixel_words = lesser(words_, pass_steps_) + block_filters_;
  Index pixels =
      std::clamp<Index>(l2_words / TUNE("DA", 3) / pixel_words, kMinBoxPixels, kMaxBoxPixels);

  const double all_pixels = problem.pixels() * static_cast<double>(problem.groups);
  workers_ =
      workers_for_products(all_pixels * static_cast<double>(steps_ * kernels_.group) *
                               static_cast<double>(round_up(problem.filters, kernels_.lanes)),
                           kernels_);
  if (workers_ > 1) {
    const auto share = static_cast<Index>(all_pixels / (6 * workers_));
    pixels = lesser(pixels, greater(share, panels_ < workers_ ? 24 : kMinBoxPixels));
  }
  boxes_ = BoxGrid(problem, pixels);
  parts_ = filter_parts(problem.groups * boxes_.count(), workers_, panels_);
}

/// Cuts K into passes, and joins the taps of a pass that adjoin in memory.
void Direct::list_runs(Index row_bytes, Index col_bytes) {
  for (Index pass = 0; pass < passes_; ++pass) {
    first_runs_.push_back(std::ssize(runs_));
    const Range steps = steps_of(pass);
    for (Index step = steps.begin; step < steps.end;) {
      const Index tap = step / words_, word = step % words_;
      const Run run{tap / problem_.cols.taps * row_bytes + tap % problem_.cols.taps * col_bytes +
                        word * kernels_.word_bytes,
                    lesser(words_ - word, steps.end - step)};
      if (step > steps.begin &&
          runs_.back().offset + runs_.back().steps * kernels_.word_bytes == run.offset) {
        runs_.back().steps += run.steps;
      } else {
        runs_.push_back(run);
      }
      step += run.steps;
    }
  }
  first_runs_.push_back(std::ssize(runs_));
}

void Direct::pack(const View& weights, Index group, Range steps, Range filters,
                  std::byte* target) const {
  const Index panel_bytes = kernels_.panel_bytes();
  for (Index step = steps.begin; step < steps.end;) {
    const Index word = step % words_, count = lesser(words_ - word, steps.end - step);
    const Index channel = word * kernels_.group;
    const Matrix tap = tap_of(weights, step / words_, group * problem_.filters + filters.begin);
    kernels_.pack_panels(
        tap.at(channel, 0), lesser(count * kernels_.group, problem_.channels - channel),
        filters.size(),
        {target + (step - steps.begin) * panel_bytes, panel_bytes, steps.size() * panel_bytes});
    step += count;
  }
}

void Direct::prepare(const View& weights, std::byte* filters) const {
  const Index panel = kernels_.panel_cols();
  const int workers = lesser(workers_, workers_for(static_cast<double>(filter_bytes_) / 8));
  parallel_for(problem_.groups * panels_, workers, [&](Index task, int /*worker*/) {
    const Index group = task / panels_, first = task % panels_ * panel;
    for (Index pass = 0; pass < passes_; ++pass) {
      pack(weights, group, steps_of(pass), {first, lesser(first + panel, problem_.filters)},
           filters + filter_offset(group, steps_of(pass), first));
    }
  });
}

/// Fills the table of row starts at the head of `scratch`, and returns the address they count from.
std::byte* Direct::find_rows(const Images& x, Index group, const Box& box,
                             std::byte* scratch) const {
  const Range channels{group * problem_.channels, (group + 1) * problem_.channels};
  const Index row_step = reads_in_place_ ? problem_.rows.stride : stager_.rows().stride;
  const Index col_step = reads_in_place_ ? problem_.cols.stride : stager_.cols().stride;
  auto* starts = reinterpret_cast<Index*>(scratch);
  std::byte *base = nullptr, *buffer = scratch + staged_offset_;
  for (Index image = box.images.begin; image < box.images.end; ++image) {
    Pixels inputs = stager_.pixels(buffer);
    if (reads_in_place_) {
      inputs =
          pixels_of(x, image, box.rows.begin * row_step, box.cols.begin * col_step, channels.begin);
    } else {
      stager_.stage(x, image, channels, box.rows, box.cols, buffer);
      buffer += stager_.image_bytes();
    }
    if (image == box.images.begin) base = inputs.data;
    for (Index row = 0; row < box.rows.size(); ++row) {
      Index start = inputs.at(row * row_step, 0) - base;
      for (Index col = box.cols.size(); col > 0; --col, start += col_step * inputs.col_stride) {
        *starts++ = start;
      }
    }
  }
  return base;
}

void Direct::run_task(const Operands& operands, const Resources& resources, Index task,
                      std::byte* scratch) const {
  const Index group = task / parts_ / boxes_.count(), first_filter = group * problem_.filters;
  const Box box = boxes_[task / parts_ % boxes_.count()];
  const Range part = split_range(problem_.filters, parts_, task % parts_, kernels_.panel_cols());
  const auto rows_at = [&](const Images& images, Index filter) {
    return rows_of(
        images.pixels(box.images.begin, box.rows.begin, box.cols.begin, first_filter + filter));
  };
  IndirectProduct product{
      {.rows = box.pixels(), .a = {find_rows(operands.x, group, box, scratch)}}};
  product.row_starts = reinterpret_cast<const Index*>(scratch);
  product.next_a = product.a.data;

  for (Index pass = 0; pass < passes_; ++pass) {
    const Range steps = steps_of(pass);
    const bool last = pass + 1 == passes_;
    product.steps = steps.size();
    product.runs = runs_.data() + first_runs_[pass];
    product.run_count = first_runs_[pass + 1] - first_runs_[pass];
    for (Index filter = part.begin; filter < part.end; filter += block_filters_) {
      const Range filters{filter, lesser(filter + block_filters_, part.end)};
      product.vectors = kernels_.vectors_for(filters.size());
      if (packs_as_it_goes_) {
        product.next_b = product.b.data = scratch + packed_offset_;
        pack(resources.weights, group, steps, filters, product.b.data);
      } else {
        product.b.data = resources.filters + filter_offset(group, steps, filter);
        product.next_b = resources.filters +
                         (filters.end < part.end
                              ? filter_offset(group, steps, filters.end)
                              : filter_offset(group, steps_of(last ? 0 : pass + 1), part.begin));
      }

      const Rows sums{scratch + sums_offset_, sums_stride_};
      product.out =
          writes_in_place_
              ? rows_at(operands.out, filter)
              : sums.from(0, passes_ > 1 ? (filter - part.begin) * kernels_.word_bytes : 0);
      const Rows bias{reinterpret_cast<std::byte*>(resources.bias + first_filter + filter), 0};
      product.addend = pass == 0 ? bias : product.out;
      if (last && writes_in_place_) {
        if (problem_.has_residual) product.residual = rows_at(operands.residual, filter);
        product.relu = problem_.activation == Activation::relu;
      }
      multiply_(product);
      if (last && !writes_in_place_) {
        finish_box(sums_, problem_, operands, box,
                   {first_filter + filters.begin, first_filter + filters.end}, product.out);
      }
    }
  }
}

bool Direct::run(const Operands& operands, const Resources& given) const {
  Resources resources = given;
  if (!prepared_ && !packs_as_it_goes_) {
    resources.filters = resources.scratch + workers_ * worker_bytes_;
    prepare(resources.weights, resources.filters);
  }
  parallel_for(problem_.groups * boxes_.count() * parts_, workers_, [&](Index task, int worker) {
    run_task(operands, resources, task, resources.scratch + worker * worker_bytes_);
  });
  return true;
}

}  // namespace

std::unique_ptr<Method> plan_direct(const Problem& problem, Isa isa, bool prepared) {
  return std::make_unique<Direct>(problem, isa, prepared);
}

}  // namespace tilewright::conv
