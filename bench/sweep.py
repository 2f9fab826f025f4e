"""What the random sweeps share: drawing sizes and layouts, the four interfaces, and the summary.

Each module named sweep_*.py has a function `draw(random, interface, threads) -> Case`. The first
peer of its contest is what users run by default.
"""

import math
from collections.abc import Sequence
from random import Random
from statistics import geometric_mean
from typing import Any

import ml_dtypes
import torch
from torch import Tensor

from harness import Call, Result

INTERFACES = ("C++", "C", "NumPy", "PyTorch")
NATIVE = INTERFACES[:2]

# Below this time a ratio says more about the interfaces than about the kernels.
SHORT_CALL_SECONDS = 20e-6

_C_TYPES = (
    "float32 float64 bfloat16 float16 int8 int16 int32 int64 uint64 bool complex64 complex128"
)


def size(random: Random, low: int, high: int) -> int:
    """Log-uniform, and as often odd as a multiple of 8 or more, which real sizes tend to be."""
    value = int(math.exp(random.uniform(math.log(low), math.log(high + 1))))
    step = random.choice((1, 1, 8, 64))
    return value if value < step else value // step * step


def draw_storage(random: Random) -> str:
    return random.choices(("plain", "transposed", "padded", "strided"), (9, 7, 3, 1))[0]


def stored(x: Tensor, storage: str) -> Tensor:
    """The same values, with the last two axes laid out in another way."""
    if storage == "transposed":
        return x.mT.contiguous().mT
    if storage == "padded":
        return torch.nn.functional.pad(x, (0, 3))[..., :-3]
    return x.repeat_interleave(2, -1)[..., ::2] if storage == "strided" else x


def as_numpy(x: Tensor) -> Any:
    if x.dtype == torch.bfloat16:
        return x.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return x.numpy()


def native_call(interface: str, name: str, out: Tensor, threads: int, *arguments: Any) -> Call:
    """A call of bench/native/interfaces.cpp, which returns `out`."""
    import _interfaces

    def bound(x: Any) -> Any:
        if not isinstance(x, Tensor):
            return x
        dtype = _C_TYPES.split().index(str(x.dtype).removeprefix("torch."))
        return _interfaces.Array(x.data_ptr(), dtype, x.shape, x.stride())

    _interfaces.set_num_threads(threads)
    run = getattr(_interfaces, name)(interface == "C", *map(bound, arguments)).run

    def call(kept_alive: Any = arguments) -> Tensor:
        run()
        return out

    return call


def summarise(operation: str, results: Sequence[Result]) -> str:
    def over_default(result: Result) -> float:
        return next(iter(result.peers.values())) / result.seconds

    long_calls = [result for result in results if result.seconds > SHORT_CALL_SECONDS]
    behind = sum(over_default(result) < 0.9 for result in long_calls)
    return (
        f"{operation}, {len(results)} shapes, in geometric mean: "
        f"{geometric_mean(map(over_default, results)):.2f}× the default, "
        f"{geometric_mean(result.speedup for result in results):.2f}× the best peer. "
        f"Of {len(long_calls)} over 20 µs, {behind} are under 0.9× the default; "
        f"the worst is {min(map(over_default, long_calls), default=math.nan):.2f}×."
    )
