"""How each operation's time and memory grow when a size is ten times as large."""

import math
import resource
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import tilewright as tw

Call = Callable[[], Any]


def floats(*shape: int) -> Any:
    return np.random.default_rng(0).random(shape, np.float32)


def limbs(bits: int) -> Any:
    return np.random.default_rng(0).integers(2**64, size=bits // 64, dtype=np.uint64)


class Growth(NamedTuple):
    name: str
    usual: int
    make: Callable[[int], Call]
    work: Callable[[int], float]


def n_log_n(n: int) -> float:
    return n * math.log(n)


CASES = [
    Growth(
        "matmul, each side", 512, lambda n: partial(tw.matmul, *floats(2, n, n)), lambda n: n**3
    ),
    Growth(
        "attention, 12 heads of 64, tokens",
        1024,
        lambda n: partial(tw.attention, *floats(3, 12, n, 64)),
        lambda n: n**2,
    ),
    Growth(
        "3×3 convolution, 64 channels, each side",
        56,
        lambda n: partial(tw.conv2d, floats(1, 64, n, n), floats(64, 64, 3, 3), padding=1),
        lambda n: n**2,
    ),
    Growth(
        "FFT, points",
        2**20,
        lambda n: partial(tw.fft.fft, floats(2 * n).view(np.complex64)),
        n_log_n,
    ),
    Growth(
        "integers, bits", 10**7, lambda n: partial(tw.bigint.multiply, limbs(n), limbs(n)), n_log_n
    ),
]


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10


def measure(index: int, size: int) -> tuple[float, float]:
    """Return the best time, and the MiB that a first call takes besides its result."""
    call = CASES[index].make(size)
    before = peak_bytes()
    result_bytes = call().nbytes
    extra = max(peak_bytes() - before - result_bytes, 0) / 2**20
    return min(timeit.repeat(call, number=1, repeat=3 if size > CASES[index].usual else 50)), extra


def in_new_process(index: int, size: int) -> tuple[float, float]:
    with ProcessPoolExecutor(1) as process:
        return process.submit(measure, index, size).result()


def main() -> None:
    print("| Work | Usual size | Time grows | The work grows | Extra MiB, before and after |")
    print("|---|---|---|---|---|")
    for index, (name, usual, _, work) in enumerate(CASES):
        (short, little), (long, much) = (in_new_process(index, n) for n in (usual, 10 * usual))
        growth = f"{long / short:,.0f}× | {work(10 * usual) / work(usual):,.0f}×"
        print(f"| {name} | {usual:,} | {growth} | {little:.0f}, {much:.0f} |", flush=True)


if __name__ == "__main__":
    main()
