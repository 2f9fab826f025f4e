"""Fast compute kernels for CPUs, on NumPy arrays and PyTorch tensors."""

import importlib
from typing import TYPE_CHECKING

from tilewright import bigint, fft, npu, systolic
from tilewright._attention import attention
from tilewright._conv import Conv2d, conv2d
from tilewright._core import (
    __version__,
    cpu_info,
    get_num_threads,
    release_scratch,
    set_max_isa,
    set_num_threads,
)
from tilewright._matmul import PackedMatrix, matmul, pack

__all__ = [
    "Conv2d",
    "PackedMatrix",
    "__version__",
    "attention",
    "bigint",
    "conv2d",
    "cpu_info",
    "fft",
    "get_num_threads",
    "matmul",
    "npu",
    "pack",
    "release_scratch",
    "set_max_isa",
    "set_num_threads",
    "systolic",
]

if TYPE_CHECKING:
    from tilewright import torch as torch
else:

    def __getattr__(name: str) -> object:
        """Imports `tilewright.torch`, and so PyTorch, when it is first used."""
        if name != "torch":
            raise AttributeError(f"module 'tilewright' has no attribute {name!r}")
        return importlib.import_module("tilewright.torch")
