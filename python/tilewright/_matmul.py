"""Matrix products and packed weights."""

from typing import Any, Literal, TypeAlias

from numpy import ndarray

from tilewright import _core
from tilewright._arrays import Array, any_tensor

Activation: TypeAlias = Literal["relu", "gelu", "gelu_tanh", "silu"]

# Imported on first use and then kept: an import statement costs as much as a small product.
_on_tensors: Any = None


class PackedMatrix(_core.PackedMatrix):
    """A copy of a K×N right operand, in the order in which the kernels read it."""

    def __init__(self, b: Array) -> None:
        self._from_tensor = any_tensor(b)
        super().__init__(b.detach().resolve_neg() if self._from_tensor else b)

    def unpack(self) -> Array:
        """Return the values again, as the kind of array that was packed."""
        return self._unpack(self._from_tensor)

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
    all_numpy = type(a) is type(b) is ndarray and (bias is None or type(bias) is ndarray)
    if (all_numpy and (out is None or type(out) is ndarray)) or not any_tensor(a, b, bias, out):
        return _core.matmul(a, b, bias, out, out_dtype, alpha, beta, activation)
    global _on_tensors
    if _on_tensors is None:
        from tilewright.torch._matmul import tensor_matmul

        _on_tensors = tensor_matmul
    return _on_tensors(a, b, bias, out, out_dtype, alpha, beta, activation)
