// bf16 products on the AI Engine array of AMD's Ryzen AI NPUs: describing, checking, emulating and
// emitting a design. docs/npu.md explains the model.
#pragma once

#include <compare>
#include <string>
#include <vector>

#include "tilewright/view.hpp"

namespace tilewright::npu {

/// Row 0 holds the shim tiles, row 1 the memory tiles, and rows 2 to 5 the cores.
struct Tile {
  Index column = 0, row = 0;
  friend auto operator<=>(const Tile&, const Tile&) = default;  // NOLINT(modernize-use-nullptr)
};

/// The sizes of c (m×n) = a (m×k) · b (k×n). A matrix-vector product has n = 1.
struct Shape {
  Index m = 0, k = 0, n = 1;
};

/// The loops of a DMA, outermost first. Strides count elements.
struct Loop {
  Index size = 1, stride = 0;
};
using Pattern = std::vector<Loop>;

/// A stream of objects with `depth` buffers at each end. Several consumers make it a broadcast.
struct Fifo {
  std::string name;
  Tile producer;
  std::vector<Tile> consumers;
  Index depth = 2;
  DType dtype = DType::bf16;
  Index elements = 0;
  /// The order in which the producer sends an object. Empty for the order in memory.
  Pattern to_stream = {};
};

/// Connects FIFOs in a memory tile. One to many splits each object into consecutive parts, and
/// many to one joins them.
struct Link {
  std::vector<std::string> from, to;
};

/// A statement of a core's program.
struct Step {
  enum class Kind {
    acquire,   ///< Waits until the core holds `count` objects of the FIFO.
    release,   ///< Hands on the oldest `count` of them.
    zero,      ///< c = 0, on the oldest object held of the FIFO.
    multiply,  ///< c += a·b, on three FIFOs in the order a, b, c.
    repeat,    ///< Runs `body` `count` times.
  };
  Kind kind = Kind::acquire;
  std::vector<std::string> fifos;
  Index count = 1;
  std::vector<Step> body = {};
};

/// What a core does in one launch.
struct Core {
  Tile tile;
  std::vector<Step> program;
};

/// A shim's DMA between a FIFO and the host's buffer "a", "b" or "c".
struct Transfer {
  std::string fifo, buffer;
  Index offset = 0;
  Pattern pattern;
};

/// The host starts the transfers of a batch, and waits for them all.
using Batch = std::vector<Transfer>;

struct Design {
  std::string device;
  Shape shape;
  /// The sizes of the host's row-major buffers, which hold zeros beyond `shape`.
  Shape padded;
  /// The sizes of one call of the core kernel.
  Shape tile;
  std::vector<Fifo> fifos;
  std::vector<Link> links;
  std::vector<Core> cores;
  std::vector<Batch> sequence;
};

struct PlanOptions {
  std::string device = "npu1";
  Index cores = 1;
  /// The planner picks the sizes that are 0.
  Shape tile = {0, 0, 0};
};

/// The matrix-vector design if n is 1, and else the whole-array matmul. It is not yet checked.
TW_API Design plan(const Shape& shape, const PlanOptions& options = {});

/// What is wrong with a design: broken limits of the device, deadlocks, and elements that are never
/// read or are written twice. Empty if it is sound. The functions below throw these as an `Error`.
TW_API std::vector<std::string> check(const Design& design);

/// A rough model of one launch, and not a measurement. The three parts overlap.
struct Estimate {
  double seconds = 0;
  double stream_seconds = 0, memory_seconds = 0, core_seconds = 0;
};
TW_API Estimate estimate(const Design& design);

/// Runs the design on this CPU. `a` and `b` are bf16 and `c` is fp32; where n is 1, `b` and `c` may
/// be vectors.
TW_API Estimate emulate(const Design& design, const View& a, const View& b, const MutableView& c);

/// mlir-aie's three ways to write a design.
enum class Form { memcpy, tasks, iron };

/// The Python program that prints the design as MLIR.
TW_API std::string emit_python(const Design& design, Form form);
/// Builds design.py, kernel.cpp and host.cpp with the vendor's tools.
TW_API std::string emit_makefile(const Design& design);

}  // namespace tilewright::npu
