// Whether a design is well formed, whatever the device's limits.
#include <map>
#include <set>

#include "npu/design.hpp"

namespace tilewright::npu {
namespace {

using Names = std::set<std::string>;

constexpr Index kMaxFifos = 1024, kMaxNesting = 8, kMaxNameLength = 64;
constexpr double kMaxSteps = 1 << 28, kMaxMovedElements = 0x1p35;

template <class... Parts>
void require(bool holds, const Parts&... cause) {
  if (!holds) fail_value(kOperation, cause...);
}

void require_range(const std::string& what, Index value, Index low, Index high = kMaxElements) {
  require(value >= low && value <= high, what, " is ", value, ", but must be from ", low, " to ",
          high);
}

// Names go into Python and become MLIR symbols, so nothing in them may be syntax.
void validate_name(const std::string& name) {
  constexpr std::string_view kAllowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  require(!name.empty() && std::ssize(name) <= kMaxNameLength &&
              name.find_first_not_of(kAllowed) == std::string::npos && name[0] > '9',
          "the FIFO name '", name, "' must be 1 to ", kMaxNameLength,
          " ASCII letters, digits and underscores, and not start with a digit");
  require(name != "sequence" && name != "tw_zero" && name != "tw_multiply", "the FIFO name '", name,
          "' is taken by a function of the emitted design");
}

void validate_tile(const Device& device, const std::string& user, const Tile& tile) {
  require(tile.column >= 0 && tile.column < device.columns && tile.row >= 0 &&
              tile.row < kFirstCoreRow + kCoreRows,
          user, ": tile (", tile.column, ", ", tile.row, ") is outside ", device.name,
          ", which has columns 0 to ", device.columns - 1, " and rows 0 to 5");
}

void validate_pattern(const std::string& user, const Pattern& pattern, Index offset, Index extent) {
  require_range(user + ": the offset", offset, 0);
  Index last = offset;
  for (const Loop& loop : pattern) {
    require_range(user + ": a size", loop.size, 1);
    require_range(user + ": a stride", loop.stride, 0);
    last = checked_sum(kOperation, last, (loop.size - 1) * loop.stride);
  }
  require(!pattern.empty() && pattern.back().stride == 1, user,
          ": the innermost loop must have stride 1");
  require(last < extent, user, ": the pattern reaches element ", last, ", but there are ", extent);
  require(length_of(pattern) <= kMaxMovedElements, user, ": the pattern is too long");
}

void validate_fifo(const Device& device, const Fifo& fifo) {
  validate_name(fifo.name);
  const std::string user = "FIFO " + fifo.name;
  require_range(user + ": the depth", fifo.depth, 1, 1024);
  require_range(user + ": the number of elements", fifo.elements, 1);
  require(fifo.dtype == DType::bf16 || fifo.dtype == DType::f32, user, " must be bf16 or fp32");
  require(!fifo.consumers.empty(), user, " has no consumer");
  std::set<Tile> ends(fifo.consumers.begin(), fifo.consumers.end());
  ends.insert(fifo.producer);
  for (const Tile& tile : ends) validate_tile(device, user, tile);
  require(ends.size() == fifo.consumers.size() + 1, user, " has two ends on one tile");
  require(std::count_if(ends.begin(), ends.end(), is_shim) <= 1, user, " has two ends on shims");
  if (fifo.to_stream.empty()) return;
  require(!is_shim(fifo.producer), user, " starts at a shim, so its transfers hold the pattern");
  validate_pattern(user, fifo.to_stream, 0, fifo.elements);
}

void validate_link(const Design& design, const Link& link) {
  require(!link.from.empty() && !link.to.empty() && (link.from.size() == 1 || link.to.size() == 1),
          "a link must lead from one FIFO to some, or from some to one");
  const LinkParts cut = parts_of(design, link);
  const std::string user = "the link of " + cut.whole->name;
  require(is_memory(cut.tile), user, " is on ", describe(cut.tile), ", not on a memory tile");
  for (const std::string& name : link.from) {
    require(is_consumer(find_fifo(design, name), cut.tile), user, ": ", name, " does not reach ",
            describe(cut.tile));
  }
  for (const std::string& name : link.to) {
    require(find_fifo(design, name).producer == cut.tile, user, ": ", name, " does not start at ",
            describe(cut.tile));
  }
  Index elements = 0;
  for (const Fifo* part : cut.parts) {
    require(part->dtype == cut.whole->dtype, user, ": ", part->name, " has another type");
    elements += part->elements;
  }
  require(elements == cut.whole->elements, user, ": its objects have ", cut.whole->elements,
          " elements, but the parts add up to ", elements);
  require(!cut.joins || cut.whole->to_stream.empty(), user, ": reorder the parts before the join");
}

// Something must fill or drain each end of a FIFO: a link, a program or the host.
void validate_ends(const Design& design) {
  std::map<std::pair<std::string, Tile>, int> links;
  for (const Link& link : design.links) {
    const Tile tile = parts_of(design, link).tile;
    for (const std::string& name : link.from) ++links[{name, tile}];
    for (const std::string& name : link.to) ++links[{name, tile}];
  }
  std::set<Tile> cores;
  for (const Core& core : design.cores) {
    require(is_core(core.tile), describe(core.tile), " cannot run a program");
    require(cores.insert(core.tile).second, describe(core.tile), " has two programs");
  }
  for (const Fifo& fifo : design.fifos) {
    std::vector<Tile> ends = fifo.consumers;
    ends.push_back(fifo.producer);
    for (const Tile& tile : ends) {
      require(!is_memory(tile) || links[{fifo.name, tile}] == 1, "FIFO ", fifo.name,
              " must be in exactly one link on ", describe(tile));
      require(!is_core(tile) || cores.contains(tile), "FIFO ", fifo.name, " has an end on ",
              describe(tile), ", which has no program");
    }
  }
}

void validate_call(const Design& design, const Tile& tile, const Step& step, const Names& held) {
  int index = step.kind == Step::Kind::zero ? kOutput : 0;
  for (const std::string& name : step.fifos) {
    const Fifo& fifo = find_fifo(design, name);
    const HostBuffer wanted = operand(design.tile, index);
    require(held.contains(name), describe(tile), " uses ", name, " without having acquired it");
    require(fifo.dtype == wanted.dtype && fifo.elements == wanted.elements(), describe(tile),
            ": the kernel's ", wanted.name, " is ", wanted.elements(), " of ", wanted.dtype,
            ", but objects of ", name, " are ", fifo.elements, " of ", fifo.dtype);
    ++index;
  }
}

void forget_exchanged(const std::vector<Step>& steps, Names& held, Index nesting) {
  require(nesting <= kMaxNesting, "a program nests more than ", kMaxNesting, " loops");
  for (const Step& step : steps) {
    if (step.kind == Step::Kind::acquire || step.kind == Step::Kind::release) {
      for (const std::string& name : step.fifos) held.erase(name);
    }
    if (step.kind == Step::Kind::repeat) forget_exchanged(step.body, held, nesting + 1);
  }
}

// Returns the number of steps that run. An object does not pass into or out of a loop that acquires
// or releases its FIFO, because the emitted variable would then name another object.
double validate_steps(const Design& design, const Tile& tile, const std::vector<Step>& steps,
                      Names held) {
  require(!steps.empty(), describe(tile), " has an empty program or loop");
  double total = 0;
  for (const Step& step : steps) {
    const size_t wanted = step.kind == Step::Kind::repeat     ? 0
                          : step.kind == Step::Kind::multiply ? 3
                                                              : 1;
    require(step.fifos.size() == wanted, describe(tile), ": a step names ", step.fifos.size(),
            " FIFOs, but takes ", wanted);
    require_range(describe(tile) + ": a count", step.count, 1);
    for (const std::string& name : step.fifos) {
      require(touches(find_fifo(design, name), tile), "FIFO ", name, " has no end on ",
              describe(tile));
    }
    total += 1;
    if (step.kind == Step::Kind::repeat) {
      forget_exchanged(step.body, held, 1);
      total += step.count * validate_steps(design, tile, step.body, held);
    } else if (step.kind == Step::Kind::acquire) {
      const Index depth = find_fifo(design, step.fifos[0]).depth;
      require(step.count <= depth, describe(tile), " would wait for ever: it acquires ", step.count,
              " objects of ", step.fifos[0], ", which is too shallow at depth ", depth,
              "; make it ", step.count, " deep");
      held.insert(step.fifos[0]);
    } else if (step.kind == Step::Kind::release) {
      held.erase(step.fifos[0]);
    } else {
      validate_call(design, tile, step, held);
    }
  }
  return total;
}

void validate_transfer(const Design& design, const Transfer& transfer) {
  const Fifo& fifo = find_fifo(design, transfer.fifo);
  const std::string user = "a transfer on " + fifo.name;
  require(transfer.buffer == "a" || transfer.buffer == "b" || transfer.buffer == "c", user,
          " names the buffer '", transfer.buffer, "'; the buffers are a, b and c");
  const HostBuffer buffer = operand(design.padded, operand_index(transfer));
  require(is_shim(shim_of(fifo)), user, ": the FIFO has no end on a shim");
  require(is_shim(fifo.producer) != (operand_index(transfer) == kOutput), user,
          ": a and b can only be read, and c only written");
  require(fifo.dtype == buffer.dtype, user, ": ", buffer.name, " is ", buffer.dtype,
          ", but the FIFO is ", fifo.dtype);
  validate_pattern(user, transfer.pattern, transfer.offset, buffer.elements());
  require(length_of(transfer.pattern) % fifo.elements == 0, user, " moves ",
          length_of(transfer.pattern), " elements, which is no whole number of objects of ",
          fifo.elements);
}

}  // namespace

const Fifo& find_fifo(const Design& design, const std::string& name) {
  for (const Fifo& fifo : design.fifos) {
    if (fifo.name == name) return fifo;
  }
  fail_value(kOperation, "there is no FIFO named '", name, "'");
}

LinkParts parts_of(const Design& design, const Link& link) {
  const bool joins = link.from.size() > 1;
  LinkParts cut{find_fifo(design, link.to[0]).producer,
                joins,
                &find_fifo(design, joins ? link.to[0] : link.from[0]),
                {}};
  for (const std::string& name : joins ? link.from : link.to) {
    cut.parts.push_back(&find_fifo(design, name));
  }
  return cut;
}

void validate_shape(const char* name, const Shape& shape) {
  require_range(concat("m of the ", name), shape.m, 1);
  require_range(concat("k of the ", name), shape.k, 1);
  require_range(concat("n of the ", name), shape.n, 1);
  for (int index = 0; index <= kOutput; ++index) {
    const HostBuffer buffer = operand(shape, index);
    require_range(concat("the size of ", buffer.name, " in the ", name), buffer.elements(), 1);
  }
}

void validate_tile_sizes(const Shape& tile) {
  validate_shape("tile", tile);
  require(tile.k % 2 == 0 && (tile.n == 1 ? tile.m : tile.n) % 16 == 0,
          "the kernel needs a tile whose k is even and whose ", tile.n == 1 ? "m" : "n",
          " is a multiple of 16");
}

void validate(const Design& design) {
  const Device& device = find_device(design.device);
  validate_shape("shape", design.shape);
  validate_shape("padded shape", design.padded);
  validate_tile_sizes(design.tile);
  require(design.padded.m >= design.shape.m && design.padded.k >= design.shape.k &&
              design.padded.n >= design.shape.n,
          "the padded shape is smaller than the shape");
  require_range("the number of FIFOs", std::ssize(design.fifos), 1, kMaxFifos);
  Names names;
  for (const Fifo& fifo : design.fifos) {
    validate_fifo(device, fifo);
    require(names.insert(fifo.name).second, "two FIFOs are named ", fifo.name);
  }
  for (const Link& link : design.links) validate_link(design, link);
  for (const Core& core : design.cores) validate_tile(device, "a program", core.tile);
  validate_ends(design);
  double steps = 0, moved = 0;
  for (const Core& core : design.cores)
    steps += validate_steps(design, core.tile, core.program, {});
  require(steps <= kMaxSteps, "the programs run more than 2^28 steps; use larger tiles");
  for (const Batch& batch : design.sequence) {
    require(!batch.empty(), "the sequence has an empty batch");
    for (const Transfer& transfer : batch) {
      validate_transfer(design, transfer);
      moved += length_of(transfer.pattern);
    }
  }
  require(moved <= kMaxMovedElements, "the transfers move more than 2^35 elements");
}

}  // namespace tilewright::npu
