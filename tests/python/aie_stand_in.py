"""A stand-in for the calls of mlir-aie 1.4 that emitted designs make.

It records them in the layout of a saved design. Parameters have mlir-aie's names and order.
"""

import sys
from itertools import accumulate
from types import SimpleNamespace
from typing import get_args
from unittest import mock

import numpy as np

FOR_EVER = 0xFFFFFFFF


def array_of(array_type):
    (elements,), dtype = get_args(array_type)
    return elements, np.dtype(get_args(dtype)[0]).name


class Recorder:
    """What the three forms share."""

    def __init__(self):
        self.device = None
        self.fifos, self.kernels = {}, {}
        self.links, self.cores, self.sequence, self.buffers = [], [], [], []
        self.started = []
        self.steps = None

    def range_(self, count):
        outer, self.steps = self.steps, []
        outer.append({"op": "repeat", "count": count, "body": self.steps})
        yield
        self.steps = outer

    def add_fifo(self, name, producer, consumers, depth, array_type, pattern):
        assert name not in self.fifos
        elements, dtype = array_of(array_type)
        fifo = {"name": name, "producer": producer, "consumers": consumers, "depth": depth}
        fifo |= {"dtype": dtype, "elements": elements}
        self.fifos[name] = fifo | ({"to_stream": [list(p) for p in pattern]} if pattern else {})
        return self.fifos[name]

    def add_link(self, sources, targets, source_offsets, target_offsets):
        for names, offsets in (sources, source_offsets), (targets, target_offsets):
            starts = [0, *accumulate(self.fifos[name]["elements"] for name in names[:-1])]
            assert list(offsets) == (starts if len(names) > 1 else [])
        self.links.append({"from": sources, "to": targets})

    def add_kernel(self, name, object_file, types):
        assert object_file == "kernel.o"
        self.kernels[name] = [array_of(each) for each in types]

        def call(*objects):
            assert [(o["elements"], o["dtype"]) for o in objects] == self.kernels[name]
            self.steps.append({"op": name[len("tw_") :], "fifos": [o["name"] for o in objects]})

        return call

    def exchange(self, op, fifo, count):
        self.steps.append({"op": op, "fifos": [fifo["name"]], "count": count})
        return fifo if count == 1 else [fifo] * count

    def trace(self, function, *arguments):
        self.steps = []
        function(*arguments)
        return self.steps

    def run_sequence(self, function, types, *more):
        self.buffers = [array_of(each) for each in types]
        function("a", "b", "c", *more)
        assert not self.started

    def start(self, fifo, buffer, offset, sizes, strides):
        assert len(sizes) == 4
        pattern = [list(pair) for pair in zip(sizes, strides, strict=True)]
        self.started.append(
            {"fifo": fifo["name"], "buffer": buffer, "offset": offset, "pattern": pattern}
        )

    def wait(self, fifos):
        assert [fifo["name"] for fifo in fifos] == [each["fifo"] for each in self.started]
        self.sequence.append(self.started)
        self.started = []


def placed_api(record):
    state = SimpleNamespace(tile=None, descriptors=set())

    class object_fifo:
        def __init__(
            self, name, producerTile, consumerTiles, depth, datatype, dimensionsToStream=None
        ):
            self.fifo = record.add_fifo(
                name, producerTile, consumerTiles, depth, datatype, dimensionsToStream
            )

        def exchange(self, op, port, count):
            ends = [self.fifo["producer"]] if port == "produce" else self.fifo["consumers"]
            assert state.tile in ends
            return record.exchange(op, self.fifo, count)

        def acquire(self, port, num_elem):
            return self.exchange("acquire", port, num_elem)

        def release(self, port, num_elem):
            self.exchange("release", port, num_elem)

    def object_fifo_link(fifoIns, fifoOuts, srcOffsets=(), dstOffsets=()):
        names = [[each.fifo["name"] for each in side] for side in (fifoIns, fifoOuts)]
        record.add_link(*names, srcOffsets, dstOffsets)

    def device(name):
        record.device = name
        return lambda body: body()

    def core(tile):
        def decorate(body):
            state.tile = tile
            (loop,) = record.trace(body)
            assert loop["count"] == FOR_EVER
            record.cores.append({"tile": tile, "program": loop["body"]})

        return decorate

    def npu_dma_memcpy_nd(metadata, bd_id, mem, *, offsets, sizes, strides, issue_token):
        ends = [metadata.fifo["producer"], *metadata.fifo["consumers"]]
        descriptor = (next(column for column, row in ends if row == 0), bd_id)
        assert issue_token
        assert bd_id < 16
        assert descriptor not in state.descriptors
        state.descriptors.add(descriptor)
        record.start(metadata.fifo, mem, int(np.dot(offsets, strides)), sizes, strides)

    def dma_wait(*fifos):
        record.wait([each.fifo for each in fifos])
        state.descriptors.clear()

    def shim_dma_single_bd_task(alloc, mem, *, offset, sizes, strides, issue_token):
        assert issue_token
        return alloc.fifo, mem, offset, sizes, strides

    return {
        "aie.dialects.aie": {
            "AIEDevice": SimpleNamespace(npu1="npu1", npu2="npu2"),
            "ObjectFifoPort": SimpleNamespace(Produce="produce", Consume="consume"),
            "core": core,
            "device": device,
            "external_func": lambda name, inputs, link_with: record.add_kernel(
                name, link_with, inputs
            ),
            "object_fifo": object_fifo,
            "object_fifo_link": object_fifo_link,
            "tile": lambda col, row: [col, row],
        },
        "aie.dialects.aiex": {
            "dma_await_task": lambda *tasks: record.wait([task[0] for task in tasks]),
            "dma_start_task": lambda *tasks: [record.start(*task) for task in tasks],
            "dma_wait": dma_wait,
            "npu_dma_memcpy_nd": npu_dma_memcpy_nd,
            "runtime_sequence": lambda *types: lambda body: record.run_sequence(body, types),
            "shim_dma_single_bd_task": shim_dma_single_bd_task,
        },
        "aie.extras.context": {"mlir_mod_ctx": mock.MagicMock},
    }


