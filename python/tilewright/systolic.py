"""A simulator of Tilewright's output-stationary systolic array."""

from dataclasses import dataclass

from tilewright import _core
from tilewright._arrays import Array, plain_values

__all__ = ["Simulation", "matmul"]


@dataclass(frozen=True, eq=False)
class Simulation:
    """A product and its cost. Reads and writes count elements."""

    output: Array
    cycles: int
    last_multiply_cycle: int
    utilization: float
    a_reads: int
    b_reads: int
    c_writes: int


def matmul(a: Array, b: Array, *, rows: int = 16, cols: int = 16) -> Simulation:
    """The values and cycles that the Verilog array gives for `a @ b` when no stream stalls.

    Both matrices are int8, int16 or int32. The output is int32, and its sums wrap.
    """
    return Simulation(*_core.systolic_matmul(plain_values(a), plain_values(b), rows, cols))
