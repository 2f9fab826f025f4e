"""Random transforms. The default is SciPy's, or through PyTorch its own."""

import math
from functools import partial
from random import Random

import pyfftw
import scipy.fft
import torch

import tilewright as tw
from harness import Call, Case, Contest
from suite_fft import TYPES, fill, library_peers, spectrum_for
from sweep import NATIVE, native_call, size

MOST_POINTS = 1 << 22
# Beyond this FFTW would spend far longer on measuring than the sweep on everything else.
MOST_MEASURED_POINTS = 1 << 13


def draw(random: Random, interface: str, threads: int) -> Case:
    dtype, rank = random.choice(TYPES), random.choices((1, 2, 3), (7, 2, 1))[0]

    def length() -> int:
        n = size(random, 4, round(MOST_POINTS ** (1 / rank)))
        return int(random.choice((n, scipy.fft.next_fast_len(n), 1 << n.bit_length() - 1)))

    lengths = [length() for _ in range(rank)]
    count = random.choice((1, size(random, 1, max(MOST_POINTS // 4 // math.prod(lengths), 1))))
    storage = random.choices(("batch first", "batch last", "strided"), (15, 4, 1))[0]
    shape = (*lengths, count) if storage == "batch last" else (count, *lengths)
    axes = tuple(range(rank) if storage == "batch last" else range(1, rank + 1))
    name = "rfftn" if dtype.startswith("float") else "fftn"

    def make() -> Contest:
        step = 2 if storage == "strided" else 1
        whole = pyfftw.empty_aligned((*shape[:-1], shape[-1] * step), dtype)
        x = whole[..., ::step]
        out = spectrum_for(x, axes)
        effort = "FFTW_MEASURE" if math.prod(lengths) <= MOST_MEASURED_POINTS else "FFTW_ESTIMATE"
        default = partial(getattr(scipy.fft, name), x, axes=axes)
        peers: dict[str, Call] = {"SciPy": default}
        peers |= library_peers(x, out, axes, threads, effort)
        fill(whole)
        ours: Call = partial(getattr(tw.fft, name), x, axes=axes, out=out)
        if interface == "PyTorch":
            ours = partial(getattr(torch.fft, name), torch.from_numpy(x), dim=axes)
            # It allocates its result, so only peers that do the same are comparable.
            peers = {"PyTorch": ours, "SciPy": partial(default, workers=threads)}
        elif interface in NATIVE:
            tensors = torch.from_numpy(x), torch.from_numpy(out)
            ours = native_call(interface, "fft", tensors[1], threads, *tensors, axes)
        operations = 2.5 * (1 + (name == "fftn")) * x.size * math.log2(math.prod(lengths))
        tolerance = 20 * torch.finfo(getattr(torch, dtype)).eps
        return Contest(ours, peers, default, tolerance, operations)

    return Case(f"{dtype} {count} of {'×'.join(map(str, lengths))}, {storage}", make)
