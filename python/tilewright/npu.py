"""Products on an emulated AI Engine array, as found in AMD's Ryzen AI NPUs."""

from dataclasses import dataclass

from tilewright import _core
from tilewright._arrays import Array, plain_values

__all__ = ["Result", "matvec"]


@dataclass(frozen=True)
class Result:
    """The float32 product, a model's estimate of its time on the device, and the tile's sizes."""

    output: Array
    estimated_seconds: float
    tile: tuple[int, int]


def matvec(
    a: Array, x: Array, *, device: str = "npu1", cores: int = 1, tile: tuple[int, int] | None = None
) -> Result:
    """Plan, check and emulate `a @ x` for a bfloat16 matrix and vector. It carries no gradient.

    A design that does not fit the device raises ValueError.
    """
    rows, columns = tile or (0, 0)
    return Result(*_core.npu_matvec(plain_values(a), plain_values(x), device, cores, rows, columns))