def iron_api(record):
    class Handle:
        def __init__(self, fifo, produces, tile):
            self.fifo, self.produces = fifo, produces
            if tile:
                self.place(tile)

        def place(self, tile):
            if self.produces:
                assert self.fifo["producer"] is None
                self.fifo["producer"] = tile
            else:
                self.fifo["consumers"].append(tile)

        def acquire(self, num_elem):
            return record.exchange("acquire", self.fifo, num_elem)

        def release(self, num_elem):
            record.exchange("release", self.fifo, num_elem)

        def transfer(self, fills, buffer, tap, wait, group):
            assert fills == self.produces
            assert wait
            assert tap[0] == (record.buffers["abc".index(buffer)][0],)
            record.start(self.fifo, buffer, *tap[1:])
            group.fifos.append(self.fifo)

        def fill(self, source, tap, wait=False, *, group):
            self.transfer(True, source, tap, wait, group)

        def drain(self, dest, tap, wait=False, *, group):
            self.transfer(False, dest, tap, wait, group)

    class ObjectFifo:
        def __init__(self, obj_type, *, depth, name, dims_to_stream=None):
            self.fifo = record.add_fifo(name, None, [], depth, obj_type, dims_to_stream)

        def prod(self, *, tile=None):
            return Handle(self.fifo, True, tile)

        def cons(self, *, tile=None):
            return Handle(self.fifo, False, tile)

    class TaskGroup:
        def __init__(self):
            self.fifos = []

        def finish(self):
            record.wait(self.fifos)

    def link(srcs, dsts, tile, src_offsets, dst_offsets):
        for handle in srcs + dsts:
            assert handle.produces == (handle in dsts)
            handle.place(tile)
        names = [[handle.fifo["name"] for handle in side] for side in (srcs, dsts)]
        record.add_link(*names, src_offsets, dst_offsets)

    def worker(core_fn, fn_args, *, tile):
        for handle in fn_args:
            if isinstance(handle, Handle):
                handle.place(tile)
        return tile, core_fn, fn_args

    def program(device, rt, workers):
        def resolve_program():
            record.device = device
            for tile, function, arguments in workers:
                record.cores.append({"tile": tile, "program": record.trace(function, *arguments)})
            function, arguments = rt
            record.run_sequence(function, arguments[:3], *arguments[3:])

        return SimpleNamespace(resolve_program=resolve_program)

    def access_pattern(tensor_dims, offset, sizes, strides):
        return tensor_dims, offset, sizes, strides

    return {
        "aie.helpers.taplib": {"TensorAccessPattern": access_pattern},
        "aie.iron": {
            "Kernel": record.add_kernel,
            "ObjectFifo": ObjectFifo,
            "Program": program,
            "Runtime": lambda seq_fn, fn_args: (seq_fn, fn_args),
            "TaskGroup": TaskGroup,
            "Worker": worker,
        },
        "aie.iron.controlflow": {"range_": record.range_},
        "aie.iron.dataflow": {"ObjectFifoLink": link},
        "aie.iron.device": {
            "NPU1": lambda: "npu1",
            "NPU2": lambda: "npu2",
            "Tile": lambda col, row: [col, row],
        },
    }


def record_design(source, monkeypatch):
    """Run an emitted design.py, and return what it built."""
    record = Recorder()
    for name, members in (placed_api(record) | iron_api(record)).items():
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(__spec__=None, **members))
    exec(compile(source, "design.py", "exec"), {})
    return record
