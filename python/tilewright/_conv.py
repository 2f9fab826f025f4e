"""Two-dimensional convolution."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from numpy import ndarray

import tilewright
from tilewright import _core
from tilewright._arrays import Array, any_tensor, plain_values
from tilewright._matmul import Activation

Pair: TypeAlias = int | Sequence[int]
Padding: TypeAlias = Pair | Literal["same", "valid"]
Algorithm: TypeAlias = Literal["auto", "direct", "winograd"]


class Settings(NamedTuple):
    """Every argument that is a plain value, in the order in which the binding reads them."""

    stride: Pair
    padding: Padding
    dilation: Pair
    groups: int
    activation: Activation | None
    algorithm: Algorithm


def conv2d(
    x: Array,
    w: Array,
    bias: Array | None = None,
    stride: Pair = 1,
    padding: Padding = 0,
    dilation: Pair = 1,
    groups: int = 1,
    *,
    activation: Activation | None = None,
    algorithm: Algorithm = "auto",
    residual: Array | None = None,
    out: Array | None = None,
) -> Array:
    """Return `activation(torch.nn.functional.conv2d(x, w, bias, ...) + residual)`.

    `x` is (N, C, H, W) or (C, H, W) and `w` is (K, C / groups, R, S), both in float32, bfloat16
    or float16 and with any strides. The result is stored like `x`; channels-last is the fastest.
    On tensors it is differentiable.
    """
    settings = (stride, padding, dilation, groups, activation, algorithm)
    if type(x) is ndarray or not any_tensor(x, w, bias, residual, out):
        return _core.conv2d(x, w, bias, settings, residual, out)
    return tilewright.torch._conv.tensor_conv2d(x, w, bias, settings, residual, out)


class Conv2d(_core.Conv2d):
    """A convolution that copies its filters and bias, and transforms them only once."""

    def __init__(
        self,
        w: Array,
        bias: Array | None = None,
        stride: Pair = 1,
        padding: Padding = 0,
        dilation: Pair = 1,
        groups: int = 1,
        *,
        activation: Activation | None = None,
        algorithm: Algorithm = "auto",
    ) -> None:
        self._settings = Settings(stride, padding, dilation, groups, activation, algorithm)
        self._from_tensor = any_tensor(w)
        super().__init__(plain_values(w), plain_values(bias), self._settings)

    def __call__(
        self, x: Array, *, residual: Array | None = None, out: Array | None = None
    ) -> Array:
        """Return the same as `conv2d`. Gradients flow to `x` and `residual`."""
        if type(x) is ndarray or not any_tensor(x, residual, out):
            return self._run(x, residual, out)
        return tilewright.torch._conv.tensor_layer(self, x, residual, out)

    def __reduce__(self) -> tuple[Any, ...]:
        # Transformed filters belong to one instruction set, so pickles hold the plain ones.
        return _restore_layer, (*self._parameters(self._from_tensor), self._settings)

    def __repr__(self) -> str:
        return repr(self._settings).replace("Settings", "Conv2d", 1)


def _restore_layer(w: Array, bias: Array | None, settings: Settings) -> Conv2d:
    return Conv2d(w, bias, **settings._asdict())
