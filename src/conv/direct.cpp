// Direct convolution as an implicit matrix product. A row of A is an output pixel's inputs, read
// where they lie in the image, and K runs over the taps and then the channels.
#include <algorithm>
#include <atomic>
#include <span>
#include <utility>

#include "base/memory.hpp"
#include "conv/direct_filters.hpp"
#include "conv/images.hpp"
#include "conv/method.hpp"
#include "conv/padding.hpp"
#include "parallel/parallel.hpp"

namespace tilewright::conv {
namespace {

// Enough pixels to hide fetching the filters, and few enough for their table to stay in L1.
constexpr Index kMinBoxPixels = 112, kMaxBoxPixels = 1024;

/// A 1×1 convolution without stride or padding sees adjoining rows, and images, as one long row.
Problem with_longest_rows(Problem problem) {
  const auto& [x, out, residual] = problem.layouts;
  if (!problem.rows.is_pointwise() || !problem.cols.is_pointwise()) return problem;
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
  /// The pixels of a box, sorted into patches that use the same taps.
  struct Patch {
    Range places, row_taps, col_taps;
  };
  struct Table {
    const std::byte* a;
    const RowPlace* places;
    std::span<const Patch> patches;
  };

  void choose_blocks();
  Index group_of(Index task) const { return task / parts_ % problem_.groups; }
  Box box_of(Index task) const { return boxes_[task / parts_ / problem_.groups]; }
  /// The byte after the packed filters says whether they are finite.
  Index flag_offset() const { return filter_bytes_ - kCacheLineBytes; }
  Index list_runs(const Patch& patch, Range pass, Run* runs) const;
  Table find_rows(const Images& x, Index task, std::byte* scratch) const;
  void multiply_patches(IndirectProduct product, const Table& table, Range pass,
                        std::byte* scratch) const;
  bool run_task(const Operands& operands, const Resources& resources, Index task,
                std::byte* scratch) const;

  const Problem problem_;
  const ProductKernels& kernels_;
  const SumKernels& sums_;
  const IndirectKernels& indirect_;
  const DirectFilters filters_;
  const bool prepared_;
  bool reads_in_place_ = false, writes_in_place_ = false, packs_as_it_goes_ = false;
  int workers_ = 1;
  BoxGrid boxes_;
  Stager stager_;
  Zones row_zones_, col_zones_;
  Index parts_ = 1, block_filters_ = 0, sums_stride_ = 0;
  Index down_bytes_ = 0, across_bytes_ = 0;  ///< From one tap's input to the next one's.
  Index patches_offset_ = 0, runs_offset_ = 0, staged_offset_ = 0;
  Index sums_offset_ = 0, packed_offset_ = 0, worker_bytes_ = 0;
};

Direct::Direct(const Problem& problem, Isa isa, bool prepared)
    : problem_(with_longest_rows(problem)),
      kernels_(*find_product_kernels(isa, problem.layouts.x.dtype)),
      sums_(find_sum_kernels(isa, DType::f32)),
      indirect_(find_indirect_kernels(isa, kernels_.operand)),
      filters_(problem, isa),
      prepared_(prepared) {
  const auto& [x, out, residual] = problem_.layouts;
  const bool is_readable = kernels_.reads_in_place(x.pixels(0, 0, 0, 0), problem.channels);
  const Skipping skipping = choose_skipping(problem_, kernels_, is_readable, kMinBoxPixels);
  row_zones_ = Zones(problem_.rows, skipping != Skipping::none);
  col_zones_ = Zones(problem_.cols, skipping == Skipping::both);
  // Rows that lie a multiple of 4 KiB apart evict each other from an 8-way L1. Enough filters pay
  // for a copy.
  const bool collides = problem_.cols.stride * x.col_stride * size_of(x.dtype) % 4096 == 0 &&
                        problem.filters >= 128 && cpu_info().l1_bytes <= (32 << 10);
  reads_in_place_ =
      !row_zones_.reads_padding() && !col_zones_.reads_padding() && !collides && is_readable;
  choose_blocks();
  const Box box = boxes_[0];
  const auto adjoins = [&](const Images& images) {
    return box.images.size() > 1 ? images.images_adjoin
                                 : box.rows.size() == 1 || images.rows_adjoin;
  };
  writes_in_place_ =
      adjoins(out) && adjoins(residual) &&
      finishes_in_place(problem_, problem.filters, channel_unit(isa), kernels_.operand);
  if (reads_in_place_) {
    down_bytes_ = problem_.rows.dilation * x.row_stride * size_of(x.dtype);
    across_bytes_ = problem_.cols.dilation * x.col_stride * size_of(x.dtype);
  } else {
    stager_ = Stager({problem_.rows, box.rows.size()},
                     {problem_.cols, box.cols.size(), x.channel_stride != 1}, isa, x.dtype,
                     filters_.words(), true);
    const Pixels staged = stager_.pixels(nullptr);
    down_bytes_ = stager_.rows().dilation * staged.row_stride;
    across_bytes_ = stager_.cols().dilation * staged.col_stride;
  }

  filter_bytes_ = checked_product(kOperation, problem.groups * filters_.panels() * filters_.steps(),
                                  kernels_.panel_bytes()) +
                  kCacheLineBytes;
  packs_as_it_goes_ = !prepared && boxes_.count() == 1 && !problem.has_planar_filters;
  sums_stride_ = kernels_.row_bytes_for(
      filters_.passes() > 1 ? ceil_div(filters_.panels(), parts_) * kernels_.panel_cols()
                            : block_filters_);
  ScratchLayout worker(kOperation);
  worker.add(box.pixels(), sizeof(RowPlace));
  patches_offset_ = worker.add(box.pixels(), sizeof(Patch));
  runs_offset_ = worker.add(lesser(problem.taps(), filters_.steps_of(0).size()), sizeof(Run));
  staged_offset_ = worker.add(box.images.size(), stager_.image_bytes());
  sums_offset_ =
      worker.add(writes_in_place_ && filters_.passes() == 1 ? 0 : box.pixels(), sums_stride_);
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
    // Along the edges of small images, patches fill their strips only with several images.
    const bool has_thin_patches = problem.cols.is_padded() && !col_zones_.reads_padding() &&
                                  problem.rows.output * problem.cols.output < kMinBoxPixels;
    const int boxes_each = has_thin_patches ? 1 : 6;
    const auto share = static_cast<Index>(all_pixels / (boxes_each * workers_));
    pixels = lesser(pixels, greater(share, filters_.panels() < workers_ ? 24 : kMinBoxPixels));
    // A few panels that do not share out evenly are better shared by their pixels.
    if (filters_.panels() < 4 * Index{workers_} && problem.filters % (workers_ * panel) != 0) {
      pixels = lesser(pixels, greater(static_cast<Index>(all_pixels / workers_) + 1, 24));
    }
  }
  boxes_ = BoxGrid(problem, pixels);
  if (boxes_.count() > 2 * Index{workers_} && boxes_.count() % workers_ != 0) {
    const auto wanted = static_cast<double>(round_up(boxes_.count(), workers_));
    const BoxGrid even(problem, static_cast<Index>(problem.pixels() / wanted) + 1);
    if (even.count() % workers_ == 0) boxes_ = even;
  }
  parts_ = filter_parts(problem.groups * boxes_.count(), workers_, filters_.panels());
}

/// Joins the patch's taps within a pass where they adjoin in memory. Returns the number of runs.
Index Direct::list_runs(const Patch& patch, Range pass, Run* runs) const {
  const Index words = filters_.words(), width = problem_.cols.taps;
  if (pass.empty()) return 0;
  // A whole row of taps is often one run.
  const Index joined = across_bytes_ == words * kernels_.word_bytes ? patch.col_taps.size() : 1;
  const Index last_row = lesser(patch.row_taps.end, ceil_div(pass.end, width * words));
  Index count = 0;
  for (Index row = greater(patch.row_taps.begin, pass.begin / (width * words)); row < last_row;
       ++row) {
    for (Index col = patch.col_taps.begin; col < patch.col_taps.end; col += joined) {
      const Index first = (row * width + col) * words;
      const Range steps{greater(first, pass.begin), lesser(first + joined * words, pass.end)};
      if (steps.empty()) continue;
      const Index offset = row * down_bytes_ + col * across_bytes_;
      runs[count++] = {offset + (steps.begin - first) * kernels_.word_bytes,
                       steps.begin - pass.begin, steps.size()};
    }
  }
  return count;
}

void Direct::prepare(const View& weights, std::byte* filters) const {
  const Index panels = filters_.panels();
  const int workers = lesser(workers_, workers_for(static_cast<double>(filter_bytes_) / 8));
  std::atomic<bool> finite = true;
  parallel_for(problem_.groups * panels, workers, [&](Index task, int /*worker*/) {
    if (!filters_.pack_panel(weights, task / panels, task % panels, filters)) finite = false;
  });
  filters[flag_offset()] = std::byte{finite.load()};
}

/// Stages the task's inputs if they need it, and lists its rows. The largest patch comes first.
Direct::Table Direct::find_rows(const Images& x, Index task, std::byte* scratch) const {
  const Box box = box_of(task);
  const Range channels{group_of(task) * problem_.channels,
                       (group_of(task) + 1) * problem_.channels};
  const Axis &rows = problem_.rows, &cols = problem_.cols;
  std::byte* const buffer = scratch + staged_offset_;
  const Pixels inputs = reads_in_place_ ? pixels_of(x, box.images.begin, 0, 0, channels.begin)
                                        : stager_.pixels(buffer);
  const Index down = (reads_in_place_ ? rows.stride : stager_.rows().stride) * inputs.row_stride;
  const Index across = (reads_in_place_ ? cols.stride : stager_.cols().stride) * inputs.col_stride;
  // Where the box's first output has its first tap.
  const auto corner_of = [&](Index image) {
    if (!reads_in_place_) return (image - box.images.begin) * stager_.image_bytes();
    return (pixels_of(x, image, 0, 0, channels.begin).data - inputs.data) +
           (box.rows.begin * rows.stride - rows.padding) * inputs.row_stride +
           (box.cols.begin * cols.stride - cols.padding) * inputs.col_stride;
  };
  for (Index image = box.images.begin; image < box.images.end && !reads_in_place_; ++image) {
    stager_.stage(x, image, channels, box.rows, box.cols, buffer + corner_of(image));
  }

  auto* const places = reinterpret_cast<RowPlace*>(scratch);
  auto* const patches = reinterpret_cast<Patch*>(scratch + patches_offset_);
  Index place = 0, count = 0;
  row_zones_.for_each(box.rows, [&](Range patch_rows, Range row_taps) {
    col_zones_.for_each(box.cols, [&](Range patch_cols, Range col_taps) {
      const Index first = place, left = patch_cols.begin - box.cols.begin;
      for (Index image = box.images.begin; image < box.images.end; ++image) {
        const Index corner = corner_of(image), above = (image - box.images.begin) * box.rows.size();
        for (Index row = patch_rows.begin - box.rows.begin; row < patch_rows.end - box.rows.begin;
             ++row) {
          RowPlace next{corner + row * down + left * across,
                        (above + row) * box.cols.size() + left};
          for (Index i = patch_cols.size(); i > 0; --i, next.start += across, ++next.index) {
            places[place++] = next;
          }
        }
      }
      patches[count] = {{first, place}, row_taps, col_taps};
      if (place - first > patches[0].places.size()) std::swap(patches[0], patches[count]);
      ++count;
    });
  });
  return {inputs.data, places, {patches, patches + count}};
}

void Direct::multiply_patches(IndirectProduct product, const Table& table, Range pass,
                              std::byte* scratch) const {
  auto* const runs = reinterpret_cast<Run*>(scratch + runs_offset_);
  product.runs = runs;
  product.panel_steps = pass.size();
  for (const Patch& patch : table.patches) {
    product.rows = patch.places.size();
    product.places = table.places + patch.places.begin;
    product.run_count = list_runs(patch, pass, runs);
    indirect_.multiply(product);
    product.next_b = nullptr;
  }
}

/// Returns false if it packed filters that are not finite.
bool Direct::run_task(const Operands& operands, const Resources& resources, Index task,
                      std::byte* scratch) const {
  const Index group = group_of(task), first_filter = group * problem_.filters;
  const Box box = box_of(task);
  const Range part = split_range(problem_.filters, parts_, task % parts_, kernels_.panel_cols());
  const auto rows_at = [&](const Images& images, Index filter) {
    return rows_of(
        images.pixels(box.images.begin, box.rows.begin, box.cols.begin, first_filter + filter));
  };
  const Table table = find_rows(operands.x, task, scratch);
  const bool only_block =
      filters_.passes() == 1 && problem_.groups == 1 && part.size() <= block_filters_;
  // The hardware keeps up with short pixels.
  const bool fetches_a = filters_.words() * problem_.groups > 2 * kernels_.lanes;
  bool finite = true;

  for (Index pass = 0; pass < filters_.passes(); ++pass) {
    const Range steps = filters_.steps_of(pass);
    const bool last = pass + 1 == filters_.passes();
    for (Index filter = part.begin; filter < part.end; filter += block_filters_) {
      const Range filters{filter, lesser(filter + block_filters_, part.end)};
      IndirectProduct product{
          .cols = filters.size(), .a = table.a, .next_a = fetches_a ? table.a : nullptr};
      if (packs_as_it_goes_) {
        product.b = scratch + packed_offset_;
        finite &= filters_.pack(resources.weights, group, steps, filters, scratch + packed_offset_);
      } else {
        product.b = resources.filters + filters_.offset_of(group, steps, filter);
        const Index next_offset =
            filters.end < part.end
                ? filters_.offset_of(group, steps, filters.end)
                : filters_.offset_of(group, filters_.steps_of(last ? 0 : pass + 1), part.begin);
        if (!only_block) product.next_b = resources.filters + next_offset;
      }

      const Index sums_column = filters_.passes() > 1 ? filter - part.begin : 0;
      const Rows sums{scratch + sums_offset_ + sums_column * kernels_.word_bytes, sums_stride_};
      product.bias = pass == 0 ? resources.bias + first_filter + filter : nullptr;
      product.addend = pass == 0 ? Rows{} : sums;
      product.out = sums;
      if (last && writes_in_place_) {
        product.out = rows_at(operands.out, filter);
        product.out_is_final = true;
        if (problem_.has_residual) product.residual = rows_at(operands.residual, filter);
        product.clamp = clamp_of(problem_.activation);
      }
      multiply_patches(product, table, steps, scratch);
      if (last && !writes_in_place_) {
        finish_box(sums_, problem_, operands, box,
                   {first_filter + filters.begin, first_filter + filters.end}, sums);
      }
    }
  }
  return finite;
}

bool Direct::run(const Operands& operands, const Resources& given) const {
  Resources resources = given;
  if (!prepared_ && !packs_as_it_goes_) {
    resources.filters = resources.scratch + workers_ * worker_bytes_;
    prepare(resources.weights, resources.filters);
  }
  std::atomic<bool> finite = packs_as_it_goes_ || resources.filters[flag_offset()] != std::byte{0};
  parallel_for(problem_.groups * boxes_.count() * parts_, workers_, [&](Index task, int worker) {
    std::byte* scratch = resources.scratch + worker * worker_bytes_;
    if (!run_task(operands, resources, task, scratch)) finite = false;
  });
  if (!finite) {
    spread_skipped_nans(sums_, problem_, row_zones_, col_zones_, resources.weights, operands.out);
  }
  return true;
}

}  // namespace

std::unique_ptr<Method> plan_direct(const Problem& problem, Isa isa, bool prepared) {
  return std::make_unique<Direct>(problem, isa, prepared);
}

}  // namespace tilewright::conv
