"""The three operators behind `torch.fft`. PyTorch's autograd lies above them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tilewright import _core
from tilewright.fft._arguments import Kind
from tilewright.torch._routing import Declined, overrides

_HAS_MKL = torch.backends.mkl.is_available()

# For each direction, the norms that divide by 1, by √n and by n.
_NORMS = {False: ("backward", "ortho", "forward"), True: ("forward", "ortho", "backward")}


def _result_strides(x: Tensor, shape: list[int], dims: Sequence[int], kind: int) -> list[int]:
    """PyTorch's own layout, on which compiled graphs rely. With MKL, transformed axes go last."""

    def outer_first(axes: Any) -> list[int]:
        return sorted(axes, key=x.stride, reverse=True)

    transformed = outer_first(dims) if kind == Kind.COMPLEX else [*outer_first(dims[:-1]), dims[-1]]
    order = outer_first(axis for axis in range(x.ndim) if axis not in dims) + transformed
    strides, stride = [0] * x.ndim, 1
    for axis in reversed(order if _HAS_MKL else range(x.ndim)):
        strides[axis] = stride
        stride *= shape[axis]
    return strides


def _transform(
    x: Tensor,
    out: Tensor | None,
    kind: int,
    inverse: bool,
    dims: Sequence[int],
    normalization: int,
    last_length: int | None = None,
) -> Any:
    if x.dtype not in (torch.float32, torch.float64, torch.complex64, torch.complex128):
        raise Declined(f"type {x.dtype}")
    if not dims or min(dims) < 0 or max(dims) >= x.ndim or x.numel() == 0:
        raise Declined("no data or no valid axes")
    if normalization not in (0, 1, 2):
        raise ValueError
    shape, lengths = list(x.shape), [x.shape[axis] for axis in dims]
    if last_length is not None:
        shape[dims[-1]] = lengths[-1] = max(last_length, 0)
    if kind == Kind.REAL_TO_COMPLEX:
        shape[dims[-1]] = lengths[-1] // 2 + 1
    if out is None:
        dtype = x.dtype.to_real() if kind == Kind.COMPLEX_TO_REAL else x.dtype.to_complex()
        out = x.new_empty_strided(shape, _result_strides(x, shape, dims, kind), dtype=dtype)
    norm = _NORMS[inverse][normalization]
    return _core.fft(x, out, kind, inverse, tuple(lengths), tuple(dims), norm, 0, 2, None)


@overrides("_fft_c2c", "_fft_c2c.out")
def _complex(
    x: Tensor, dim: list[int], normalization: int, forward: bool, out: Tensor | None = None
) -> Any:
    if not x.is_complex():
        raise TypeError
    return _transform(x, out, Kind.COMPLEX, not forward, dim, normalization)


@overrides("_fft_r2c", "_fft_r2c.out")
def _from_real(
    x: Tensor, dim: list[int], normalization: int, onesided: bool, out: Tensor | None = None
) -> Any:
    if x.is_complex():
        raise TypeError
    kind = Kind.REAL_TO_COMPLEX if onesided else Kind.COMPLEX
    return _transform(x, out, kind, False, dim, normalization)


@overrides("_fft_c2r", "_fft_c2r.out")
def _to_real(
    x: Tensor, dim: list[int], normalization: int, last_dim_size: int, out: Tensor | None = None
) -> Any:
    return _transform(x, out, Kind.COMPLEX_TO_REAL, True, dim, normalization, last_dim_size)
