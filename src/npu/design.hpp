// Questions about a design, and the stages of checking one.
#pragma once

#include <optional>

#include "base/arithmetic.hpp"
#include "npu/device.hpp"

namespace tilewright::npu {

using Problems = std::vector<std::string>;

/// Bounds that keep the arithmetic within 64 bits, and a check short.
inline constexpr Index kMaxElements = Index{1} << 31, kMaxTransfers = 1 << 16;

/// Names, references and ranges. Throws at the first fault; the other stages rely on it.
void validate(const Design& design);
void validate_shape(const char* name, const Shape& shape);
void validate_tile_sizes(const Shape& tile);
/// The resources of each tile, and the fields of each pattern.
void check_limits(const Design& design, Problems& problems);
/// Throws what `check` finds.
void require_sound(const Design& design);

/// Throws if there is none of that name.
const Fifo& find_fifo(const Design& design, const std::string& name);

inline Index bytes_of(const Fifo& fifo) { return fifo.elements * size_of(fifo.dtype); }

inline bool is_consumer(const Fifo& fifo, const Tile& tile) {
  return std::find(fifo.consumers.begin(), fifo.consumers.end(), tile) != fifo.consumers.end();
}

inline bool touches(const Fifo& fifo, const Tile& tile) {
  return fifo.producer == tile || is_consumer(fifo, tile);
}

/// The end at which the host fills or drains a FIFO, or the producer if there is none.
inline Tile shim_of(const Fifo& fifo) {
  const auto shim = std::find_if(fifo.consumers.begin(), fifo.consumers.end(), is_shim);
  return shim == fifo.consumers.end() ? fifo.producer : *shim;
}

/// A link keeps objects of its `whole` FIFO, each cut into one part for every other FIFO.
struct LinkParts {
  Tile tile;
  bool joins;
  const Fifo* whole;
  std::vector<const Fifo*> parts;
};
LinkParts parts_of(const Design& design, const Link& link);

struct HostBuffer {
  const char* name;
  DType dtype;
  Index rows, columns;
  Index elements() const { return rows * columns; }
};
inline constexpr int kOutput = 2;

/// Buffer 0, 1 or 2 of a product with these sizes.
inline HostBuffer operand(const Shape& shape, int index) {
  if (index == 0) return {"a", DType::bf16, shape.m, shape.k};
  if (index == 1) return {"b", DType::bf16, shape.k, shape.n};
  return {"c", DType::f32, shape.m, shape.n};
}
inline int operand_index(const Transfer& transfer) { return transfer.buffer[0] - 'a'; }

inline Index length_of(const Pattern& pattern) {
  Index length = 1;
  for (const Loop& loop : pattern) length = checked_product(kOperation, length, loop.size);
  return length;
}

/// Calls `visit(offset, count)` on the contiguous runs of a part of the pattern's sequence.
template <class Visit>
void for_each_run(const Pattern& pattern, Range part, const Visit& visit) {
  const Index run = pattern.back().size;
  for (Index position = part.begin; position < part.end;) {
    Index offset = 0, rest = position;
    for (auto loop = pattern.rbegin(); loop != pattern.rend(); ++loop) {
      offset += rest % loop->size * loop->stride;
      rest /= loop->size;
    }
    const Index count = lesser(run - position % run, part.end - position);
    visit(offset, count);
    position += count;
  }
}

}  // namespace tilewright::npu
