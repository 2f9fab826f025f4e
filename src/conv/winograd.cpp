// Winograd's F(m×m, 3×3). A task transforms a block of tiles, which may span images, multiplies
// them by one block of filters after another, and transforms each result while it is in the cache.
// All of it is in fp32, since half types cannot hold transformed values accurately enough.
#include <algorithm>
#include <atomic>
#include <vector>

#include "base/memory.hpp"
#include "conv/images.hpp"
#include "conv/method.hpp"
#include "conv/tune.hpp"
#include "parallel/parallel.hpp"

namespace tilewright::conv {
namespace {

// The filters in a block: whole panels on every instruction set.
constexpr Index kBlockFilters = 64;
// The tiles and channels that pass through the buffers at once, where images need buffers.
#define kBufferedTiles TUNE("WBT", 12)
#define kStagedChannels TUNE("WSC", 16)
// Unprepared filters are transformed in slices of about this size.
constexpr Index kSliceBytes = Index{28} << 20;
// What all workers' tiles may take, unless each has just one strip.
constexpr Index kAllTilesBytes = Index{32} << 20;

/// The rounding error of a sum grows with its length and the output transform magnifies it, so the
/// largest tile adds its channels up in shorter passes.
Index pass_channels(Index channels, int tile) {
  return even_block(channels, tile == 6 ? TUNE("WP6", 96) : TUNE("WP", 256), 16);
}

/// The axis with a tile for each output.
Axis in_tiles(Axis axis, int tile) {
  return {axis.input, ceil_div(axis.output, tile), tile + 2, tile, 1, axis.padding};
}

/// Tiles that lie side by side, and the row in a block's matrices where they start.
struct TileRun {
  Index image, row, first_in_block;
  Range cols;
};

/// Prepared filters are [group][block][position][pass][panel][channel].
class Winograd final : public Method {
 public:
  Winograd(const Problem& problem, Isa isa, int tile, bool prepared);

  std::string describe() const override {
    return concat("Winograd F(", tile_, ",3), ", tile_blocks_, " blocks of ", block_tiles_,
                  " tiles, ", reads_in_place_ ? "in place" : "staged", ", ", workers_, " threads");
  }
  int filter_form() const override { return tile_; }
  void prepare(const View& weights, std::byte* filters) const override {
    for (Index group = 0; group < problem_.groups; ++group) {
      prepare_blocks(weights, group, {0, blocks_}, filters + group * blocks_ * block_bytes_);
    }
  }
  bool run(const Operands& operands, const Resources& resources) const override;

 private:
  struct Task {
    Index group;
    Range tiles, blocks;
    std::byte* filters;  ///< Of the first block, or null if the task transforms them itself.
    std::byte* scratch;
  };

  void choose_blocks();
  Range filters_of(Index block) const {
    return {block * kBlockFilters, lesser((block + 1) * kBlockFilters, problem_.filters)};
  }
  Range channels_of(Index first) const {
    return {first, lesser(first + pass_channels_, problem_.channels)};
  }
  template <class Visit>
  void for_each_run(Range tiles, Index longest, const Visit& visit) const;
  void prepare_block(const View& weights, Index group, Index block, std::byte* target) const;
  void prepare_blocks(const View& weights, Index group, Range blocks, std::byte* target) const;
  void transform_inputs(const Images& x, const Task& task) const;
  void multiply(const Task& task, Index block, std::byte* filters, const std::byte* next) const;
  bool transform_outputs(const Operands& operands, const float* bias, const Task& task,
                         Index block) const;
  bool run_task(const Operands& operands, const Resources& resources, const Task& task) const;

