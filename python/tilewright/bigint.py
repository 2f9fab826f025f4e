"""Exact products of integers of any size."""

from typing import Any, TypeVar, overload

from tilewright import _core

__all__ = ["describe", "multiply", "square", "workspace_bytes"]

_Limbs = TypeVar("_Limbs")


@overload
def multiply(a: int, b: int) -> int: ...
@overload
def multiply(a: _Limbs, b: _Limbs, *, out: _Limbs | None = None) -> _Limbs: ...
def multiply(a: Any, b: Any, *, out: Any = None) -> Any:
    """Return a * b for two ints, or for two arrays of uint64 limbs with the lowest first.

    A product of limb arrays has len(a) + len(b) limbs, and goes to `out` if that is given.
    """
    return _core.bigint_multiply(a, b, out)


@overload
def square(a: int) -> int: ...
@overload
def square(a: _Limbs, *, out: _Limbs | None = None) -> _Limbs: ...
def square(a: Any, *, out: Any = None) -> Any:
    """Return a * a, in about two thirds of the time of a product."""
    return _core.bigint_multiply(a, a, out)


def describe(a_limbs: int, b_limbs: int) -> str:
    """Name the algorithm for operands of these sizes."""
    return _core.bigint_describe(a_limbs, b_limbs)


def workspace_bytes(a_limbs: int, b_limbs: int) -> int:
    """Return the memory that a product of limb arrays takes besides its operands and result."""
    return _core.bigint_workspace_bytes(a_limbs, b_limbs)
