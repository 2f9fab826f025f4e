"""The three operators behind `torch.fft`. PyTorch's autograd lies above them."""

import functools
from typing import Any

import torch
from torch import Tensor

from tilewright import _core
from tilewright.fft._arguments import Kind
from tilewright.torch._routing import Declined, overrides

_guards: Any = torch._C._dynamo.guards
_empty_strided_cpu = _guards._empty_strided_cpu
_HAS_MKL = torch.backends.mkl.is_available()

_RESULT_TYPES = {
    (kind, given): result
    for real, pair in [(torch.float32, torch.complex64), (torch.float64, torch.complex128)]
    for kind, given, result in [
        (Kind.COMPLEX, pair, pair),
        (Kind.COMPLEX, real, pair),
        (Kind.REAL_TO_COMPLEX, real, pair),
        (Kind.COMPLEX_TO_REAL, pair, real),
    ]
}

# For each direction, the norms that divide by 1, by √n and by n.
_NORMS = {False: ("backward", "ortho", "forward"), True: ("forward", "ortho", "backward")}


Sizes = tuple[int, ...]


def _result_strides(input_strides: Sizes, shape: list[int], dims: Sizes, kind: int) -> Sizes:
    """PyTorch's own layout, on which compiled graphs rely. With MKL, transformed axes go last."""

    def outer_first(axes: Any) -> list[int]:
        return sorted(axes, key=input_strides.__getitem__, reverse=True)

    every = range(len(shape))
    transformed = outer_first(dims) if kind == Kind.COMPLEX else [*outer_first(dims[:-1]), dims[-1]]
    order = outer_first(axis for axis in every if axis not in dims) + transformed
    strides, stride = [0] * len(shape), 1
    for axis in reversed(order if _HAS_MKL else every):
        strides[axis] = stride
        stride *= shape[axis]
    return tuple(strides)


@functools.lru_cache(maxsize=256)
def _sizes(
    input_shape: Sizes, strides: Sizes, dims: Sizes, kind: int, last_length: int | None
) -> tuple[Sizes, Sizes, Sizes]:
    """The transform's lengths, and the result's shape and strides."""
    if not dims or min(dims) < 0 or max(dims) >= len(input_shape) or 0 in input_shape:
        raise Declined("no data or no valid axes")
    shape, lengths = list(input_shape), [input_shape[axis] for axis in dims]
    if last_length is not None:
        shape[dims[-1]] = lengths[-1] = max(last_length, 0)
    if kind == Kind.REAL_TO_COMPLEX:
        shape[dims[-1]] = lengths[-1] // 2 + 1
    return tuple(lengths), tuple(shape), _result_strides(strides, shape, dims, kind)


def _transform(
    x: Tensor,
    out: Tensor | None,
    kind: int,
    inverse: bool,
    dim: list[int],
    normalization: int,
    last_length: int | None = None,
) -> Any:
    dtype = _RESULT_TYPES.get((kind, x.dtype))
    if dtype is None:
        raise Declined(f"type {x.dtype}")
    if normalization not in (0, 1, 2):
        raise ValueError
    dims = tuple(dim)
    lengths, shape, strides = _sizes(x.shape, x.stride(), dims, kind, last_length)
    if out is None:
        out = _empty_strided_cpu(shape, strides, dtype)
    return _core.fft(
        x, out, kind, inverse, lengths, dims, _NORMS[inverse][normalization], 0, 2, None
    )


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
