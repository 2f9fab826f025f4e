// Every actor blocks on one FIFO at a time, so neither the result nor a deadlock depends on the
// order in which they run.
#include "npu/machine.hpp"

#include <deque>
#include <map>

#include "npu/host_vectors.hpp"
// The kernel follows the calls that it uses.
#include "../../hw/npu/kernel.cpp"

namespace tilewright::npu {
namespace {

// The buffers at one end of a FIFO, or for one part of a link.
struct Ring {
  Tile tile;
  Index bytes, depth;
  std::vector<std::byte> data;
  Index written = 0, read = 0;

  Index filled() const { return written - read; }
  std::byte* slot(Index object) { return data.data() + object % depth * bytes; }
};

struct Stream {
  const Fifo* fifo;
  // The parts of an object at the producer and at each consumer. A shim has none.
  std::vector<Ring*> source = {};
  std::map<Tile, std::vector<Ring*>> sinks = {};
  std::vector<Index> word_order = {};
  std::deque<const Transfer*> transfers = {};
  Index position = 0, objects = 0;
};

// A core's end of a FIFO.
struct Port {
  const Fifo* fifo;
  Ring* ring;
  bool produces;
  Index held = 0, acquires = 0, releases = 0;

  Index available() const { return produces ? ring->depth - ring->filled() : ring->filled(); }
  Index& oldest() const { return produces ? ring->written : ring->read; }
  template <class T>
  T* object() const {
    return reinterpret_cast<T*>(ring->slot(oldest()));
  }
};

// A step with its FIFOs looked up. A repeat follows its body, and jumps back to `start`.
struct Instruction {
  const Step* step;
  std::array<Port*, 3> ports = {};
  size_t start = 0;
  Index turns = 0;
};

struct Processor {
  Tile tile;
  std::map<std::string, Port> ports = {};
  std::vector<Instruction> code = {};
  size_t next = 0;
  Index products = 0;

  bool done() const { return next == code.size(); }

  void compile(const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      Instruction instruction{&step, {}, code.size()};
      if (step.kind == Step::Kind::repeat) compile(step.body);
      for (size_t i = 0; i < step.fifos.size(); ++i) {
        instruction.ports[i] = &ports.at(step.fifos[i]);
      }
      code.push_back(instruction);
    }
  }
};

class Machine {
 public:
  Machine(const Design& design, const HostMemory* memory) : design_(design), memory_(memory) {
    for (const Fifo& fifo : design.fifos) add_stream(fifo);
    for (const Link& link : design.links) add_link(link);
    for (const Core& core : design.cores) add_processor(core);
  }

  Traffic run() {
    for (const Batch& batch : design_.sequence) {
      for (const Transfer& transfer : batch) stream(transfer.fifo).transfers.push_back(&transfer);
      settle();
      for (const Stream& each : streams_) {
        if (!each.transfers.empty()) report("deadlock");
      }
    }
    for (const Processor& core : processors_) {
      if (!core.done()) report("deadlock after the host's last transfer");
      for (const auto& [name, port] : core.ports) {
        if (port.held > 0) report("the launch ends with objects still held");
      }
    }
    for (const Ring& ring : rings_) {
      if (ring.filled() > 0) report("the launch leaves objects behind for the next one");
    }
    return traffic();
  }

 private:
  Stream& stream(const std::string& name) {
    return streams_[&find_fifo(design_, name) - design_.fifos.data()];
  }

  // Buffers start as NaN, so that a missing zero shows in the result.
  Ring* add_ring(const Tile& tile, Index bytes, Index depth) {
    std::vector<std::byte> data(memory_ ? bytes * depth : 0, std::byte{0xff});
    return &rings_.emplace_back(Ring{tile, bytes, depth, std::move(data)});
  }

  void attach(const Fifo& fifo, Ring* ring) {
    Stream& target = stream(fifo.name);
    (ring->tile == fifo.producer ? target.source : target.sinks[ring->tile]).push_back(ring);
  }