  const Problem problem_;
  const ProductKernels& products_;
  const SumKernels& sums_;
  const WinogradKernels& transforms_;
  const IndirectMultiply multiply_;
  const int tile_;
  const bool prepared_, reads_in_place_, writes_in_place_;
  const Axis rows_, cols_;
  const Index positions_, tiles_, blocks_, pass_channels_, block_width_;
  const Index filter_position_bytes_, block_bytes_, input_row_bytes_, sums_row_bytes_;
  int workers_ = 1;
  Stager stager_;
  Index block_tiles_ = 0, tile_blocks_ = 0, slice_blocks_ = 0, staged_channels_ = 0;
  std::vector<Index> row_starts_;
  Index input_position_bytes_ = 0, sums_position_bytes_ = 0;
  Index sums_offset_ = 0, buffer_offset_ = 0, filters_offset_ = 0, worker_bytes_ = 0;
};

/// A tile's positions are read or written together, and must not share a set of the cache.
Index odd_lines(Index bytes) { return (ceil_div(bytes, kCacheLineBytes) | 1) * kCacheLineBytes; }

Winograd::Winograd(const Problem& problem, Isa isa, int tile, bool prepared)
    : problem_(problem),
      products_(*find_product_kernels(isa, DType::f32)),
      sums_(find_sum_kernels(isa, DType::f32)),
      transforms_(*TW_SELECT_KERNELS_NO_DOT(isa, winograd_kernels)(tile)),
      multiply_(find_indirect_multiply(isa, DType::f32)),
      tile_(tile),
      prepared_(prepared),
      reads_in_place_(has_vectors(problem.layouts.x, problem.channels, products_.lanes)),
      writes_in_place_(finishes_in_place(problem, problem.filters, products_.lanes)),
      rows_(in_tiles(problem.rows, tile)),
      cols_(in_tiles(problem.cols, tile)),
      positions_(rows_.taps * cols_.taps),
      tiles_(problem.images * rows_.output * cols_.output),
      blocks_(ceil_div(problem.filters, kBlockFilters)),
      pass_channels_(pass_channels(problem.channels, tile)),
      block_width_(round_up(filters_of(0).size(), products_.panel_cols())),
      filter_position_bytes_(
          odd_lines(checked_product(kOperation, problem.channels, block_width_ * sizeof(float)))),
      block_bytes_(checked_product(kOperation, positions_, filter_position_bytes_)),
      input_row_bytes_(products_.row_bytes_for(problem.channels)),
      sums_row_bytes_(block_width_ * sizeof(float)) {
  filter_bytes_ = checked_product(kOperation, problem.groups * blocks_, block_bytes_);
  choose_blocks();
  for (Index row = 0; row < block_tiles_; ++row) row_starts_.push_back(row * input_row_bytes_);
  input_position_bytes_ = odd_lines(block_tiles_ * input_row_bytes_);
  sums_position_bytes_ = odd_lines(block_tiles_ * sums_row_bytes_);
  const Index buffered_tiles = lesser(cols_.output, kBufferedTiles);
  if (!reads_in_place_) {
    staged_channels_ = problem.layouts.x.channel_stride == 1 ? kBlockFilters : kStagedChannels;
    stager_ =
        Stager({rows_, 1}, {cols_, buffered_tiles}, products_, sums_.read, staged_channels_, false);
  }

  ScratchLayout worker(kOperation), all(kOperation);
  worker.add(positions_, input_position_bytes_);
  sums_offset_ = worker.add(positions_, sums_position_bytes_);
  const Index output_bytes =
      writes_in_place_ ? 0 : buffered_tiles * tile * tile * odd_lines(sums_row_bytes_);
  buffer_offset_ = worker.add(greater(stager_.image_bytes(), output_bytes), 1);
  filters_offset_ = worker.add(!prepared && slice_blocks_ == 0 ? 1 : 0, block_bytes_);
  worker_bytes_ = worker.bytes();
  all.add(workers_, worker_bytes_);
  all.add(slice_blocks_, block_bytes_);
  scratch_bytes_ = all.bytes();
}

void Winograd::choose_blocks() {
  const Index strip = products_.tile_rows;
  workers_ = workers_for_products(
      static_cast<double>(greater(tiles_, 16)) * static_cast<double>(filter_bytes_ / sizeof(float)),
      products_);
  const Index tile_bytes = positions_ * (input_row_bytes_ + sums_row_bytes_);
  const Index group_bytes = blocks_ * block_bytes_, l2_bytes = cpu_info().l2_bytes;
  // Each block of tiles reads all the filters. The further away those are, the more tiles it takes
  // to hide that, and the less it matters that the tiles outgrow L2.
  const Index wanted =
      TUNE("WT", group_bytes <= l2_bytes / 2 ? greater(l2_bytes / 2 / tile_bytes, 12)
                 : group_bytes <= (2 << 20)  ? 24
                 : group_bytes <= (8 << 20)  ? 36
                                             : 72);
  const Index most = lesser(lesser(wanted, 96), kAllTilesBytes / workers_ / tile_bytes);
  const Index limit = greater(round_down(most, strip), strip);
  tile_blocks_ = tiles_ <= limit * 3 / 2 && most == wanted ? 1 : ceil_div(tiles_, limit);
  if (blocks_ < workers_ || tile_blocks_ >= 2 * workers_) {
    tile_blocks_ = lesser(round_up(tile_blocks_, workers_), ceil_div(tiles_, strip));
  }
  block_tiles_ = split_range(tiles_, tile_blocks_, 0, strip).size();

  const bool transforms_as_it_goes = tile_blocks_ == 1 && workers_ * block_bytes_ <= kSliceBytes;
  if (!prepared_ && !transforms_as_it_goes) {
    slice_blocks_ = even_block(blocks_, greater(kSliceBytes / block_bytes_, 1), 1);
  }
}

template <class Visit>
void Winograd::for_each_run(Range tiles, Index longest, const Visit& visit) const {
  for (Index tile = tiles.begin; tile < tiles.end;) {
    const Index band = tile / cols_.output, col = tile % cols_.output;
    const Index count = even_block(lesser(cols_.output - col, tiles.end - tile), longest, 1);
    visit(
        TileRun{band / rows_.output, band % rows_.output, tile - tiles.begin, {col, col + count}});
    tile += count;
  }
}

void Winograd::prepare_block(const View& weights, Index group, Index block,
                             std::byte* target) const {
  constexpr Index kChannels = 16, kTaps = 9;
  alignas(kCacheLineBytes) float buffer[kChannels * kTaps * kBlockFilters];
  const Index panel = products_.panel_cols(), panel_bytes = products_.panel_bytes();
  const Rows taps{reinterpret_cast<std::byte*>(buffer), panel_bytes};
  const bool taps_adjoin =
      weights.strides[3] == 1 && weights.strides[2] == 3 && weights.strides[1] == kTaps;
  const Range filters = filters_of(block);
  for (Index first = 0; first < problem_.channels; first += pass_channels_) {
    const Range pass = channels_of(first);
    Rows rows{target + first * block_width_ * sizeof(float), panel_bytes};
    for (Index filter = filters.begin; filter < filters.end; filter += panel) {
      const Index width = lesser(panel, filters.end - filter);
      const Index first_filter = group * problem_.filters + filter;
      for (Index channel = pass.begin; channel < pass.end; channel += kChannels) {
        const Index count = lesser(kChannels, pass.end - channel);
        if (taps_adjoin) {
          Matrix all_taps = tap_of(weights, 0, first_filter).at(channel, 0);
          all_taps.row_stride = 1;
          sums_.read(all_taps, count * kTaps, width, taps);
        } else {
          for (Index tap = 0; tap < kTaps; ++tap) {
            sums_.read(tap_of(weights, tap, first_filter).at(channel, 0), count, width,
                       {taps.from(tap).data, kTaps * panel_bytes});
          }
        }
        transforms_.transform_filters(taps, count, products_.vectors_for(width),
                                      {rows, filter_position_bytes_});
        rows = rows.from(count);
      }
    }
  }
}

void Winograd::prepare_blocks(const View& weights, Index group, Range blocks,
                              std::byte* target) const {
  parallel_for(blocks.size(), workers_, [&](Index index, int /*worker*/) {
    prepare_block(weights, group, blocks.begin + index, target + index * block_bytes_);
  });
}

void Winograd::transform_inputs(const Images& x, const Task& task) const {
  const Index first_channel = task.group * problem_.channels;
  const Rows inputs{task.scratch, input_row_bytes_};
  if (reads_in_place_) {
    return for_each_run(task.tiles, cols_.output, [&](const TileRun& run) {
      const Window window{pixels_of(x, run.image, 0, 0, first_channel), rows_.input, cols_.input,
                          run.row * tile_ - rows_.padding, run.cols.begin * tile_ - cols_.padding};
      transforms_.transform_inputs(window, run.cols.size(),
                                   products_.vectors_for(problem_.channels),
                                   {inputs.from(run.first_in_block), input_position_bytes_});
    });
  }
  std::byte* buffer = task.scratch + buffer_offset_;
  for (Index channel = 0; channel < problem_.channels; channel += staged_channels_) {
    const Index count = lesser(staged_channels_, problem_.channels - channel);
    const Range channels{first_channel + channel, first_channel + channel + count};
    for_each_run(task.tiles, kBufferedTiles, [&](const TileRun& run) {
      stager_.stage(x, run.image, channels, {run.row, run.row + 1}, run.cols, buffer);
      transforms_.transform_inputs(
          stager_.window(buffer), run.cols.size(), products_.vectors_for(count),
          {inputs.from(run.first_in_block, channel * Index{sizeof(float)}), input_position_bytes_});
    });
  }
}

/// One product for each position. `next` is the filters that the worker is likely to need next.
void Winograd::multiply(const Task& task, Index block, std::byte* filters,
                        const std::byte* next) const {
  const Index channels = problem_.channels;
  IndirectProduct product{
      {.rows = task.tiles.size(), .vectors = products_.vectors_for(filters_of(block).size())}};
  Run run;
  product.row_starts = row_starts_.data();
  product.runs = &run;
  product.run_count = 1;
  const auto a_at = [&](Index position, Index channel) {
    return task.scratch + position * input_position_bytes_ + channel * sizeof(float);
  };
  const auto b_at = [&](Index position, Index channel) {
    return filters + position * filter_position_bytes_ + channel * block_width_ * sizeof(float);
  };
  for (Index position = 0; position < positions_; ++position) {
    product.out = {task.scratch + sums_offset_ + position * sums_position_bytes_, sums_row_bytes_};
    for (Index first = 0; first == 0 || first < channels; first += pass_channels_) {
      const Range pass = channels_of(first);
      product.steps = run.steps = pass.size();
      product.a.data = a_at(position, first);
      product.b.data = b_at(position, first);
      product.addend = first > 0 ? product.out : Rows{};
      const bool more = pass.end < channels, last = position + 1 == positions_;
      product.next_a = more ? a_at(position, pass.end) : a_at(last ? 0 : position + 1, 0);
      product.next_b = more ? b_at(position, pass.end) : last ? next : b_at(position + 1, 0);
      multiply_(product);
    }
  }
}

bool Winograd::transform_outputs(const Operands& operands, const float* bias, const Task& task,
                                 Index block) const {
  const Index first = task.group * problem_.filters;
  const Range filters{first + filters_of(block).begin, first + filters_of(block).end};
  const Rows sums{task.scratch + sums_offset_, sums_row_bytes_};
  const Rows buffer{task.scratch + buffer_offset_, odd_lines(sums_row_bytes_)};
  bool finite = true;
  for_each_run(
      task.tiles, writes_in_place_ ? cols_.output : kBufferedTiles, [&](const TileRun& run) {
        const Box box{{run.image, run.image + 1},
                      {run.row * tile_, lesser((run.row + 1) * tile_, problem_.rows.output)},
                      {run.cols.begin * tile_, lesser(run.cols.end * tile_, problem_.cols.output)}};
        Destination target = writes_in_place_
                                 ? destination_of(operands, problem_.activation, run.image,
                                                  box.rows, box.cols, filters.begin)
                                 : destination_of(buffer, box);
        target.bias = bias + filters.begin;
        finite &=
            transforms_.transform_outputs({sums.from(run.first_in_block), sums_position_bytes_},
                                          products_.vectors_for(filters.size()), target);
        if (!writes_in_place_) finish_box(sums_, problem_, operands, box, filters, buffer);
      });
  return finite;
}

bool Winograd::run_task(const Operands& operands, const Resources& resources,
                        const Task& task) const {
  transform_inputs(operands.x, task);
  for (Index block = task.blocks.begin; block < task.blocks.end; ++block) {
    if (task.filters == nullptr) {
      std::byte* filters = task.scratch + filters_offset_;
      prepare_block(resources.weights, task.group, block, filters);
      multiply(task, block, filters, filters);
    } else {
      std::byte* filters = task.filters + (block - task.blocks.begin) * block_bytes_;
      multiply(task, block, filters,
               block + 1 < task.blocks.end ? filters + block_bytes_ : task.filters);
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
    parallel_for(groups.size() * tile_blocks_ * parts, workers_, [&](Index index, int worker) {
      if (!finite.load(std::memory_order_relaxed)) return;
      const Index group = index / parts / tile_blocks_;
      const Range part = split_range(blocks.size(), parts, index % parts);
      const Task task{
          groups.begin + group,
          split_range(tiles_, tile_blocks_, index / parts % tile_blocks_, products_.tile_rows),
          {blocks.begin + part.begin, blocks.begin + part.end},
          filters == nullptr ? nullptr : filters + (group * blocks_ + part.begin) * block_bytes_,
          resources.scratch + worker * worker_bytes_};
      if (!run_task(operands, resources, task)) finite.store(false, std::memory_order_relaxed);
    });
  };
  if (slice_blocks_ == 0) {
    run_tasks({0, problem_.groups}, {0, blocks_}, prepared_ ? resources.filters : nullptr);
    return finite;
  }
  std::byte* slice = resources.scratch + workers_ * worker_bytes_;
  for (Index group = 0; group < problem_.groups; ++group) {
    for (Index first = 0; first < blocks_ && finite; first += slice_blocks_) {
      const Range blocks{first, lesser(first + slice_blocks_, blocks_)};
      prepare_blocks(resources.weights, group, blocks, slice);
      run_tasks({group, group + 1}, blocks, slice);
    }
  }
  return finite;
}

}  // namespace

std::unique_ptr<Method> plan_winograd(const Problem& problem, Isa isa, int tile, bool prepared) {
  return std::make_unique<Winograd>(problem, isa, tile, prepared);
}

}  // namespace tilewright::conv
