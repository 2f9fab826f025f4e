// Winograd's F(m×m, 3×3). A task transforms a block of tiles, which may span images, multiplies
// them by one block of filters after another, and transforms each result while it is in the cache.
// All of it is in fp32, since half types cannot hold transformed values accurately enough.
#include <atomic>
#include <vector>

#include "base/memory.hpp"
#include "conv/images.hpp"
#include "conv/lookahead.hpp"
#include "conv/tiling.hpp"
#include "conv/winograd_filters.hpp"
#include "parallel/parallel.hpp"

namespace tilewright::conv {
namespace {

// The tiles and channels that pass through the buffers at once, where images need buffers.
constexpr Index kBufferedTiles = 24, kStagedPlanes = 16, kStagedChannels = 64;
// Enough to hide fetching any filters.
constexpr Index kLeastOwnTiles = 36;
// Unprepared filters are transformed in slices of about this size.
constexpr Index kSliceBytes = Index{28} << 20;
// What all workers' tiles may take, unless each has just one strip.
constexpr Index kAllTilesBytes = Index{28} << 20;

/// The axis as the stager sees it: with a tile for each output.
Axis in_tiles(const Axis& axis, const TiledAxis& tiles) {
  return {axis.input, tiles.count, tiles.tile + 2, tiles.tile, 1, axis.padding};
}

class Winograd final : public Method {
 public:
  Winograd(const Problem& problem, Isa isa, int tile, bool prepared);

  std::string describe() const override {
    return concat("Winograd F(", rows_.tile, ",3), ", tile_blocks_, " blocks of ", block_tiles_,
                  " tiles, ", reads_in_place_ ? "in place" : "staged", ", ", workers_, " threads");
  }
  int filter_form() const override { return static_cast<int>(rows_.tile); }
  void prepare(const View& weights, std::byte* filters) const override {
    for (Index group = 0; group < problem_.groups; ++group) {
      transform_filters(weights, group, {0, filters_.blocks()}, filters + group * group_bytes());
    }
  }
  bool run(const Operands& operands, const Resources& resources) const override;

 private:
  struct Task {
    Index group;
    TileBlock tiles;
    Range blocks;
    std::byte* filters;  ///< Of the first block, or null if the task transforms them itself.
    std::byte* scratch;
    Range next_tiles;  ///< Of the same worker's next task, if it has other inputs.
    Index next_group;
  };

  void choose_blocks();
  Index group_bytes() const { return filters_.blocks() * filters_.block_bytes(); }
  TileMatrices inputs_of(const Task& task) const {
    return {{task.scratch, input_row_bytes_}, input_position_bytes_};
  }
  TileMatrices sums_of(const Task& task) const {
    return {{task.scratch + sums_offset_, filters_.row_bytes()}, sums_position_bytes_};
  }
  void transform_filters(const View& weights, Index group, Range blocks, std::byte* target) const;
  void transform_inputs(const Images& x, const Task& task) const;
  SpanQueue look_ahead(const Operands& operands, const Task& task, Index block) const;
  void multiply(const Task& task, Index block, const std::byte* filters, const std::byte* next,
                SpanQueue lookahead) const;
  Box outputs_of(const TileRun& run) const {
    const Index tile = rows_.tile;
    return {{run.image, run.image + 1},
            {run.row * tile, lesser((run.row + 1) * tile, problem_.rows.output)},
            {run.cols.begin * tile, lesser(run.cols.end * tile, problem_.cols.output)}};
  }
  bool transform_outputs(const Operands& operands, const float* bias, const Task& task,
                         Index block) const;
  bool run_task(const Operands& operands, const Resources& resources, const Task& task) const;

