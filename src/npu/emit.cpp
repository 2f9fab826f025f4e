// Writes a design for mlir-aie. A sound design's names are identifiers, and they appear only inside
// quotes.
#include <map>

#include "npu/design.hpp"

namespace tilewright::npu {
namespace {

constexpr const char* kNotice =
    "# Written by Tilewright for mlir-aie 1.4. The vendor's tools have not built it.\n";

template <class Items, class Format>
std::string python_list(const Items& items, const Format& format) {
  std::string text;
  for (const auto& item : items) text += concat(text.empty() ? "" : ", ", format(item));
  return "[" + text + "]";
}

std::string fifo_at(const std::string& name) { return "fifo[\"" + name + "\"]"; }
std::string held_at(const std::string& name) { return "held[\"" + name + "\"]"; }

std::string array_type(Index elements, DType dtype) {
  return concat("np.ndarray[(", elements, ",), np.dtype[",
                dtype == DType::bf16 ? "bfloat16" : "np.float32", "]]");
}

std::string operand_types(const Shape& shape, int first = 0) {
  std::string text;
  for (int index = first; index <= kOutput; ++index) {
    const HostBuffer buffer = operand(shape, index);
    text += (index > first ? ", " : "") + array_type(buffer.elements(), buffer.dtype);
  }
  return text;
}

std::string loop_pairs(const Pattern& pattern) {
  return python_list(
      pattern, [](const Loop& loop) { return concat("(", loop.size, ", ", loop.stride, ")"); });
}

std::string sizes_and_strides(Pattern pattern) {
  pattern.insert(pattern.begin(), kShimLoops - pattern.size(), Loop{});
  return concat("sizes=", python_list(pattern, [](const Loop& loop) { return loop.size; }),
                ", strides=", python_list(pattern, [](const Loop& loop) { return loop.stride; }));
}

// Where the parts of a link start, as the offsets of its sources and of its destinations.
std::string link_offsets(const LinkParts& cut) {
  if (cut.parts.size() == 1) return "[], []";
  Index end = 0;
  const std::string offsets = python_list(
      cut.parts, [&](const Fifo* part) { return (end += part->elements) - part->elements; });
  return cut.joins ? offsets + ", []" : "[], " + offsets;
}

std::string tile_arguments(const Tile& tile) {
  return concat("(", tile.column, ", ", tile.row, ")");
}

class PythonWriter {
 public:
  PythonWriter(const Design& design, Form form) : design_(design), form_(form) {}

  std::string write() {
    text_ = kNotice;
    line(0, "import numpy as np");
    line(0, "from ml_dtypes import bfloat16\n");
    line(0, "from aie.iron.controlflow import range_");
    form_ == Form::iron ? write_iron() : write_placed();
    return text_;
  }

 private:
  template <class... Parts>
  void line(int depth, const Parts&... parts) {
    text_ += concat(std::string(4 * depth, ' '), parts..., "\n");
  }

  void write_steps(int depth, const Tile& tile, const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      if (step.kind == Step::Kind::repeat) {
        line(depth, "for _ in range_(", step.count, "):");
        write_steps(depth + 1, tile, step.body);
        continue;
      }
      const std::string& name = step.fifos[0];
      const char* port = form_ == Form::iron                         ? ""
                         : find_fifo(design_, name).producer == tile ? "ObjectFifoPort.Produce, "
                                                                     : "ObjectFifoPort.Consume, ";
      if (step.kind == Step::Kind::acquire) {
        line(depth, held_at(name), " = ", fifo_at(name), ".acquire(", port, step.count, ")",
             step.count > 1 ? "[0]" : "");
      } else if (step.kind == Step::Kind::release) {
        line(depth, fifo_at(name), ".release(", port, step.count, ")");
      } else if (step.kind == Step::Kind::zero) {
        line(depth, "zero(", held_at(name), ")");
      } else {
        line(depth, "multiply(", held_at(name), ", ", held_at(step.fifos[1]), ", ",
             held_at(step.fifos[2]), ")");
      }
    }
  }

  void write_placed() {
    line(0, "from aie.dialects.aie import AIEDevice, ObjectFifoPort, core, device, external_func");
    line(0, "from aie.dialects.aie import object_fifo, object_fifo_link, tile");
    line(0, "from aie.dialects.aiex import runtime_sequence");
    line(0, "from aie.dialects.aiex import ",
         form_ == Form::memcpy ? "dma_wait, npu_dma_memcpy_nd"
                               : "dma_await_task, dma_start_task, shim_dma_single_bd_task");
    line(0, "from aie.extras.context import mlir_mod_ctx\n");
    line(0, "with mlir_mod_ctx() as context:\n");
    line(1, "@device(AIEDevice.", design_.device, ")");
    line(1, "def design():");
    line(2, "zero = external_func(\"tw_zero\", inputs=[", operand_types(design_.tile, kOutput),
         "], link_with=\"kernel.o\")");
    line(2, "multiply = external_func(\"tw_multiply\", inputs=[", operand_types(design_.tile),
         "], link_with=\"kernel.o\")");
    write_placed_fifos();
    for (const Core& core : design_.cores) {
      line(0);
      line(2, "@core(", tile_at(core.tile), ")");
      line(2, "def core_", core.tile.column, "_", core.tile.row, "():");
      line(3, "held = {}");
      line(3, "for _ in range_(0xFFFFFFFF):");
      write_steps(4, core.tile, core.program);
    }
    line(0);
    line(2, "@runtime_sequence(", operand_types(design_.padded), ")");
    line(2, "def sequence(a, b, c):");
    for (const Batch& batch : design_.sequence) {
      form_ == Form::memcpy ? write_memcpys(batch) : write_tasks(batch);
    }
    line(0);
    line(1, "print(context.module)");
  }

