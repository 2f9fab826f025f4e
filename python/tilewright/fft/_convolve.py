"""Convolution through the FFT."""

from typing import Any

import numpy as np

import tilewright
from tilewright import _core
from tilewright._arrays import any_tensor
from tilewright.fft._arguments import as_floating, integers


def fftconvolve(
    in1: Any, in2: Any, mode: str = "full", axes: Any = None, *, out: Any = None
) -> Any:
    """Convolve two arrays or tensors of one rank, as ``scipy.signal.fftconvolve`` does.

    ``mode`` is "full", "same" or "valid". The axes that are not in ``axes`` broadcast.
    """
    chosen = () if axes is None else integers(axes, "axes")
    if axes is not None and not chosen:
        raise ValueError("fft_convolve: when provided, axes cannot be empty")
    a, b = as_floating(in1), as_floating(in2)
    if any_tensor(a, b):
        return tilewright.torch._fft_functions.convolve(a, b, out, mode, chosen)
    dtype = np.result_type(a, b)
    return _core.fft_convolve(np.asarray(a, dtype), np.asarray(b, dtype), out, mode, chosen)
