"""The FFT against FFTW, MKL and ducc, and as a backend against SciPy's and PyTorch's own."""

import math
import os
import pickle
import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import ducc0
import numpy as np
import pyfftw
import scipy.fft
import torch

import tilewright as tw
from harness import Call, Case, Contest

try:
    import mkl_fft
except ImportError:  # It exists for x86 alone.
    mkl_fft = None

TYPES = ("complex64", "complex128", "float32", "float64")
BATCH_POINTS = 1 << 15

# FFTW measures for minutes at the largest sizes, so what it learns is kept between runs.
WISDOM = Path(os.environ.get("FFTW_WISDOM", Path(__file__).parents[1] / "build" / "fftw-wisdom"))


def fill(x: Any) -> Any:
    parts = x.view(x.real.dtype)
    np.random.default_rng(0).random(out=parts, dtype=parts.dtype)
    parts -= 0.5
    return x


def fftw_plan(x: Any, out: Any, axes: tuple[int, ...], threads: int, effort: str) -> Any:
    if WISDOM.exists():
        pyfftw.import_wisdom(pickle.loads(WISDOM.read_bytes()))
    plan = pyfftw.FFTW(x, out, axes, flags=[effort], threads=threads)
    WISDOM.parent.mkdir(exist_ok=True)
    WISDOM.write_bytes(pickle.dumps(pyfftw.export_wisdom()))
    return plan


def contest_on(x: Any, rank: int, ours: Call, peers: dict[str, Call]) -> Contest:
    real = x.dtype.kind == "f"
    reference = scipy.fft.rfftn if real else scipy.fft.fftn
    return Contest(
        ours,
        peers,
        expected=lambda: reference(x, axes=range(-rank, 0)),
        tolerance=20 * float(np.finfo(x.dtype).eps),
        operations=(2.5 if real else 5) * x.size * math.log2(math.prod(x.shape[-rank:])),
        bytes=2 * x.nbytes,
        peak_type=x.real.dtype.name,
    )


def spectrum_for(x: Any, axes: tuple[int, ...]) -> Any:
    shape = list(x.shape)
    if x.dtype.kind == "f":
        shape[axes[-1]] = shape[axes[-1]] // 2 + 1
    return pyfftw.empty_aligned(shape, np.result_type(x.dtype, "complex64"))


def library_peers(
    x: Any, out: Any, axes: tuple[int, ...], threads: int, effort: str
) -> dict[str, Call]:
    """FFTW's planning overwrites `x`."""
    real = x.dtype.kind == "f"
    ducc = ducc0.fft.r2c if real else ducc0.fft.c2c
    peers = {
        "FFTW": fftw_plan(x, out, axes, threads, effort).execute,
        "ducc": partial(ducc, x, axes=axes, out=out, nthreads=threads),
    }
    if mkl_fft is not None and len(axes) > 1:
        peers["MKL"] = partial(mkl_fft.rfftn if real else mkl_fft.fftn, x, axes=axes, out=out)
    elif mkl_fft is not None:
        peers["MKL"] = partial(mkl_fft.rfft if real else mkl_fft.fft, x, axis=axes[0], out=out)
    return peers


def against_libraries(
    dtype: str, shape: tuple[int, ...], rank: int, threads: int, effort: str = "FFTW_MEASURE"
) -> Contest:
    x, axes = pyfftw.empty_aligned(shape, dtype), tuple(range(-rank, 0))
    out = spectrum_for(x, axes)
    peers = library_peers(x, out, axes, threads, effort)
    name = "r" * dtype.startswith("float") + "fft" + "n" * (rank > 1)
    return contest_on(fill(x), rank, partial(getattr(tw.fft, name), x, out=out), peers)


def against_scipy(dtype: str, length: int) -> Contest:
    x = fill(np.empty(length, dtype))
    default = partial(scipy.fft.rfft if dtype.startswith("float") else scipy.fft.fft, x)
    backend = scipy.fft.set_backend(tw.fft)

    def ours() -> Any:
        with backend:
            return default()

    return contest_on(x, 1, ours, {"SciPy": default})


def against_pytorch(dtype: str, shape: tuple[int, ...]) -> Contest:
    x = fill(np.empty(shape, dtype))
    function = partial(
        torch.fft.rfft if dtype.startswith("float") else torch.fft.fft, torch.from_numpy(x)
    )
    return contest_on(x, 1, function, {"PyTorch": function})


def cases(threads: int) -> Iterator[Case]:
    batches = [((BATCH_POINTS // n, n), 1) for n in (64, 256, 1000, 1009, 1024, 4096)]
    singles = [((n,), 1) for n in (1 << 16, 1 << 20, 10**6, 1000003, 1 << 24)]
    for shape, rank in [*batches, *singles, ((1024, 1024), 2), ((128, 128, 128), 3)]:
        size = f"{shape[0]} of {shape[1]}" if len(shape) > rank else "×".join(map(str, shape))
        for dtype in TYPES:
            headline = dtype == "complex64" and shape in ((32, 1024), (1 << 20,), (1000003,))
            make = partial(against_libraries, dtype, shape, rank, threads)
            yield Case(f"fft {dtype} {size}", make, headline)
    # Measuring all of these would take FFTW far longer than the rest of the suite.
    for index, length in enumerate(random.Random(5).sample(range(2, 10**6), 50)):
        dtype = TYPES[index % len(TYPES)]
        make = partial(against_libraries, dtype, (length,), 1, threads, "FFTW_ESTIMATE")
        yield Case(f"fft random length, {dtype} {length}", make)
    for dtype in TYPES:
        for length in (4096, 1 << 14, 1 << 16, 10**6):
            yield Case(f"scipy.fft {dtype} {length}", partial(against_scipy, dtype, length))
    for dtype in ("complex64", "float32"):
        for shape in ((1, 4096), (256, 400), (1, 1 << 20)):
            name = f"torch.fft {dtype} {shape[0]} of {shape[1]}"
            yield Case(name, partial(against_pytorch, dtype, shape), routed=True)
