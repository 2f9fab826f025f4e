// Direct convolution as an implicit matrix product. A row of A is an output pixel's inputs, read
// where they lie in the image, and K runs over the taps and then the channels.
#include <algorithm>
#include <utility>
#include <vector>

#include "base/memory.hpp"
#include "conv/direct_filters.hpp"
#include "conv/images.hpp"
#include "conv/method.hpp"
#include "parallel/parallel.hpp"

namespace tilewright::conv {
namespace {

// Enough pixels to hide fetching the filters, and few enough for their table to stay in L1.
constexpr Index kMinBoxPixels = 112, kMaxBoxPixels = 1024;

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
  std::byte* find_rows(const Images& x, Index group, const Box& box, std::byte* scratch) const;
  void run_task(const Operands& operands, const Resources& resources, Index task,
                std::byte* scratch) const;

  const Problem problem_;
  const ProductKernels& kernels_;
  const SumKernels& sums_;
  const IndirectMultiply multiply_;
  const DirectFilters filters_;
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
      filters_(problem, isa),
      prepared_(prepared) {
  const auto& [x, out, residual] = problem_.layouts;
  // Rows that lie a multiple of 4 KiB apart evict each other. Enough filters pay for a copy.
  const bool collides =
      problem_.cols.stride * x.col_stride * size_of(x.dtype) % 4096 == 0 && problem.filters >= 128;
  reads_in_place_ = !problem.rows.is_padded() && !problem.cols.is_padded() && !collides &&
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
                     kernels_.pack_rows, filters_.words(), true);
    const Pixels staged = stager_.pixels(nullptr);
    list_runs(stager_.rows().dilation * staged.row_stride,
              stager_.cols().dilation * staged.col_stride);
  }

  filter_bytes_ = checked_product(kOperation, problem.groups * filters_.panels() * filters_.steps(),
                                  kernels_.panel_bytes());
  packs_as_it_goes_ = !prepared && boxes_.count() == 1 && !problem.has_planar_filters;
  sums_stride_ = kernels_.row_bytes_for(
      filters_.passes() > 1 ? ceil_div(filters_.panels(), parts_) * kernels_.panel_cols()
                            : block_filters_);
  ScratchLayout worker(kOperation);
  worker.add(box.pixels(), sizeof(Index));
  staged_offset_ = worker.add(box.images.size(), stager_.image_bytes());
  sums_offset_ = worker.add(writes_in_place_ ? 0 : box.pixels(), sums_stride_);
  packed_offset_ = worker.add(packs_as_it_goes_ ? filters_.steps_of(0).size() * block_filters_ : 0,
                              sizeof(float));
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
  const Index most_filters = l2_words / 4 / greater(filters_.steps_of(0).size(), 64);
  block_filters_ =
      even_block(problem.filters, greater(round_down(most_filters, panel), panel), panel);
  // Groups share the lines of a pixel, so they take turns on a box.
  const Index pixel_words = (lesser(filters_.words(), filters_.steps_of(0).size()) +
                             lesser(block_filters_, problem.filters)) *
                            problem.groups;
  Index pixels = std::clamp<Index>(l2_words / 3 / pixel_words, kMinBoxPixels, kMaxBoxPixels);

  const double all_pixels = problem.pixels() * static_cast<double>(problem.groups);
  workers_ =
      workers_for_products(all_pixels * static_cast<double>(filters_.steps() * kernels_.group) *
                               static_cast<double>(round_up(problem.filters, kernels_.lanes)),
                           kernels_);
  if (workers_ > 1) {
    const auto share = static_cast<Index>(all_pixels / (6 * workers_));
    pixels = lesser(pixels, greater(share, filters_.panels() < workers_ ? 24 : kMinBoxPixels));
  }
  boxes_ = BoxGrid(problem, pixels);
  parts_ = filter_parts(problem.groups * boxes_.count(), workers_, filters_.panels());
}

/// Cuts K into passes, and joins the taps of a pass that adjoin in memory.
void Direct::list_runs(Index row_bytes, Index col_bytes) {
  for (Index pass = 0; pass < filters_.passes(); ++pass) {
    first_runs_.push_back(std::ssize(runs_));
    const Range steps = filters_.steps_of(pass);
    for (Index step = steps.begin; step < steps.end;) {
      const Index tap = step / filters_.words(), word = step % filters_.words();
      const Run run{tap / problem_.cols.taps * row_bytes + tap % problem_.cols.taps * col_bytes +
                        word * kernels_.word_bytes,
                    lesser(filters_.words() - word, steps.end - step)};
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

void Direct::prepare(const View& weights, std::byte* filters) const {
  const Index panels = filters_.panels();
  const int workers = lesser(workers_, workers_for(static_cast<double>(filter_bytes_) / 8));
  parallel_for(problem_.groups * panels, workers, [&](Index task, int /*worker*/) {
    filters_.pack_panel(weights, task / panels, task % panels, filters);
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
  const Index group = task / parts_ % problem_.groups, first_filter = group * problem_.filters;
  const Box box = boxes_[task / parts_ / problem_.groups];
  const Range part = split_range(problem_.filters, parts_, task % parts_, kernels_.panel_cols());
  const auto rows_at = [&](const Images& images, Index filter) {
    return rows_of(
        images.pixels(box.images.begin, box.rows.begin, box.cols.begin, first_filter + filter));
  };
  IndirectProduct product{
      {.rows = box.pixels(), .a = {find_rows(operands.x, group, box, scratch)}}};
  product.row_starts = reinterpret_cast<const Index*>(scratch);
  product.next_a = product.a.data;
  product.out_is_cold = writes_in_place_;

  for (Index pass = 0; pass < filters_.passes(); ++pass) {
    const Range steps = filters_.steps_of(pass);
    const bool last = pass + 1 == filters_.passes();
    product.steps = steps.size();
    product.runs = runs_.data() + first_runs_[pass];
    product.run_count = first_runs_[pass + 1] - first_runs_[pass];
    for (Index filter = part.begin; filter < part.end; filter += block_filters_) {
      const Range filters{filter, lesser(filter + block_filters_, part.end)};
      product.vectors = kernels_.vectors_for(filters.size());
      if (packs_as_it_goes_) {
        product.next_b = product.b.data = scratch + packed_offset_;
        filters_.pack(resources.weights, group, steps, filters, product.b.data);
      } else {
        product.b.data = resources.filters + filters_.offset_of(group, steps, filter);
        product.next_b =
            resources.filters +
            (filters.end < part.end
                 ? filters_.offset_of(group, steps, filters.end)
                 : filters_.offset_of(group, filters_.steps_of(last ? 0 : pass + 1), part.begin));
      }

      const Rows sums{scratch + sums_offset_, sums_stride_};
      product.out =
          writes_in_place_
              ? rows_at(operands.out, filter)
              : sums.from(0,
                          filters_.passes() > 1 ? (filter - part.begin) * kernels_.word_bytes : 0);
      product.bias = pass == 0 ? resources.bias + first_filter + filter : nullptr;
      product.addend = pass == 0 ? Rows{} : product.out;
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
