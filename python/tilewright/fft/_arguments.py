"""SciPy's loose arguments, in the strict form that the library takes."""

import contextlib
import contextvars
import operator
import os
from collections.abc import Iterator
from typing import Any, Final

import numpy as np

from tilewright import _core
from tilewright._arrays import any_tensor

MAX_RANK = 16


class Kind:
    """The values of ``FftKind``."""

    COMPLEX: Final = 0
    REAL_TO_COMPLEX: Final = 1
    COMPLEX_TO_REAL: Final = 2
    DCT: Final = 3
    DST: Final = 4


class Unsupported(TypeError):
    """An array that SciPy can transform and this library cannot."""


def as_floating(x: Any) -> Any:
    """An array in one of the four types of a transform, promoted as SciPy does. Tensors stay."""
    if type(x) is not np.ndarray:
        if any_tensor(x):
            return x
        x = np.asarray(x)
    if x.ndim > MAX_RANK:
        raise Unsupported(f"fft: x has {x.ndim} axes; the limit is {MAX_RANK}")
    code = x.dtype.char
    if code in "fdFD":
        return x
    if code in "gG":
        raise Unsupported(f"fft: x has the unsupported type {x.dtype}")
    return x.astype(np.float32 if x.dtype.name in ("float16", "bfloat16") else np.float64)


def integers(values: Any, name: str) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, values if np.iterable(values) else [values]))
    except TypeError as error:
        raise ValueError(f"fft: {name} must be a scalar or iterable of integers") from error


_default_workers = contextvars.ContextVar("workers", default=0)


def worker_count(workers: int | None) -> int:
    """The threads that a ``workers`` argument asks for, or 0 for the library's own number."""
    if workers is None:
        return _default_workers.get()
    workers, cpus = operator.index(workers), os.cpu_count() or 1
    if workers == 0:
        raise ValueError("fft: workers must not be zero")
    if workers < -cpus:
        raise ValueError(
            f"fft: workers value out of range; got {workers}, must not be less than {-cpus}"
        )
    return min(workers, cpus) if workers > 0 else workers + 1 + cpus


def get_workers() -> int:
    """The threads that a transform of a NumPy array may use when it is given no ``workers``."""
    return _default_workers.get() or _core.get_num_threads()


@contextlib.contextmanager
def set_workers(workers: int) -> Iterator[None]:
    """Within a ``with`` block, the default for ``workers``."""
    token = _default_workers.set(worker_count(workers))
    try:
        yield
    finally:
        _default_workers.reset(token)