  void add_stream(const Fifo& fifo) {
    Stream& added = streams_.emplace_back(Stream{&fifo});
    if (!memory_ || fifo.to_stream.empty()) return;
    const Index per_word = kWordBytes / size_of(fifo.dtype);
    for_each_run(fifo.to_stream, {0, fifo.elements}, [&](Index offset, Index count) {
      for (Index i = 0; i < count; i += per_word)
        added.word_order.push_back((offset + i) / per_word);
    });
  }

  void add_link(const Link& link) {
    const LinkParts cut = parts_of(design_, link);
    for (const Fifo* part : cut.parts) {
      Ring* ring = add_ring(cut.tile, bytes_of(*part), cut.whole->depth);
      attach(*cut.whole, ring);
      attach(*part, ring);
    }
  }

  void add_processor(const Core& core) {
    Processor& added = processors_.emplace_back(Processor{core.tile});
    for (const Fifo& fifo : design_.fifos) {
      if (!touches(fifo, core.tile)) continue;
      Ring* ring = add_ring(core.tile, bytes_of(fifo), fifo.depth);
      attach(fifo, ring);
      added.ports.emplace(fifo.name, Port{&fifo, ring, fifo.producer == core.tile});
    }
    added.compile(core.program);
  }

  void settle() {
    for (bool moved = true; moved;) {
      moved = false;
      for (Stream& each : streams_) {
        for (; can_send(each); moved = true) send(each);
      }
      for (Processor& core : processors_) {
        while (!core.done() && execute(core)) moved = true;
      }
    }
  }

  static bool has_object(const Stream& from) {
    if (is_shim(from.fifo->producer)) return !from.transfers.empty();
    return std::all_of(from.source.begin(), from.source.end(),
                       [](const Ring* ring) { return ring->filled() > 0; });
  }

  // The consumer that has no room, if any.
  static std::optional<Tile> full_end(const Stream& from) {
    for (const auto& [tile, rings] : from.sinks) {
      for (const Ring* ring : rings) {
        if (ring->filled() == ring->depth) return tile;
      }
    }
    const Tile shim = shim_of(*from.fifo);
    return is_shim(shim) && from.transfers.empty() ? std::optional(shim) : std::nullopt;
  }

  static bool can_send(const Stream& from) { return has_object(from) && !full_end(from); }

  void send(Stream& from) {
    if (memory_) copy_object(from);
    for (Ring* ring : from.source) ++ring->read;
    for (const auto& [tile, rings] : from.sinks) {
      for (Ring* ring : rings) ++ring->written;
    }
    ++from.objects;
    if (from.transfers.empty()) return;
    from.position += from.fifo->elements;
    if (from.position == length_of(from.transfers.front()->pattern)) {
      from.transfers.pop_front();
      from.position = 0;
    }
  }

  void copy_object(const Stream& from) {
    wire_.resize(greater(bytes_of(*from.fifo), std::ssize(wire_)));
    std::byte* out = wire_.data();
    if (is_shim(from.fifo->producer)) {
      copy_with_host(from);
    } else if (from.word_order.empty()) {
      for (Ring* ring : from.source) out = std::copy_n(ring->slot(ring->read), ring->bytes, out);
    } else {
      const std::byte* object = from.source[0]->slot(from.source[0]->read);
      for (Index word : from.word_order) {
        std::memcpy(out, object + word * kWordBytes, kWordBytes);
        out += kWordBytes;
      }
    }
    for (const auto& [tile, rings] : from.sinks) {
      const std::byte* in = wire_.data();
      for (Ring* ring : rings) {
        std::memcpy(ring->slot(ring->written), in, ring->bytes);
        in += ring->bytes;
      }
    }
    if (!is_shim(from.fifo->producer) && !from.transfers.empty()) copy_with_host(from);
  }

  void copy_with_host(const Stream& from) {
    const Transfer& transfer = *from.transfers.front();
    const Index width = size_of(from.fifo->dtype);
    const int index = operand_index(transfer);
    std::byte* wire = wire_.data();
    for_each_run(transfer.pattern, {from.position, from.position + from.fifo->elements},
                 [&](Index offset, Index count) {
                   std::byte* host = (*memory_)[index] + (transfer.offset + offset) * width;
                   const bool drains = index == kOutput;
                   std::memcpy(drains ? host : wire, drains ? wire : host, count * width);
                   wire += count * width;
                 });
  }

