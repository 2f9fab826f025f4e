"""Fourier, cosine and sine transforms with the names and arguments of ``scipy.fft``.

The module is also a backend for it: ``scipy.fft.set_backend(tilewright.fft)``.
"""

import contextlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.fft import fftfreq, rfftfreq

from tilewright._arrays import any_tensor
from tilewright._core import clear_fft_cache as clear_cache
from tilewright._core import fft_cache_info as cache_info
from tilewright.fft._arguments import Kind, Unsupported, get_workers, set_workers
from tilewright.fft._convolve import fftconvolve
from tilewright.fft._helpers import fftshift, ifftshift, next_fast_len, prev_fast_len
from tilewright.fft._transforms import along_axes, along_axis, real_along_axes, real_along_axis

fft = along_axis("fft", Kind.COMPLEX, inverse=False)
ifft = along_axis("ifft", Kind.COMPLEX, inverse=True)
rfft = along_axis("rfft", Kind.REAL_TO_COMPLEX, inverse=False)
irfft = along_axis("irfft", Kind.COMPLEX_TO_REAL, inverse=True)
hfft = along_axis("hfft", Kind.COMPLEX_TO_REAL, inverse=False)
ihfft = along_axis("ihfft", Kind.REAL_TO_COMPLEX, inverse=True)

fft2, fftn = along_axes("fft", Kind.COMPLEX, inverse=False)
ifft2, ifftn = along_axes("ifft", Kind.COMPLEX, inverse=True)
rfft2, rfftn = along_axes("rfft", Kind.REAL_TO_COMPLEX, inverse=False)
irfft2, irfftn = along_axes("irfft", Kind.COMPLEX_TO_REAL, inverse=True)
hfft2, hfftn = along_axes("hfft", Kind.COMPLEX_TO_REAL, inverse=False)
ihfft2, ihfftn = along_axes("ihfft", Kind.REAL_TO_COMPLEX, inverse=True)

dct = real_along_axis("dct", Kind.DCT, inverse=False)
idct = real_along_axis("idct", Kind.DCT, inverse=True)
dst = real_along_axis("dst", Kind.DST, inverse=False)
idst = real_along_axis("idst", Kind.DST, inverse=True)

dctn = real_along_axes("dctn", Kind.DCT, inverse=False)
idctn = real_along_axes("idctn", Kind.DCT, inverse=True)
dstn = real_along_axes("dstn", Kind.DST, inverse=False)
idstn = real_along_axes("idstn", Kind.DST, inverse=True)


def fht(a: Any, dln: float, mu: float, offset: float = 0.0, bias: float = 0.0) -> Any:
    """The fast Hankel transform: SciPy's coefficients around our FFTs. It needs SciPy."""
    with _scipy_on_our_transforms() as scipy_fft:
        return scipy_fft.fht(a, dln, mu, offset, bias)


def ifht(A: Any, dln: float, mu: float, offset: float = 0.0, bias: float = 0.0) -> Any:
    """The inverse of `fht`. It needs SciPy."""
    with _scipy_on_our_transforms() as scipy_fft:
        return scipy_fft.ifht(A, dln, mu, offset, bias)


def fhtoffset(dln: float, mu: float, initial: float = 0.0, bias: float = 0.0) -> Any:
    """The offset for `fht` that rings least. It needs SciPy."""
    with _scipy_on_our_transforms() as scipy_fft:
        return scipy_fft.fhtoffset(dln, mu, initial, bias)


__ua_domain__ = "numpy.scipy.fft"


def __ua_function__(method: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    function = globals().get(method.__name__)
    x = args[0] if args else kwargs.get("x")
    # What SciPy does with other libraries' arrays depends on its settings.
    if function is None or (type(x) is not np.ndarray and _is_foreign(x)):
        return NotImplemented
    try:
        # SciPy's own default is 1, so only a larger number is known to be the user's wish.
        if (workers := sys.modules["scipy.fft"].get_workers()) == 1:
            return function(*args, **kwargs)
        with set_workers(workers):
            return function(*args, **kwargs)
    except Unsupported:
        return NotImplemented


def _is_foreign(x: Any) -> bool:
    return any_tensor(x) or (
        hasattr(x, "__array_namespace__") and not isinstance(x, np.ndarray | np.generic)
    )


class _WithoutHankel:
    __ua_domain__ = __ua_domain__

    @staticmethod
    def __ua_function__(method: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        if method.__name__ in ("fht", "ifht"):
            return NotImplemented
        return __ua_function__(method, args, kwargs)


@contextlib.contextmanager
def _scipy_on_our_transforms() -> Any:
    import scipy.fft

    with scipy.fft.set_backend("scipy"), scipy.fft.set_backend(_WithoutHankel):
        yield scipy.fft


__all__ = [
    "cache_info",
    "clear_cache",
    "dct",
    "dctn",
    "dst",
    "dstn",
    "fft",
    "fft2",
    "fftconvolve",
    "fftfreq",
    "fftn",
    "fftshift",
    "fht",
    "fhtoffset",
    "get_workers",
    "hfft",
    "hfft2",
    "hfftn",
    "idct",
    "idctn",
    "idst",
    "idstn",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ifht",
    "ihfft",
    "ihfft2",
    "ihfftn",
    "irfft",
    "irfft2",
    "irfftn",
    "next_fast_len",
    "prev_fast_len",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
    "set_workers",
]