  const Problem problem_;
  const ProductKernels& products_;
  const SumKernels& sums_;
  const WinogradKernels& transforms_;
  const IndirectKernels& indirect_;
  const WinogradFilters filters_;
  const bool prepared_, reads_in_place_, writes_in_place_;
  const TiledAxis rows_, cols_;
  const Index side_, tiles_, input_row_bytes_;
  int workers_ = 1;
  Stager stager_;
  Index block_tiles_ = 0, tile_step_ = 1, tile_blocks_ = 0, slice_blocks_ = 0, staged_channels_ = 0;
  std::vector<RowPlace> places_;
  Index input_position_bytes_ = 0, sums_position_bytes_ = 0;
  Index sums_offset_ = 0, buffer_offset_ = 0, filters_offset_ = 0, spans_offset_ = 0,
        worker_bytes_ = 0;
};

TileStrip strip_of(const TileRun& run, const TileMatrices& matrices, Index channel = 0) {
  const Rows rows = matrices.first.from(0, channel * Index{sizeof(float)});
  return {{rows.from(run.first_slot), matrices.position_stride},
          rows.from(run.last_slot).data,
          run.cols.size(),
          run.height,
          run.last_width};
}

Winograd::Winograd(const Problem& problem, Isa isa, int tile, bool prepared)
    : problem_(problem),
      products_(*find_product_kernels(isa, DType::f32)),
      sums_(find_sum_kernels(isa, DType::f32)),
      transforms_(*TW_SELECT_KERNELS_NO_DOT(isa, winograd_kernels)(tile)),
      indirect_(find_indirect_kernels(isa, DType::f32)),
      filters_(problem, isa, tile),
      prepared_(prepared),
      reads_in_place_(has_vectors(problem.layouts.x, problem.channels, channel_unit(isa))),
      writes_in_place_(finishes_in_place(problem, problem.filters, channel_unit(isa))),
      rows_(problem.rows, tile),
      cols_(problem.cols, tile),
      side_(tile + 2),
      tiles_(problem.images * rows_.count * cols_.count),
      input_row_bytes_(products_.row_bytes_for(problem.channels)) {
  filter_bytes_ =
      checked_product(kOperation, problem.groups * filters_.blocks(), filters_.block_bytes());
  choose_blocks();
  for (Index row = 0; row < block_tiles_; ++row) places_.push_back({row * input_row_bytes_, row});
  input_position_bytes_ = odd_lines(block_tiles_ * input_row_bytes_);
  sums_position_bytes_ = odd_lines(block_tiles_ * filters_.row_bytes());
  const Index buffered_tiles = lesser(cols_.count, kBufferedTiles);
  if (!reads_in_place_) {
    staged_channels_ = problem.layouts.x.channel_stride == 1 ? kStagedChannels : kStagedPlanes;
    stager_ =
        Stager({in_tiles(problem.rows, rows_), 1}, {in_tiles(problem.cols, cols_), buffered_tiles},
               isa, DType::f32, staged_channels_, false);
  }

  ScratchLayout worker(kOperation), all(kOperation);
  worker.add(side_ * side_, input_position_bytes_);
  sums_offset_ = worker.add(side_ * side_, sums_position_bytes_);
  const Index buffered_pixels = writes_in_place_ ? 0 : buffered_tiles * tile * tile;
  buffer_offset_ = worker.add(
      greater(stager_.image_bytes(), buffered_pixels * odd_lines(filters_.row_bytes())), 1);
  filters_offset_ = worker.add(!prepared && slice_blocks_ == 0 ? 1 : 0, filters_.block_bytes());
  spans_offset_ = worker.add(SpanList::bytes_for(problem), 1);
  worker_bytes_ = worker.bytes();
  all.add(workers_, worker_bytes_);
  all.add(slice_blocks_, filters_.block_bytes());
  scratch_bytes_ = all.bytes();
}

void Winograd::choose_blocks() {
  const Index strip = products_.tile_rows, l2_bytes = cpu_info().l2_bytes;
  const double filter_values = static_cast<double>(filter_bytes_) / sizeof(float);
  workers_ =
      workers_for_products(static_cast<double>(greater(tiles_, 16)) * filter_values, products_);
  const Index tile_bytes = side_ * side_ * (input_row_bytes_ + filters_.row_bytes());
  // Each block of tiles reads all the filters. The further away those are, the more tiles it takes
  // to hide that, and the less it matters that the tiles outgrow L2.
  const Index scale = l2_bytes >= (1 << 20) ? 2 : 1;
  const Index hiding = group_bytes() <= l2_bytes / 2
                           ? greater(l2_bytes / 2 / (tile_bytes * problem_.groups), 12)
                       : group_bytes() <= (2 << 20) ? 24 * scale
                       : group_bytes() <= (8 << 20) ? 36 * scale
                                                    : 54 * scale;
  // Few filters are less to read again than many tiles are to write.
  const Index wanted =
      group_bytes() <= l2_bytes / 2 ? hiding : lesser(hiding, greater(problem_.filters, 12));
  const Index most = lesser(lesser(wanted, 108), kAllTilesBytes / workers_ / tile_bytes);
  const Index limit = greater(round_down(most, strip), strip);
  tile_blocks_ = tiles_ <= limit * 3 / 2 && most == wanted ? 1 : ceil_div(tiles_, limit);
  // Workers that share a block by its filters each transform all of its inputs.
  if (filters_.blocks() < workers_ || tile_blocks_ >= 2 * workers_ ||
      tiles_ >= kLeastOwnTiles * round_up(tile_blocks_, workers_)) {
    tile_blocks_ = lesser(round_up(tile_blocks_, workers_), ceil_div(tiles_, strip));
  }
  // Whole strips multiply a little faster, but a few blocks must be equal to finish together.
  tile_step_ = tile_blocks_ < 4 * workers_ ? 1 : strip;
  block_tiles_ = split_range(tiles_, tile_blocks_, 0, tile_step_).size();

  const Index fitting = kSliceBytes / filters_.block_bytes();
  const bool transforms_as_it_goes = tile_blocks_ == 1 && fitting >= workers_;
  if (!prepared_ && !transforms_as_it_goes) {
    slice_blocks_ = even_block(filters_.blocks(), greater(fitting, 1), 1);
  }
}

void Winograd::transform_filters(const View& weights, Index group, Range blocks,
                                 std::byte* target) const {
  parallel_for(blocks.size(), workers_, [&](Index index, int /*worker*/) {
    filters_.transform_block(weights, group, blocks.begin + index,
                             target + index * filters_.block_bytes());
  });
}

void Winograd::transform_inputs(const Images& x, const Task& task) const {
  const Axis &rows = problem_.rows, &cols = problem_.cols;
  const Index channels = problem_.channels, first = task.group * channels;
  if (reads_in_place_) {
    return task.tiles.for_each_run(cols_.count, [&](const TileRun& run) {
      const Window window{pixels_of(x, run.image, 0, 0, first), rows.input, cols.input,
                          run.row * rows_.tile - rows.padding,
                          run.cols.begin * cols_.tile - cols.padding};
      transforms_.transform_inputs(window, channels, strip_of(run, inputs_of(task)));
    });
  }
  std::byte* buffer = task.scratch + buffer_offset_;
  for (Index channel = 0; channel < channels; channel += staged_channels_) {
    const Index count = lesser(staged_channels_, channels - channel);
    task.tiles.for_each_run(kBufferedTiles, [&](const TileRun& run) {
      const Window window =
          stager_.stage_window(x, run.image, {first + channel, first + channel + count},
                               {run.row, run.row + 1}, run.cols, buffer, true);
      transforms_.transform_inputs(window, count, strip_of(run, inputs_of(task), channel));
    });
  }
}

/// What follows the products of this block of filters: their outputs, and a share of the next
/// task's inputs.
SpanQueue Winograd::look_ahead(const Operands& operands, const Task& task, Index block) const {
  SpanList spans(problem_, task.scratch + spans_offset_);
  if (spans.is_full()) return {};
  const Range filters = filters_.filters_of(block);
  if (block + 1 == task.blocks.end) {
    const Index first = task.next_group * problem_.channels;
    TileBlock(rows_, cols_, task.next_tiles).for_each_run(cols_.count, [&](const TileRun& run) {
      spans.add_inputs(operands.x, outputs_of(run), {first, first + problem_.channels});
    });
  }
  const Index first = task.group * problem_.filters;
  task.tiles.for_each_run(cols_.count, [&](const TileRun& run) {
    spans.add_outputs(operands, outputs_of(run), {first + filters.begin, first + filters.end});
  });
  return spans.spread_over(side_ * side_ * task.tiles.slots_at(0, 0).size() * problem_.channels *
                           products_.vectors_for(filters.size()));
}

/// One product for each position and pass. `next` is the filters that probably follow.
void Winograd::multiply(const Task& task, Index block, const std::byte* filters,
                        const std::byte* next, SpanQueue lookahead) const {
  const TileMatrices inputs = inputs_of(task), sums = sums_of(task);
  Run run;
  IndirectProduct product{.cols = round_up(filters_.filters_of(block).size(), products_.lanes),
                          .places = places_.data(),
                          .runs = &run,
                          .run_count = 1,
                          .lookahead = &lookahead};
  // Each product waits until the one after it is known, whose operands it prefetches.
  const auto run_pending = [&](const std::byte* next_a, const std::byte* next_b) {
    product.next_a = next_a;
    product.next_b = next_b;
    if (product.rows > 0) indirect_.multiply(product);
  };
  for (Index row = 0, position = 0; row < side_; ++row) {
    for (Index col = 0; col < side_; ++col, ++position) {
      const Range slots = task.tiles.slots_at(row, col);
      if (slots.empty()) continue;
      Range pass = filters_.pass_from(0);
      do {
        std::byte* a = inputs.at(position, slots.begin).data + pass.begin * sizeof(float);
        const std::byte* b = filters + filters_.offset_of(position, pass);
        run_pending(a, b);
        product.rows = slots.size();
        product.panel_steps = run.steps = pass.size();
        product.a = a;
        product.b = b;
        product.out = sums.at(position, slots.begin);
        product.addend = pass.begin > 0 ? product.out : Rows{};
        pass = filters_.pass_from(pass.end);
      } while (!pass.empty());
    }
  }
  run_pending(inputs.first.data, next);
}

bool Winograd::transform_outputs(const Operands& operands, const float* bias, const Task& task,
                                 Index block) const {
  const Index first = task.group * problem_.filters;
  const Range in_group = filters_.filters_of(block);
  const Range filters{first + in_group.begin, first + in_group.end};
  const Rows buffer{task.scratch + buffer_offset_, odd_lines(filters_.row_bytes())};
  bool finite = true;
  task.tiles.for_each_run(writes_in_place_ ? cols_.count : kBufferedTiles, [&](const TileRun& run) {
    const Box box = outputs_of(run);
    Destination target = writes_in_place_
                             ? destination_of(operands, problem_.activation, box, filters.begin)
                             : destination_of(buffer, box);
    target.bias = bias + filters.begin;
    finite &= transforms_.transform_outputs(strip_of(run, sums_of(task)), filters.size(), target);
    if (!writes_in_place_) finish_box(sums_, problem_, operands, box, filters, buffer);
  });
  return finite;
}

bool Winograd::run_task(const Operands& operands, const Resources& resources,
                        const Task& task) const {
  transform_inputs(operands.x, task);
  for (Index block = task.blocks.begin; block < task.blocks.end; ++block) {
    const SpanQueue lookahead = look_ahead(operands, task, block);
    if (task.filters == nullptr) {
      std::byte* filters = task.scratch + filters_offset_;
      filters_.transform_block(resources.weights, task.group, block, filters);
      multiply(task, block, filters, nullptr, lookahead);
    } else {
      std::byte* filters = task.filters + (block - task.blocks.begin) * filters_.block_bytes();
      multiply(task, block, filters,
               block + 1 < task.blocks.end ? filters + filters_.block_bytes() : task.filters,
               lookahead);
    }
    if (!transform_outputs(operands, resources.bias, task, block)) return false;
  }
  return true;
}

bool Winograd::run(const Operands& operands, const Resources& resources) const {
  std::atomic<bool> finite = true;
  // `filters` starts at the first of the groups and of the blocks.
  const auto run_tasks = [&](Range groups, Range blocks, std::byte* filters) {
    const Index parts = filter_parts(groups.size() * tile_blocks_, workers_, blocks.size());
    const Index tasks = groups.size() * tile_blocks_ * parts;
    const auto group_of = [&](Index index) { return index / parts % groups.size(); };
    const auto tiles_of = [&](Index index) {
      return split_range(tiles_, tile_blocks_, index / parts / groups.size(), tile_step_);
    };
    parallel_for_with_next(tasks, workers_, [&](Index index, Index next, int worker) {
      if (!finite.load(std::memory_order_relaxed)) return;
      const Index group = group_of(index);
      const Range part = split_range(blocks.size(), parts, index % parts);
      const Index offset = group * group_bytes() + part.begin * filters_.block_bytes();
      const Task task{groups.begin + group,
                      {rows_, cols_, tiles_of(index)},
                      {blocks.begin + part.begin, blocks.begin + part.end},
                      filters == nullptr ? nullptr : filters + offset,
                      resources.scratch + worker * worker_bytes_,
                      next < tasks && next / parts != index / parts ? tiles_of(next) : Range{},
                      groups.begin + group_of(next)};
      if (!run_task(operands, resources, task)) finite.store(false, std::memory_order_relaxed);
    });
  };
  if (slice_blocks_ == 0) {
    run_tasks({0, problem_.groups}, {0, filters_.blocks()},
              prepared_ ? resources.filters : nullptr);
    return finite;
  }
  std::byte* slice = resources.scratch + workers_ * worker_bytes_;
  for (Index group = 0; group < problem_.groups; ++group) {
    for (Index first = 0; first < filters_.blocks() && finite; first += slice_blocks_) {
      const Range blocks{first, lesser(first + slice_blocks_, filters_.blocks())};
      transform_filters(resources.weights, group, blocks, slice);
      run_tasks({group, group + 1}, blocks, slice);
    }
  }
  return finite;
}

}  // namespace

std::unique_ptr<Method> plan_winograd(const Problem& problem, Isa isa, int tile, bool prepared) {
  const Index lanes = find_product_kernels(isa, DType::f32)->lanes;
  return std::make_unique<Winograd>(with_joined_groups(problem, lanes), isa, tile, prepared);
}

}  // namespace tilewright::conv
