"""What a call costs on tiny input, and whether our calls and PyTorch's get in each other's way."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.fft
import torch
from torch.nn import functional

import tilewright as tw
from harness import Call, Case, Contest
from sweep import as_numpy

Function = Callable[..., Any]
Shapes = list[tuple[int, ...]]

# Our function, PyTorch's, and the shapes of their operands.
TINY: dict[str, tuple[Function, Function, Shapes]] = {
    "matmul 4×4×4": (tw.matmul, torch.mm, [(4, 4)] * 2),
    "attention 4×4×8": (tw.attention, functional.scaled_dot_product_attention, [(1, 1, 4, 8)] * 3),
    "conv2d 2×4×4 by 2×2×3×3": (tw.conv2d, torch.conv2d, [(1, 2, 4, 4), (2, 2, 3, 3)]),
    "rfft 8": (tw.fft.rfft, torch.fft.rfft, [(8,)]),
}
ON_ARRAYS: dict[Function, tuple[str, Function]] = {
    tw.matmul: ("NumPy", np.matmul),
    tw.fft.rfft: ("SciPy", scipy.fft.rfft),
}


def small_call(
    ours: Function, theirs: Function, shapes: Shapes, way: str, dtype: torch.dtype
) -> Contest:
    tensors = [torch.randn(shape, dtype=dtype) for shape in shapes]
    operands = [as_numpy(tensor) for tensor in tensors] if way == "arrays" else tensors
    peers: dict[str, Call] = {"PyTorch": partial(theirs, *tensors)}
    if way == "arrays" and dtype == torch.float32 and ours in ON_ARRAYS:
        name, function = ON_ARRAYS[ours]
        peers[name] = partial(function, *operands)
    call = partial(theirs if way == "enable()" else ours, *operands)
    return Contest(call, peers, peers["PyTorch"], max(torch.finfo(dtype).eps, 1e-5))


def alternating(way: str) -> Contest:
    """Products of ours between softmaxes of PyTorch's, beside the same calls in two runs."""
    a, scores, turns = torch.randn(384, 384), torch.randn(768, 1024), 100
    operand, weights = a.numpy() if way == "arrays" else a, torch.empty_like(scores)
    ours: Call = partial(tw.matmul, operand, operand)
    theirs: Call = partial(torch.softmax, scores, -1, out=weights)

    def run(calls: list[Call]) -> Any:
        for call in calls:
            result = call()
        return result

    apart: dict[str, Call] = {"in two runs": partial(run, turns * [theirs] + turns * [ours])}
    return Contest(partial(run, turns * [theirs, ours]), apart, lambda: a @ a, 1e-5)


def cases(threads: int) -> Iterator[Case]:
    calls = {name: (call, torch.float32) for name, call in TINY.items()}
    calls["bf16 matrix-vector 288×288"] = (
        (tw.matmul, torch.mv, [(288, 288), (288,)]),
        torch.bfloat16,
    )
    for name, (call, dtype) in calls.items():
        for way in ("arrays", "tensors", "enable()"):
            make = partial(small_call, *call, way, dtype)
            yield Case(f"call {name}, {way}", make, routed=way == "enable()")
    if threads > 1:
        for way in ("arrays", "tensors"):
            yield Case(f"calls alternating with PyTorch's, {way}", partial(alternating, way))
