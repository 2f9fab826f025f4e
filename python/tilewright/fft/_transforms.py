"""The transforms differ only in kind and direction, so each signature is written once."""

from collections.abc import Callable
from typing import Any

import numpy as np

import tilewright
from tilewright import _core
from tilewright.fft._arguments import MAX_RANK, Kind, as_floating, integers, worker_count

Function = Callable[..., Any]
Sizes = tuple[int, ...]

_SUMMARIES = {
    Kind.COMPLEX: "Fourier transform",
    Kind.REAL_TO_COMPLEX: "Fourier transform from real values to half a spectrum",
    Kind.COMPLEX_TO_REAL: "Fourier transform from half a spectrum to real values",
    Kind.DCT: "cosine transform",
    Kind.DST: "sine transform",
}


def _named(function: Function, name: str, kind: int, inverse: bool) -> Function:
    function.__name__ = function.__qualname__ = name
    function.__module__ = "tilewright.fft"
    function.__doc__ = f"""The {"inverse " * inverse}discrete {_SUMMARIES[kind]}.

    The arguments are those of ``scipy.fft.{name}``, and ``x`` may be a PyTorch tensor too.
    ``out`` takes the result and may be ``x``, which is otherwise never written to.
    """
    return function


def _transform(
    x: Any,
    out: Any,
    kind: int,
    inverse: bool,
    lengths: Sizes,
    axes: Sizes,
    norm: str | None,
    workers: int | None,
    type_: int = 2,
    orthogonalize: bool | None = None,
) -> Any:
    threads = worker_count(workers)
    if type(x) is not np.ndarray:
        on_tensors = tilewright.torch._fft_functions
        spec = on_tensors.Spec(kind, inverse, lengths, axes, norm, type_, orthogonalize)
        return on_tensors.transform(x, out, spec)
    if kind == Kind.COMPLEX_TO_REAL and x.dtype.kind != "c":
        x = x.astype(x.dtype.char.upper())
    elif kind >= Kind.DCT and x.dtype.kind == "c":
        options = (kind, inverse, lengths, axes, norm, threads, type_, orthogonalize)
        real = _core.fft(x.real, None if out is None else out.real, *options)
        if out is None:
            out = real.astype(x.dtype.char)
        _core.fft(x.imag, out.imag, *options)
        return out
    return _core.fft(x, out, kind, inverse, lengths, axes, norm, threads, type_, orthogonalize)


def _one_axis(x: Any, n: int | None, axis: int) -> Sizes:
    if not -x.ndim <= axis < x.ndim:
        raise IndexError(f"fft: axis {axis} is out of range for an array of {x.ndim} axes")
    return () if n is None else (n,)


def _several_axes(x: Any, s: Any, axes: Any) -> tuple[Sizes, Sizes]:
    lengths = () if s is None else integers(s, "shape")
    if axes is not None:
        chosen = integers(axes, "axes")
    else:
        chosen = tuple(range(x.ndim) if s is None else range(-len(lengths), 0))
    if s is not None and axes is None and len(lengths) > x.ndim:
        raise ValueError("fft: shape requires more axes than are present")
    # A length of -1 stands for the input's. The library reports bad axes.
    if len(lengths) == len(chosen) and all(-x.ndim <= axis < x.ndim for axis in chosen):
        lengths = tuple(x.shape[a] if n == -1 else n for n, a in zip(lengths, chosen, strict=True))
    return lengths, chosen


def _unchanged(x: Any, out: Any, kind: int) -> Any:
    """The transform along no axis."""
    if kind in (Kind.REAL_TO_COMPLEX, Kind.COMPLEX_TO_REAL):
        raise ValueError("fft: at least 1 axis must be transformed")
    if out is None:
        return x
    out[...] = x
    return out


def _refuse_plan() -> None:
    raise NotImplementedError("fft: a precomputed plan is not taken; plans are cached")


def along_axis(name: str, kind: int, inverse: bool) -> Function:
    ready = "FD" if kind == Kind.COMPLEX_TO_REAL else "fdFD"

    def function(
        x: Any,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: None = None,
        out: Any = None,
    ) -> Any:
        if plan is not None:
            _refuse_plan()
        # The commonest call needs no conversions, and for short lines they would take longest.
        if (
            type(x) is np.ndarray
            and x.dtype.char in ready
            and 0 < x.ndim <= MAX_RANK
            and axis == -1
        ):
            lengths = () if n is None else (n,)
            return _core.fft(
                x, out, kind, inverse, lengths, (-1,), norm, worker_count(workers), 2, None
            )
        x = as_floating(x)
        return _transform(x, out, kind, inverse, _one_axis(x, n, axis), (axis,), norm, workers)

    return _named(function, name, kind, inverse)


def along_axes(stem: str, kind: int, inverse: bool) -> tuple[Function, Function]:
    """The functions for the last two axes and for all."""

    def with_default(name: str, default_axes: Sizes | None) -> Function:
        def function(
            x: Any,
            s: Any = None,
            axes: Any = default_axes,
            norm: str | None = None,
            overwrite_x: bool = False,
            workers: int | None = None,
            *,
            plan: None = None,
            out: Any = None,
        ) -> Any:
            if plan is not None:
                _refuse_plan()
            array = as_floating(x)
            lengths, chosen = _several_axes(array, s, axes)
            if not chosen:
                return _unchanged(x, out, kind)
            return _transform(array, out, kind, inverse, lengths, chosen, norm, workers)

        return _named(function, name, kind, inverse)

    return with_default(stem + "2", (-2, -1)), with_default(stem + "n", None)


def real_along_axis(name: str, kind: int, inverse: bool) -> Function:
    def function(
        x: Any,
        type: int = 2,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        *,
        out: Any = None,
    ) -> Any:
        x = as_floating(x)
        lengths = _one_axis(x, n, axis)
        return _transform(
            x, out, kind, inverse, lengths, (axis,), norm, workers, type, orthogonalize
        )

    return _named(function, name, kind, inverse)


def real_along_axes(name: str, kind: int, inverse: bool) -> Function:
    def function(
        x: Any,
        type: int = 2,
        s: Any = None,
        axes: Any = None,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        *,
        out: Any = None,
    ) -> Any:
        array = as_floating(x)
        lengths, chosen = _several_axes(array, s, axes)
        if not chosen:
            return _unchanged(x, out, kind)
        return _transform(
            array, out, kind, inverse, lengths, chosen, norm, workers, type, orthogonalize
        )

    return _named(function, name, kind, inverse)