  // False if the core has to wait.
  bool execute(Processor& core) {
    Instruction& instruction = core.code[core.next];
    const auto [first, second, third] = instruction.ports;
    const Index count = instruction.step->count;
    const Shape& tile = design_.tile;
    switch (instruction.step->kind) {
      case Step::Kind::acquire:
        if (first->available() < count) return false;
        first->held = greater(first->held, count);
        ++first->acquires;
        break;
      case Step::Kind::release:
        if (first->held < count) {
          fail_value(kOperation, describe(core.tile), " releases ", count, " of ",
                     first->fifo->name, ", but holds ", first->held);
        }
        first->held -= count;
        first->oldest() += count;
        ++first->releases;
        break;
      case Step::Kind::zero:
        if (memory_) core_kernel::zero(first->object<float>(), tile.m * tile.n);
        break;
      case Step::Kind::multiply:
        core.products += tile.m * tile.k * tile.n;
        if (!memory_) break;
        core_kernel::multiply(first->object<bfloat16>(), second->object<bfloat16>(),
                              third->object<float>(), tile.m, tile.k, tile.n);
        break;
      case Step::Kind::repeat:
        instruction.turns = (instruction.turns + 1) % count;
        if (instruction.turns == 0) break;
        core.next = instruction.start;
        return true;
    }
    ++core.next;
    return true;
  }

  // Says who waits on what, with the likely causes first.
  [[noreturn]] void report(const char* headline) const {
    std::string causes, waits;
    for (const Processor& core : processors_) {
      for (const auto& [name, port] : core.ports) {
        if (port.held == 0 || (!core.done() && port.acquires <= port.releases + 1)) continue;
        causes += concat("\n  ", describe(core.tile), " is missing a release of ", name,
                         " (acquires: ", port.acquires, ", releases: ", port.releases, ")");
      }
      if (core.done()) continue;
      const Port& port = *core.code[core.next].ports[0];
      waits += concat("\n  ", describe(core.tile), " waits for ",
                      port.produces ? "room in " : "an object of ", port.fifo->name);
    }
    for (const Stream& each : streams_) {
      const Fifo& fifo = *each.fifo;
      if (!each.transfers.empty()) {
        waits += concat("\n  the host waits for its transfer on ", fifo.name,
                        " (objects moved: ", each.objects, ")");
      }
      if (const std::optional<Tile> full = full_end(each); full && has_object(each)) {
        waits += concat("\n  FIFO ", fifo.name, " waits for ", describe(*full),
                        is_shim(*full) ? ", where no transfer drains it"
                                       : ", where it is full: it is too shallow, or not drained");
      }
    }
    for (const Ring& ring : rings_) {
      if (!waits.empty() || ring.filled() == 0) continue;
      causes += concat("\n  ", describe(ring.tile), " has unread objects: ", ring.filled());
    }
    fail_value(kOperation, headline, ":", causes, waits);
  }

  Traffic traffic() const {
    Traffic total;
    for (const Stream& each : streams_) {
      const double bytes = double(each.objects) * bytes_of(*each.fifo);
      total.busiest_stream_bytes = std::max(total.busiest_stream_bytes, bytes);
      if (is_shim(shim_of(*each.fifo))) total.host_bytes += bytes;
    }
    for (const Processor& core : processors_) {
      total.busiest_core_products = std::max(total.busiest_core_products, double(core.products));
    }
    return total;
  }

  const Design& design_;
  const HostMemory* memory_;
  std::deque<Ring> rings_;
  std::vector<Stream> streams_;
  std::deque<Processor> processors_;
  std::vector<std::byte> wire_;
};

}  // namespace

Traffic launch(const Design& design, const HostMemory* memory) {
  return Machine(design, memory).run();
}

}  // namespace tilewright::npu
