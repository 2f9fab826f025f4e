"""Convolution against oneDNN, ncnn and PyTorch. CONV_BATCH sets VGG-16's larger batch (8)."""

import ctypes
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor

import conv_peers
import tilewright as tw
from conv_layers import MOBILENET_V2, RESNET50, VGG16, Layer
from harness import Call, Case, Contest

FALCON_MERGES = {224: 1, 112: 4, 56: 8, 28: 16, 14: 16}
# fp64 is slow, so VGG-16 is checked on the last rows of these filters in the last image.
CHECKED_FILTERS, CHECKED_ROWS = 8, 14


@contextmanager
def _reusing_freed_memory() -> Iterator[None]:
    """oneDNN cannot be given its output. This spares all the page faults of a new one."""
    trim_threshold, mmap_threshold, mmap_max = -1, -3, -4
    mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)
    mallopt(mmap_max, 0)
    mallopt(trim_threshold, -1)
    try:
        yield
    finally:
        # What glibc settles on by itself once a process has freed large blocks.
        mallopt(mmap_max, 65536)
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 64 << 20)


def _operands(layer: Layer, batch: int, side: int) -> tuple[Tensor, Tensor, Tensor]:
    torch.manual_seed(0)
    x = torch.rand(1, layer.channels, side, side) * torch.rand(batch, 1, 1, 1)
    w = torch.randn(layer.filters, layer.channels // layer.groups, layer.kernel, layer.kernel)
    return x, w, torch.randn(layer.filters)


def _prepared(layer: Layer, batch: int, threads: int, dtype: torch.dtype) -> Contest:
    x, w, bias = _operands(layer, batch, layer.side)
    x = x.contiguous(memory_format=torch.channels_last)
    geometry = layer.stride, layer.kernel // 2, 1, layer.groups
    peers = {}
    if dtype == torch.float32 and layer in VGG16:
        peers["ncnn"] = conv_peers.ncnn_layer(layer, x, w, bias, threads)
    if dtype == torch.bfloat16 and not conv_peers.onednn_has_bfloat16():
        peers["oneDNN in fp32"] = conv_peers.onednn(x, w, bias, *geometry)
    x, w, bias = x.to(dtype), w.to(dtype), bias.to(dtype)
    if "oneDNN in fp32" not in peers:
        peers["oneDNN"] = conv_peers.onednn(x, w, bias, *geometry)

    ours = tw.Conv2d(w, bias, *geometry)
    count, rows = (CHECKED_FILTERS, CHECKED_ROWS) if layer in VGG16 else (None, layer.side)
    return Contest(
        ours=(lambda: ours(x)[-1, :count, -rows:].clone()) if count else partial(ours, x),
        peers=peers,
        expected=lambda: torch.conv2d(
            x[-1].double(), w[:count].double(), bias[:count].double(), *geometry
        )[:, -rows:],
        tolerance=5e-6 if dtype == torch.float32 else 4e-3,
        operations=batch * layer.operations(),
    )


def _falcon(layer: Layer, batch: int) -> Contest:
    """The call that `fal_conv` makes: raw filters, and merged images that hold their padding."""
    x, w, _ = _operands(layer, batch, layer.side + 2)
    checked = w[:CHECKED_FILTERS].double()
    merge = max(m for m in range(1, FALCON_MERGES[layer.side] + 1) if batch % m == 0)
    merged = x.unflatten(0, (-1, merge)).transpose(1, 2).contiguous().transpose(1, 2)
    return Contest(
        ours=lambda: tw.conv2d(merged, w)[-1, -1, :CHECKED_FILTERS, -CHECKED_ROWS:].clone(),
        peers={"PyTorch": partial(torch.conv2d, x, w)},
        expected=lambda: torch.conv2d(x[-1].double(), checked)[:, -CHECKED_ROWS:],
        tolerance=5e-6,
        operations=batch * layer.operations(),
    )


def _total(layers: Counter[Layer], make: Callable[[Layer], Contest]) -> Contest:
    contests = {layer: make(layer) for layer in layers}
    steps = [contests[layer] for layer in layers.elements()]

    def in_turn(name: str) -> Call:
        def run() -> None:
            for step in steps:
                step.peers[name]()

        return run

    return Contest(
        ours=lambda: [step.ours() for step in steps],
        peers={name: in_turn(name) for name in steps[0].peers},
        expected=lambda: [step.expected() for step in steps],
        tolerance=steps[0].tolerance,
        operations=sum(step.operations for step in steps),
    )


def _with_mapped_memory(make: Callable[[], Contest], batch: int) -> Contest:
    """Touches room for a few of the largest outputs, which the heap then hands out."""
    contest = make()
    torch.zeros(6, batch, 64, 224, 224)
    return contest


def _cases(threads: int) -> Iterator[Case]:
    large = int(os.environ.get("CONV_BATCH", 8))

    def prepared(batch: int, dtype: torch.dtype = torch.float32) -> Callable[[Layer], Contest]:
        return partial(_prepared, batch=batch, threads=threads, dtype=dtype)

    totals: list[tuple[str, int, Callable[[Layer], Contest]]] = [
        ("fp32", 1, prepared(1)),
        ("fp32", large, prepared(large)),
        ("bf16", 1, prepared(1, torch.bfloat16)),
        ("bf16", large, prepared(large, torch.bfloat16)),
        ("FALCON", large, partial(_falcon, batch=large)),
    ]
    for kind, batch, make in totals:
        yield Case(
            f"VGG-16 convolutions, {kind} batch {batch}",
            partial(_with_mapped_memory, partial(_total, VGG16, make), batch),
            headline=(kind, batch) == ("fp32", 1),
        )
    for network, layers, batch in [
        ("VGG-16 batch 1", VGG16, 1),
        (f"VGG-16 batch {large}", VGG16, large),
        ("ResNet-50", RESNET50, 1),
        ("MobileNetV2", MOBILENET_V2, 1),
    ]:
        for layer in layers:
            one = partial(prepared(batch), layer)
            yield Case(f"{network}: {layer}", partial(_with_mapped_memory, one, batch))


def cases(threads: int) -> Iterator[Case]:
    with _reusing_freed_memory():
        yield from _cases(threads)