  static std::string tile_at(const Tile& tile) { return "tiles[" + tile_arguments(tile) + "]"; }

  void write_placed_fifos() {
    std::vector<Tile> tiles;
    for (const Core& core : design_.cores) tiles.push_back(core.tile);
    for (const Fifo& fifo : design_.fifos) {
      tiles.push_back(fifo.producer);
      tiles.insert(tiles.end(), fifo.consumers.begin(), fifo.consumers.end());
    }
    std::sort(tiles.begin(), tiles.end());
    tiles.erase(std::unique(tiles.begin(), tiles.end()), tiles.end());
    line(2, "tiles = {place: tile(*place) for place in ", python_list(tiles, tile_arguments), "}");
    line(2, "fifo = {}");
    for (const Fifo& fifo : design_.fifos) {
      line(2, fifo_at(fifo.name), " = object_fifo(\"", fifo.name, "\", ", tile_at(fifo.producer),
           ", ", python_list(fifo.consumers, tile_at), ", ", fifo.depth, ", ",
           array_type(fifo.elements, fifo.dtype),
           fifo.to_stream.empty() ? "" : ", " + loop_pairs(fifo.to_stream), ")");
    }
    for (const Link& link : design_.links) {
      line(2, "object_fifo_link(", python_list(link.from, fifo_at), ", ",
           python_list(link.to, fifo_at), ", ", link_offsets(parts_of(design_, link)), ")");
    }
  }

  void write_memcpys(const Batch& batch) {
    std::map<Tile, Index> descriptors;
    for (const Transfer& transfer : batch) {
      line(3, "npu_dma_memcpy_nd(metadata=", fifo_at(transfer.fifo),
           ", bd_id=", descriptors[shim_of(find_fifo(design_, transfer.fifo))]++,
           ", mem=", transfer.buffer, ", offsets=[0, 0, 0, ", transfer.offset, "], ",
           sizes_and_strides(transfer.pattern), ", issue_token=True)");
    }
    line(3, "dma_wait(*",
         python_list(batch, [](const Transfer& transfer) { return fifo_at(transfer.fifo); }), ")");
  }

  void write_tasks(const Batch& batch) {
    line(3, "tasks = [");
    for (const Transfer& transfer : batch) {
      line(4, "shim_dma_single_bd_task(", fifo_at(transfer.fifo), ", ", transfer.buffer,
           ", offset=", transfer.offset, ", ", sizes_and_strides(transfer.pattern),
           ", issue_token=True),");
    }
    line(3, "]");
    line(3, "dma_start_task(*tasks)");
    line(3, "dma_await_task(*tasks)");
  }

  void write_iron() {
    const char* device = find_device(design_.device).iron_class;
    line(0, "from aie.helpers.taplib import TensorAccessPattern");
    line(0, "from aie.iron import Kernel, ObjectFifo, Program, Runtime, TaskGroup, Worker");
    line(0, "from aie.iron.dataflow import ObjectFifoLink");
    line(0, "from aie.iron.device import ", device, ", Tile\n");
    line(0, "zero = Kernel(\"tw_zero\", \"kernel.o\", [", operand_types(design_.tile, kOutput),
         "])");
    line(0, "multiply = Kernel(\"tw_multiply\", \"kernel.o\", [", operand_types(design_.tile),
         "])");
    write_iron_fifos();
    line(0, "workers = []");
    for (const Core& core : design_.cores) write_worker(core);
    write_iron_sequence();
    line(0, "print(Program(", device, "(), runtime, workers=workers).resolve_program())");
  }

  void write_iron_fifos() {
    line(0, "fifo = {}");
    for (const Fifo& fifo : design_.fifos) {
      line(0, fifo_at(fifo.name), " = ObjectFifo(", array_type(fifo.elements, fifo.dtype),
           ", name=\"", fifo.name, "\", depth=", fifo.depth,
           fifo.to_stream.empty() ? "" : ", dims_to_stream=" + loop_pairs(fifo.to_stream), ")");
    }
    // One Tile for each memory tile, which its links share.
    line(0, "memory = [Tile(column, ", kMemoryRow, ") for column in range(",
         find_device(design_.device).columns, ")]");
    for (const Link& link : design_.links) {
      const LinkParts cut = parts_of(design_, link);
      line(0, "ObjectFifoLink(",
           python_list(link.from, [](const auto& name) { return fifo_at(name) + ".cons()"; }), ", ",
           python_list(link.to, [](const auto& name) { return fifo_at(name) + ".prod()"; }),
           ", memory[", cut.tile.column, "], ", link_offsets(cut), ")");
    }
  }

