"""Matrix products on tensors: our differentiable operator, and PyTorch's own on our kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tilewright import _core
from tilewright.torch._routing import Declined, overrides
from tilewright.torch._tensors import (
    FLOAT_TYPES,
    can_skip_dispatcher,
    check_tensors,
    needs_gradient,
    written,
)

_ACTIVATIONS: dict[str | None, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}


@torch.library.custom_op("tilewright::matmul", mutates_args=(), device_types="cpu")
def _matmul_operator(
    a: Tensor,
    b: Tensor,
    bias: Tensor | None,
    alpha: float,
    activation: str | None,
    dtype: torch.dtype,
) -> Tensor:
    result: Tensor = _core.matmul(a, b, bias, None, dtype, alpha, 0.0, activation)
    return result


@_matmul_operator.register_fake
def _(
    a: Tensor,
    b: Tensor,
    bias: Tensor | None,
    alpha: float,
    activation: str | None,
    dtype: torch.dtype,
) -> Tensor:
    return a.new_empty(torch.matmul(a.float(), b.float()).shape, dtype=dtype)


def _save_operands(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    a, b, bias, ctx.alpha, ctx.activation, _ = inputs
    ctx.save_for_backward(a, b, bias)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    a, b, bias = ctx.saved_tensors
    if ctx.activation is not None:
        sum_type = torch.promote_types(a.dtype, torch.float32)
        before = _matmul_operator(a, b, bias, ctx.alpha, None, sum_type)
        (grad,) = torch.func.vjp(_ACTIVATIONS[ctx.activation], before)[1](grad.to(sum_type))
    wants_a, wants_b, wants_bias = ctx.needs_input_grad[:3]
    grad_bias = grad.sum_to_size(bias.shape).to(bias.dtype) if wants_bias else None

    def product(left: Tensor, right: Tensor, like: Tensor) -> Any:
        return _matmul_operator(left, right, None, ctx.alpha, None, a.dtype).sum_to_size(like.shape)

    left, right, grad = a, b, grad.to(a.dtype)
    if b.ndim == 1:
        right, grad = b.unsqueeze(-1), grad.unsqueeze(-1)
    if a.ndim == 1:
        left, grad = a.unsqueeze(0), grad.unsqueeze(-2)
    grad_a = product(grad, right.mT, left).reshape(a.shape) if wants_a else None
    if wants_b and right.ndim == 2:
        # One deep product, rather than one for each batch and then their sum.
        left, grad = left.flatten(0, -2), grad.flatten(0, -2)
    grad_b = product(left.mT, grad, right).reshape(b.shape) if wants_b else None
    return grad_a, grad_b, grad_bias, None, None, None


_matmul_operator.register_autograd(_backward, setup_context=_save_operands)


def tensor_matmul(
    a: Tensor,
    b: Any,
    bias: Tensor | None,
    out: Tensor | None,
    out_dtype: Any,
    alpha: float,
    beta: float,
    activation: str | None,
) -> Any:
    """`tilewright.matmul` where some argument is a tensor."""
    is_packed = type(b) is not Tensor and isinstance(b, _core.PackedMatrix)
    plain_b = None if is_packed else b
    if can_skip_dispatcher(a, plain_b, bias, out):
        return written(_core.matmul(a, b, bias, out, out_dtype, alpha, beta, activation), out)

    check_tensors("matmul", a=a, b=plain_b, bias=bias, out=out)
    if out is not None and needs_gradient(a, plain_b, bias, out):
        raise ValueError("matmul: out= cannot be used on tensors that require gradients")
    if out is None and beta != 0:
        raise ValueError("matmul: beta needs out")
    if out is not None:
        out_dtype = out.dtype
        if beta != 0:
            bias = beta * out if bias is None else bias + beta * out
    dtype = out_dtype or (torch.int32 if a.dtype == torch.int8 else a.dtype)
    result = _matmul_operator(
        a, b._unpack(True) if is_packed else b, bias, alpha, activation, dtype
    )
    return result if out is None else out.copy_(result)


def _override_product(plain: str, with_addend: str, a_rank: int, b_rank: int) -> None:
    """Take over an operator and its form with an addend. PyTorch's autograd lies above both."""

    def check(a: Tensor, b: Tensor, out: Tensor | None) -> None:
        if a.dtype not in FLOAT_TYPES:
            raise Declined(f"type {a.dtype}")
        # These operators are stricter than numpy.matmul.
        if a.ndim != a_rank or b.ndim != b_rank or (a_rank == 3 and a.size(0) != b.size(0)):
            raise ValueError
        if out is not None and out.dtype != a.dtype:
            raise TypeError

    @overrides(plain, f"{plain}.out")
    def _(a: Tensor, b: Tensor, out: Tensor | None = None) -> Any:
        check(a, b, out)
        return _core.matmul(a, b, None, out)

    @overrides(with_addend, f"{with_addend}.out")
    def _(
        addend: Tensor,
        a: Tensor,
        b: Tensor,
        beta: float = 1,
        alpha: float = 1,
        out: Tensor | None = None,
    ) -> Any:
        check(a, b, out)
        if addend.dtype != a.dtype:
            raise TypeError
        if alpha == 0:
            raise Declined("alpha is 0")
        if beta == 1:
            return _core.matmul(a, b, addend, out, None, alpha)
        shape = a.shape[:-1] + b.shape[-1:] if b_rank > 1 else a.shape[:-1]
        if out is not None or addend.ndim > len(shape):
            raise Declined("beta with out=")
        start = addend.expand(shape)
        if beta != 0:
            start = start.clone(memory_format=torch.contiguous_format)
        return _core.matmul(a, b, None, start if beta != 0 else None, None, alpha, beta)


_override_product("mm", "addmm", 2, 2)
_override_product("bmm", "baddbmm", 3, 3)
_override_product("mv", "addmv", 2, 1)


@overrides("_int_mm", "_int_mm.out")
def _int_mm(a: Tensor, b: Tensor, out: Tensor | None = None) -> Any:
    if a.dtype != torch.int8 or a.ndim != 2 or b.ndim != 2:
        raise TypeError
    return _core.matmul(a, b, None, out)
