"""Matrix products and packed weights."""

from typing import Any, Literal, TypeAlias

from numpy import ndarray

import tilewright
from tilewright import _core
from tilewright._arrays import Array, any_tensor, plain_values

Activation: TypeAlias = Literal["relu", "relu6", "gelu", "gelu_tanh", "silu"]


class PackedMatrix(_core.PackedMatrix):
    """A copy of a K×N right operand, in the order in which the kernels read it."""

    def __init__(self, b: Array) -> None:
        super().__init__(plain_values(b))
        self._stand_in = tilewright.torch._matmul.stand_in_for(self) if any_tensor(b) else None

    def unpack(self) -> Array:
        """Return the values again, as the kind of array that was packed."""
        return self._unpack(self._stand_in is not None)

    def __reduce__(self) -> tuple[Any, ...]:
        # The packed order belongs to one instruction set, so pickles hold the plain matrix.
        return PackedMatrix, (self.unpack(),)

    def __repr__(self) -> str:
        return f"PackedMatrix(shape={self.shape}, dtype={self.dtype})"


def pack(b: Array) -> PackedMatrix:
    """Copy a K×N matrix for use as `b` in many products. Later changes to `b` do not reach it."""
    return PackedMatrix(b)


def matmul(
    a: Array,
    b: Array | PackedMatrix,
    *,
    bias: Array | None = None,
    out: Array | None = None,
    out_dtype: Any = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    activation: Activation | None = None,
) -> Array:
    """Return `activation(alpha * a @ b + bias + beta * out)`, by the rules of `numpy.matmul`.

    `a` and `b` share one of the types float32, float64, bfloat16, float16 and int8. Half types
    are summed in float32, which `out_dtype` can ask for; int8 gives int32. `bias` broadcasts to
    the result and is added before rounding. On tensors the product is differentiable.
    """
    if type(a) is ndarray or not any_tensor(a, b, bias, out):
        return _core.matmul(a, b, bias, out, out_dtype, alpha, beta, activation)
    return tilewright.torch._matmul.tensor_matmul(
        a, b, bias, out, out_dtype, alpha, beta, activation
    )
