// Whether a well-formed design fits its device.
#include <map>

#include "npu/design.hpp"

namespace tilewright::npu {
namespace {

struct Usage {
  Index bytes = 0, inputs = 0, outputs = 0, descriptors = 0, locks = 0;
};

void check_limit(const Tile& tile, Index used, Index limit, const std::string& what,
                 const char* advice, Problems& problems) {
  if (used <= limit) return;
  problems.push_back(concat(describe(tile), " needs ", used, " ", what, ", but the limit is ",
                            limit, "; ", advice));
}

// Each buffer takes a descriptor for every DMA that visits it, and each ring a pair of locks.
std::map<Tile, Usage> usage_of(const Design& design) {
  std::map<Tile, Usage> usage;
  const auto add_end = [&](const Fifo& fifo, const Tile& tile) {
    Usage& used = usage[tile];
    ++(tile == fifo.producer ? used.outputs : used.inputs);
    if (!is_memory(tile)) used.locks += 2;
    if (!is_core(tile)) return;
    used.bytes += fifo.depth * bytes_of(fifo);
    used.descriptors += fifo.depth;
  };
  for (const Fifo& fifo : design.fifos) {
    add_end(fifo, fifo.producer);
    for (const Tile& tile : fifo.consumers) add_end(fifo, tile);
  }
  for (const Link& link : design.links) {
    const LinkParts cut = parts_of(design, link);
    Usage& used = usage[cut.tile];
    used.bytes += cut.whole->depth * bytes_of(*cut.whole);
    used.descriptors += 2 * cut.whole->depth * std::ssize(cut.parts);
    used.locks += 2 * std::ssize(cut.parts);
  }
  for (const Core& core : design.cores) usage[core.tile].bytes += kStackBytes;
  for (const Batch& batch : design.sequence) {
    std::map<Tile, Index> active;
    for (const Transfer& transfer : batch) {
      const Tile shim = shim_of(find_fifo(design, transfer.fifo));
      usage[shim].descriptors = greater(usage[shim].descriptors, ++active[shim]);
    }
  }
  return usage;
}

void check_words(const Tile& tile, const Fifo& fifo, const char* what, Index elements,
                 Problems& problems) {
  const Index bytes = elements * size_of(fifo.dtype);
  if (bytes % kWordBytes == 0) return;
  problems.push_back(concat(describe(tile), " moves 4-byte units, but ", what, " of ", fifo.name,
                            " is ", bytes, " bytes; make it an even number of elements"));
}

void check_pattern(const Tile& tile, const Fifo& fifo, const Pattern& pattern, Problems& problems) {
  const TileLimits& limits = limits_of(tile);
  const std::string where = " in a pattern of " + fifo.name;
  const Index loops = std::ssize(pattern), per_word = kWordBytes / size_of(fifo.dtype);
  check_limit(tile, loops, limits.loops, "loops" + where, "merge loops", problems);
  if (loops > limits.loops) return;
  // A shim counts plain runs, and its third loop, in the wide length field.
  const auto is_single = [&](Index level) {
    return level >= loops || pattern[loops - 1 - level].size == 1;
  };
  const bool is_plain = is_shim(tile) && is_single(1) && is_single(2);
  check_words(tile, fifo, "the innermost loop", pattern.back().size, problems);
  if (!is_plain) {
    check_limit(tile, pattern.back().size / per_word, limits.max_size, "words a run" + where,
                "use narrower tiles", problems);
  }
  for (Index level = 1; level < loops; ++level) {
    if (is_single(level)) continue;
    const Loop& loop = pattern[loops - 1 - level];
    const bool repeats = is_shim(tile) && level == kShimLoops - 1;
    if (repeats) {
      check_limit(tile, loop.size, kMaxIterations, "repeats" + where, "split the transfer",
                  problems);
    } else if (!is_shim(tile) || level == 1) {
      check_limit(tile, loop.size, limits.max_size, "steps before a wrap" + where,
                  "use smaller tiles, or cut the loop in two", problems);
    }
    if (loop.stride == 0 && !repeats) {
      problems.push_back(concat(describe(tile), " has stride 0", where,
                                "; only the first of a shim's four loops can repeat data"));
    }
    check_words(tile, fifo, "a stride", loop.stride, problems);
    check_limit(tile, loop.stride / per_word, limits.max_stride, "words of stride" + where,
                "use smaller tiles or shorter rows", problems);
  }
}

}  // namespace

void check_limits(const Design& design, Problems& problems) {
  for (const auto& [tile, used] : usage_of(design)) {
    const TileLimits& limits = limits_of(tile);
    const char* const share = "split or join the streams in a memory tile, or use another column";
    check_limit(tile, used.bytes, limits.memory_bytes, "bytes of memory",
                "use smaller tiles or shallower FIFOs", problems);
    check_limit(tile, used.inputs, limits.channels, "input DMA channels", share, problems);
    check_limit(tile, used.outputs, limits.channels, "output DMA channels", share, problems);
    check_limit(tile, used.descriptors, limits.descriptors, "buffer descriptors",
                is_shim(tile) ? "split the batch" : "use shallower FIFOs", problems);
    check_limit(tile, used.locks, limits.locks, "locks", "move FIFOs to another tile", problems);
  }
  for (const Fifo& fifo : design.fifos) {
    check_words(fifo.producer, fifo, "an object", fifo.elements, problems);
    if (!fifo.to_stream.empty()) check_pattern(fifo.producer, fifo, fifo.to_stream, problems);
  }
  for (const Batch& batch : design.sequence) {
    std::map<const Fifo*, Index> queued;
    for (const Transfer& transfer : batch) {
      const Fifo& fifo = find_fifo(design, transfer.fifo);
      ++queued[&fifo];
      check_words(shim_of(fifo), fifo, "an offset", transfer.offset, problems);
      check_pattern(shim_of(fifo), fifo, transfer.pattern, problems);
    }
    for (const auto& [fifo, count] : queued) {
      check_limit(shim_of(*fifo), count, kQueueDepth, "queued transfers on " + fifo->name,
                  "split the batch", problems);
    }
  }
}

}  // namespace tilewright::npu