  // Gives the body of a function its own `fifo`, which holds the handles that it was passed.
  void name_handles(const std::vector<const Fifo*>& ends) {
    const auto quoted = [](const Fifo* fifo) { return "\"" + fifo->name + "\""; };
    line(1, "fifo = dict(zip(", python_list(ends, quoted), ", handles))");
  }

  void write_worker(const Core& core) {
    std::vector<const Fifo*> ends;
    for (const Fifo& fifo : design_.fifos) {
      if (touches(fifo, core.tile)) ends.push_back(&fifo);
    }
    const std::string name = concat("core_", core.tile.column, "_", core.tile.row);
    line(0, "\n\ndef ", name, "(zero, multiply, *handles):");
    name_handles(ends);
    line(1, "held = {}");
    write_steps(1, core.tile, core.program);
    const auto handle = [&](const Fifo* fifo) {
      return fifo_at(fifo->name) + (fifo->producer == core.tile ? ".prod()" : ".cons()");
    };
    line(0, "\n\nworkers.append(Worker(", name, ", [zero, multiply, *", python_list(ends, handle),
         "], tile=Tile", tile_arguments(core.tile), "))");
  }

  void write_iron_sequence() {
    std::vector<const Fifo*> ends;
    for (const Fifo& fifo : design_.fifos) {
      if (is_shim(shim_of(fifo))) ends.push_back(&fifo);
    }
    line(0, "\n\ndef sequence(a, b, c, handles):");
    name_handles(ends);
    for (const Batch& batch : design_.sequence) {
      line(1, "group = TaskGroup()");
      for (const Transfer& transfer : batch) {
        const int index = operand_index(transfer);
        line(1, fifo_at(transfer.fifo), index == kOutput ? ".drain(" : ".fill(", transfer.buffer,
             ", TensorAccessPattern((", operand(design_.padded, index).elements(),
             ",), offset=", transfer.offset, ", ", sizes_and_strides(transfer.pattern),
             "), wait=True, group=group)");
      }
      line(1, "group.finish()");
    }
    const auto handle = [](const Fifo* fifo) {
      return concat(fifo_at(fifo->name), is_shim(fifo->producer) ? ".prod" : ".cons", "(tile=Tile",
                    tile_arguments(shim_of(*fifo)), ")");
    };
    line(0, "\n\nshims = ", python_list(ends, handle));
    line(0, "runtime = Runtime(sequence, [", operand_types(design_.padded), ", shims])");
  }

  const Design& design_;
  Form form_;
  std::string text_;
};

std::string size_macros(const char* prefix, const Shape& shape) {
  return concat("-D", prefix, "_M=", shape.m, " -D", prefix, "_K=", shape.k, " -D", prefix,
                "_N=", shape.n);
}

constexpr const char* kMakeRules = R"make(
XILINX_XRT ?= /opt/xilinx/xrt
PYTHON ?= python3
MLIR_AIE_DIR ?= $(shell $(PYTHON) -c "from aie.utils.config import root_path; print(root_path())")
PEANO_INSTALL_DIR ?= $(error Set PEANO_INSTALL_DIR, as mlir-aie's env_setup.sh does)

.PHONY: all run clean
.DELETE_ON_ERROR:

all: build/design.xclbin build/host

run: all
	build/host build/design.xclbin build/insts.bin

clean:
	rm -rf build

build:
	mkdir -p $@

build/design.mlir: design.py | build
	$(PYTHON) $< > $@

build/kernel.o: kernel.cpp Makefile | build
	$(PEANO_INSTALL_DIR)/bin/clang++ -O2 -std=c++20 --target=$(ARCHITECTURE)-none-unknown-elf \
	  -DNDEBUG -Wno-parentheses -Wno-attributes -Wno-macro-redefined -Wno-empty-body \
	  -Wno-missing-template-arg-list-after-template-kw \
	  -I$(MLIR_AIE_DIR)/include $(TILE) -c $< -o $@

build/design.xclbin: build/design.mlir build/kernel.o
	cd build && aiecc --get-xclbin --get-npu-insts --xclbin-name=design.xclbin \
	  --npu-insts-name=insts.bin design.mlir

build/host: host.cpp Makefile | build
	$(CXX) -O2 -std=c++17 $(SIZES) -I$(XILINX_XRT)/include $< -o $@ $(XRT_LIBS)

XRT_LIBS ?= -L$(XILINX_XRT)/lib -lxrt_coreutil -luuid
)make";

}  // namespace

std::string emit_python(const Design& design, Form form) {
  require_sound(design);
  return PythonWriter(design, form).write();
}

std::string emit_makefile(const Design& design) {
  require_sound(design);
  return concat(kNotice, "ARCHITECTURE = ", find_device(design.device).compiler_target,
                "\nTILE = ", size_macros("TILE", design.tile),
                "\nSIZES = ", size_macros("SHAPE", design.shape), " ",
                size_macros("PADDED", design.padded), "\n", kMakeRules);
}

}  // namespace tilewright::npu
