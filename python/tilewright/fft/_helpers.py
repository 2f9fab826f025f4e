"""Lengths and frequency order."""

import bisect
import operator
from typing import Any

import numpy as np

from tilewright import _core
from tilewright._arrays import any_tensor


def next_fast_len(target: int, real: bool = False) -> int:
    """The smallest length from ``target`` up with no prime factor over 7, and even if ``real``."""
    target = operator.index(target)
    return _core.next_fast_fft_length(target, bool(real)) if target != 0 else 0


def prev_fast_len(target: int, real: bool = False) -> int:
    """The largest length up to ``target`` that `next_fast_len` can give."""
    if next_fast_len(target, real) == target:
        return target
    return bisect.bisect(range(target), target, key=lambda n: next_fast_len(n, real)) - 1


def fftshift(x: Any, axes: Any = None) -> Any:
    """Move the zero frequency to the middle of each axis."""
    if not any_tensor(x):
        return np.fft.fftshift(x, axes)
    import torch

    return torch.fft.fftshift(x, axes)


def ifftshift(x: Any, axes: Any = None) -> Any:
    """Undo `fftshift`."""
    if not any_tensor(x):
        return np.fft.ifftshift(x, axes)
    import torch

    return torch.fft.ifftshift(x, axes)
