"""One valid call of each public operation, large enough to use threads."""

from collections.abc import Callable
from typing import Any

import numpy as np
from ml_dtypes import bfloat16

import tilewright as tw


def _ramp(*shape: int, dtype: Any = np.float32) -> np.ndarray:
    return (np.arange(np.prod(shape)) % 7).reshape(shape).astype(dtype)


_images, _filters = _ramp(2, 16, 20, 20), _ramp(24, 16, 3, 3)
_limbs = _ramp(9000, dtype=np.uint64)

# Each function's arguments, by name.
CALLS: dict[str, tuple[Callable[..., Any], dict[str, Any]]] = {
    "matmul": (tw.matmul, {"a": _ramp(70, 90), "b": _ramp(90, 80), "bias": _ramp(80)}),
    "pack": (lambda b: tw.pack(b).unpack(), {"b": _ramp(90, 80)}),
    "attention": (
        tw.attention,
        {"q": _ramp(2, 70, 24), "k": _ramp(2, 90, 24), "v": _ramp(2, 90, 24)},
    ),
    "conv2d": (tw.conv2d, {"x": _images, "w": _filters, "bias": _ramp(24)}),
    "Conv2d": (lambda x, **layer: tw.Conv2d(**layer)(x), {"x": _images, "w": _filters}),
    "fft": (tw.fft.fft, {"x": _ramp(70, 256, dtype=np.complex64)}),
    "rfftn": (tw.fft.rfftn, {"x": _ramp(12, 30, 64)}),
    "dct": (tw.fft.dct, {"x": _ramp(60, 128)}),
    "fftconvolve": (tw.fft.fftconvolve, {"in1": _ramp(90, 100), "in2": _ramp(9, 11)}),
    "bigint": (tw.bigint.multiply, {"a": _limbs, "b": _limbs[1:]}),
    "systolic": (
        lambda **arguments: tw.systolic.matmul(**arguments).output,
        {"a": _ramp(70, 90, dtype=np.int8), "b": _ramp(90, 80, dtype=np.int8)},
    ),
    "npu": (
        lambda **arguments: tw.npu.matvec(**arguments).output,
        {"a": _ramp(32, 64, dtype=bfloat16), "x": _ramp(64, dtype=bfloat16)},
    ),
}


def converted(arguments: dict[str, Any], as_tensors: bool) -> dict[str, Any]:
    if not as_tensors:
        return dict(arguments)
    import torch

    return {
        name: torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
        if array.dtype == bfloat16
        else torch.from_numpy(array)
        for name, array in arguments.items()
    }


def all_results(as_tensors: bool = False) -> list[bytes]:
    return [
        np.asarray(function(**converted(arguments, as_tensors))).tobytes()
        for function, arguments in CALLS.values()
    ]
