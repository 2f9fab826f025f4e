"""`tilewright.fft` on tensors. Each function is linear, so its gradient is another transform."""

import math
from typing import Any, NamedTuple

import torch

from tilewright import _core
from tilewright._arrays import plain_values
from tilewright.fft._arguments import Kind
from tilewright.torch._tensors import can_skip_dispatcher, written

Sizes = tuple[int, ...]

_TRANSFORM_TYPES = frozenset({torch.float32, torch.float64, torch.complex64, torch.complex128})
_ADJOINT_NORMS = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}

# The ends of the input, and of the output, that orthogonalising weights by √2.
_WEIGHTED_ENDS: dict[tuple[int, int], tuple[Sizes, Sizes]] = {
    (Kind.DCT, 1): ((0, -1), (0, -1)),
    (Kind.DCT, 2): ((), (0,)),
    (Kind.DCT, 3): ((0,), ()),
    (Kind.DST, 2): ((), (-1,)),
    (Kind.DST, 3): ((-1,), ()),
}


class Spec(NamedTuple):
    kind: int
    inverse: bool
    lengths: Sizes
    axes: Sizes
    norm: str | None
    type: int = 2
    orthogonalize: bool | None = None


def _floating(x: torch.Tensor) -> torch.Tensor:
    if x.dtype in _TRANSFORM_TYPES:
        return x
    if x.is_floating_point() or x.is_complex():
        return x.to(torch.promote_types(x.dtype, torch.float32))
    return x.to(torch.get_default_dtype())


def _delivered(result: torch.Tensor, out: Any) -> torch.Tensor:
    if out is None:
        return result
    if not isinstance(out, torch.Tensor) or out.dtype != result.dtype or not out.is_cpu:
        raise TypeError(f"fft: out must be a CPU tensor of type {result.dtype}")
    if out.shape != result.shape:
        raise ValueError(f"fft: out has shape {out.shape} but must have {result.shape}")
    if any(size > 1 and step == 0 for size, step in zip(out.shape, out.stride(), strict=True)):
        raise ValueError(f"fft: out overlaps itself: strides {out.stride()}")
    return out.copy_(result)


def _resized(x: torch.Tensor, shape: Sizes) -> torch.Tensor:
    """Cut, or padded with zeros, at the end of each axis."""
    changes = [amount for n, m in zip(shape, x.shape, strict=True) for amount in (n - m, 0)]
    return torch.nn.functional.pad(x, changes[::-1]) if any(changes) else x


def _weighted(x: torch.Tensor, axes: Sizes, places: Any, weight: float) -> torch.Tensor:
    for axis in axes:
        weights = torch.ones(x.shape[axis], dtype=x.real.dtype, device=x.device)
        weights[places] = weight
        x = (x.movedim(axis, -1) * weights).movedim(-1, axis)
    return x


def _adjoint(grad: torch.Tensor, spec: Spec, input_shape: Sizes) -> torch.Tensor:
    back = spec._replace(inverse=not spec.inverse, norm=_ADJOINT_NORMS[spec.norm], lengths=())
    last = spec.axes[-1]
    if spec.kind == Kind.REAL_TO_COMPLEX:
        lengths = spec.lengths or tuple(input_shape[axis] for axis in spec.axes)
        return transform(grad, None, back._replace(kind=Kind.COMPLEX, lengths=lengths))
    if spec.kind == Kind.COMPLEX_TO_REAL:
        # The values that stand for their mirror images too count twice.
        half = transform(grad, None, back._replace(kind=Kind.REAL_TO_COMPLEX))
        return _weighted(half, (last,), slice(1, (grad.shape[last] + 1) // 2), 2)
    orthogonal = spec.norm == "ortho" if spec.orthogonalize is None else spec.orthogonalize
    if spec.kind == Kind.COMPLEX or orthogonal:
        return transform(grad, None, back)
    ends = _WEIGHTED_ENDS.get((spec.kind, spec.type), ((), ()))
    before, after = reversed(ends) if spec.inverse else ends
    grad = _weighted(grad, spec.axes, list(after), math.sqrt(2))
    grad = transform(grad, None, back._replace(orthogonalize=True))
    return _weighted(grad, spec.axes, list(before), math.sqrt(0.5))


def _run(x: torch.Tensor, out: torch.Tensor | None, spec: Spec) -> Any:
    return _core.fft(x, out, *spec[:5], 0, spec.type, spec.orthogonalize)


class _Transform(torch.autograd.Function):
    @staticmethod
    def forward(x: torch.Tensor, spec: Spec) -> Any:
        return _run(plain_values(x), None, spec)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        x, ctx.spec = inputs
        ctx.shape, ctx.real = x.shape, not x.is_complex()

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        return transform(tangents[0], None, ctx.spec)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int, ...], *args: Any) -> Any:
        x, spec = args
        axes = tuple(axis + (axis >= 0) for axis in spec.axes)
        return transform(x.movedim(in_dims[0], 0), None, spec._replace(axes=axes)), 0

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> Any:
        result = _resized(_adjoint(grad, ctx.spec, ctx.shape), ctx.shape)
        return result.real if ctx.real else result, None


def transform(x: torch.Tensor, out: Any, spec: Spec) -> torch.Tensor:
    x = _floating(x)
    result: torch.Tensor
    if spec.kind >= Kind.DCT and x.is_complex():
        result = torch.complex(transform(x.real, None, spec), transform(x.imag, None, spec))
        return _delivered(result, out)
    if spec.kind == Kind.COMPLEX_TO_REAL:
        x = x.to(x.dtype.to_complex())
    if not can_skip_dispatcher(x) or x.is_conj():
        return _delivered(_Transform.apply(x, spec), out)
    if not isinstance(out, torch.Tensor) or out.is_conj() or not can_skip_dispatcher(out):
        return _delivered(_run(x, None, spec), out)
    result = written(_run(x, out, spec), out)
    return result


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: torch.Tensor, b: torch.Tensor, mode: str, axes: Sizes) -> Any:
        result = _core.fft_convolve(plain_values(a), plain_values(b), None, mode, axes)
        ctx.save_for_backward(a, b)
        ctx.axes = tuple(axis % a.ndim for axis in axes or range(a.ndim))
        return result

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> Any:
        a, b = ctx.saved_tensors
        margins = []
        for axis, (m, n) in enumerate(zip(a.shape, b.shape, strict=True)):
            cut = (m + n - 1 if axis in ctx.axes else max(m, n)) - grad.shape[axis]
            margins += [cut - cut // 2, cut // 2]
        full = torch.nn.functional.pad(grad, margins[::-1])

        def gradient(own: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
            mirrored = other.flip(ctx.axes).conj()
            return convolve(full, mirrored, None, "valid", ctx.axes).sum_to_size(own.shape)

        wants_a, wants_b = ctx.needs_input_grad[:2]
        return gradient(a, b) if wants_a else None, gradient(b, a) if wants_b else None, None, None


def convolve(in1: Any, in2: Any, out: Any, mode: str, axes: Sizes) -> torch.Tensor:
    a, b = _floating(torch.as_tensor(in1)), _floating(torch.as_tensor(in2))
    dtype = torch.promote_types(a.dtype, b.dtype)
    return _delivered(_Convolve.apply(a.to(dtype), b.to(dtype), mode, axes), out)
