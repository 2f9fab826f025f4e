"""Convolution on tensors: our differentiable operator, and PyTorch's operator on our kernels."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format
from torch.nn import functional

from tilewright import _core
from tilewright._conv import Conv2d, Settings
from tilewright.torch._routing import Declined, overrides
from tilewright.torch._tensors import (
    activate,
    can_skip_dispatcher,
    check_tensors,
    written,
)

CONV_TYPES = frozenset({torch.float32, torch.bfloat16, torch.float16})


def is_channels_last(t: Tensor) -> bool:
    """By PyTorch's own rule, which gives the layout of its convolution's result."""
    strides = t.stride()
    return (
        len(strides) == 4
        and strides[1] <= strides[3]
        and suggest_memory_format(t) == torch.channels_last
    )


@torch.library.custom_op("tilewright::conv2d", mutates_args=(), device_types="cpu")
def _conv_operator(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
    algorithm: str,
) -> Tensor:
    settings = (stride, padding, dilation, groups, None, algorithm)
    result: Tensor = _core.conv2d(x, w, bias, settings, None, None, is_channels_last(x))
    return result


@_conv_operator.register_fake
def _(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
    algorithm: str,
) -> Tensor:
    shape = functional.conv2d(x, w, None, stride, padding, dilation, groups).shape
    layout = torch.channels_last if is_channels_last(x) else torch.contiguous_format
    return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=layout)


def _save_operands(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, w, _, *ctx.geometry, ctx.groups, _ = inputs
    ctx.save_for_backward(x, w)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    x, w = ctx.saved_tensors
    wanted = list(ctx.needs_input_grad[:3])
    grads = torch.ops.aten.convolution_backward(
        grad, x, w, [len(w)], *ctx.geometry, False, [0, 0], ctx.groups, wanted
    )
    return *(g if want else None for g, want in zip(grads, wanted, strict=True)), *[None] * 5


_conv_operator.register_autograd(_backward, setup_context=_save_operands)


def _pair(value: Any) -> list[int]:
    values = list(value) if isinstance(value, tuple | list) else [value]
    return values * 2 if len(values) == 1 else values


def _in_operators(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    settings: Settings,
    residual: Tensor | None,
    out: Tensor | None,
) -> Tensor:
    """The convolution as a chain of operators, which autograd and the compiler can follow."""
    check_tensors("conv2d", x=x, w=w, bias=bias, residual=residual, out=out)
    if not torch.compiler.is_compiling():
        _core.check_conv_settings(settings)  # Refuses unknown names, and what is not a pair.
    if not 3 <= x.ndim <= 5 or w.ndim != 4:
        raise ValueError(f"conv2d: x has {x.ndim} axes and w has {w.ndim}; both should have 4")
    stride, dilation = _pair(settings.stride), _pair(settings.dilation)
    padding = [0, 0] if isinstance(settings.padding, str) else _pair(settings.padding)
    if settings.padding == "same":
        if stride != [1, 1]:
            raise ValueError("conv2d: 'same' padding needs a stride of 1")
        down, across = ((w.shape[2 + axis] - 1) * dilation[axis] for axis in (0, 1))
        padding = [down // 2, across // 2]
        if down % 2 or across % 2:
            x = functional.pad(x, (0, across % 2, 0, down % 2))
    images = x.unsqueeze(0) if x.ndim == 3 else x.flatten(0, -4)
    y: Tensor = _conv_operator(
        images, w, bias, stride, padding, dilation, settings.groups, settings.algorithm
    )
    if x.ndim != 4:
        y = y.reshape(x.shape[:-3] + y.shape[1:])
    for name, other in (("residual", residual), ("out", out)):
        if other is not None and (other.shape != y.shape or other.dtype != y.dtype):
            raise ValueError(f"conv2d: {name} must be {y.dtype} of shape {tuple(y.shape)}")
    if residual is not None:
        y = y + residual
    y = activate(y, settings.activation)
    return y if out is None else out.copy_(y)


def tensor_conv2d(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    settings: tuple[Any, ...],
    residual: Tensor | None,
    out: Tensor | None,
) -> Any:
    """`tilewright.conv2d` where some argument is a tensor."""
    if can_skip_dispatcher(x, w, bias, residual, out):
        return written(_core.conv2d(x, w, bias, settings, residual, out), out)
    return _in_operators(x, w, bias, Settings(*settings), residual, out)


def tensor_layer(layer: Conv2d, x: Tensor, residual: Tensor | None, out: Tensor | None) -> Any:
    """The same for a call of `tilewright.Conv2d`."""
    if can_skip_dispatcher(x, residual, out):
        return written(layer._run(x, residual, out), out)
    w, bias = layer._parameters(True)
    return _in_operators(x, w, bias, layer._settings, residual, out)


@overrides("convolution")
def _convolution(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Any:
    if transposed:
        raise Declined("transposed")
    if x.ndim > 4:
        raise Declined("three-dimensional")
    if x.dtype not in CONV_TYPES:
        raise Declined(f"type {x.dtype}")
    if x.numel() == 0 or w.numel() == 0:
        raise Declined("empty")
    if bias is not None and bias.dtype != x.dtype:
        raise TypeError
    if x.ndim == w.ndim == 3:
        # A signal is an image of one row. PyTorch's result is always contiguous.
        along_rows = ((1, *stride), (0, *padding), (1, *dilation), groups, None, "auto")
        rows = _core.conv2d(x.unsqueeze(2), w.unsqueeze(2), bias, along_rows, None, None, False)
        return rows.squeeze(2)
    if x.ndim != 4:
        raise ValueError
    settings = (stride, padding, dilation, groups, None, "auto")
    return _core.conv2d(
        x, w, bias, settings, None, None, is_channels_last(x) or is_channels_last(w)
    )
