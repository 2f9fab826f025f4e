"""Matrix products on tensors: our differentiable operator, and PyTorch's own on our kernel."""

from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from tilewright import _core
from tilewright.torch._routing import Declined, overrides
from tilewright.torch._tensors import (
    FLOAT_TYPES,
    activate,
    can_skip_dispatcher,
    check_tensors,
    is_compiling_to_run,
    needs_gradient,
    written,
)

_packed_at: WeakValueDictionary[int, _core.PackedMatrix] = WeakValueDictionary()


def stand_in_for(packed: _core.PackedMatrix) -> Tensor:
    """Graphs pass only tensors. This has the shape and type of `packed`, and its own address."""
    dtype = getattr(torch, packed.dtype)
    stand_in = torch.zeros((), dtype=dtype, device="cpu").expand(packed.shape)
    _packed_at[stand_in.untyped_storage().data_ptr()] = packed
    return stand_in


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


@torch.library.custom_op("tilewright::packed_matmul", mutates_args=(), device_types="cpu")
def _packed_operator(
    a: Tensor,
    stand_in: Tensor,
    bias: Tensor | None,
    alpha: float,
    activation: str | None,
    dtype: torch.dtype,
) -> Tensor:
    packed = _packed_at.get(stand_in.untyped_storage().data_ptr())
    if packed is None:
        raise RuntimeError("matmul: the packed weights of this graph no longer exist")
    result: Tensor = _core.matmul(a, packed, bias, None, dtype, alpha, 0.0, activation)
    return result


def _fake_product(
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
        (grad,) = torch.func.vjp(partial(activate, activation=ctx.activation), before)[1](
            grad.to(sum_type)
        )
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


_matmul_operator.register_fake(_fake_product)
_packed_operator.register_fake(_fake_product)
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
    if out is None and beta != 0:
        raise ValueError("matmul: beta needs out")
    if out is not None:
        out_dtype = out.dtype
        if beta != 0:
            bias = beta * out if bias is None else bias + beta * out
    dtype = out_dtype or (torch.int32 if a.dtype == torch.int8 else a.dtype)
    operator = _matmul_operator
    if is_packed:
        if is_compiling_to_run() and b._stand_in is not None and not needs_gradient(a, bias):
            operator, b = _packed_operator, b._stand_in
        else:
            b = b._unpack(True)
    result = operator(a, b, bias, alpha, activation, dtype)
    return result if out is None else out.copy_(result)


def _check_product(
    a: Tensor, b: Tensor, a_rank: int, b_rank: int, addend: Tensor | None, out: Tensor | None
) -> None:
    """PyTorch's operators are stricter than numpy.matmul."""
    dtype = a.dtype
    if dtype not in FLOAT_TYPES:
        raise Declined(f"type {dtype}")
    if a.ndim != a_rank or b.ndim != b_rank or (a_rank == 3 and a.shape[0] != b.shape[0]):
        raise ValueError
    if (addend is not None and addend.dtype != dtype) or (out is not None and out.dtype != dtype):
        raise TypeError


def _override_product(plain: str, with_addend: str, a_rank: int, b_rank: int) -> None:
    """Take over an operator and its forms with an addend. PyTorch's autograd lies above them."""

    @overrides(plain, f"{plain}.out")
    def _(a: Tensor, b: Tensor, out: Tensor | None = None) -> Any:
        _check_product(a, b, a_rank, b_rank, None, out)
        return _core.matmul(a, b, None, out)

    @overrides(with_addend, f"{with_addend}.out")
    def add_product(
        addend: Tensor,
        a: Tensor,
        b: Tensor,
        beta: float = 1,
        alpha: float = 1,
        out: Tensor | None = None,
    ) -> Any:
        _check_product(a, b, a_rank, b_rank, addend, out)
        if alpha == 0:
            raise Declined("alpha is 0")
        if addend is out:
            return _core.matmul(a, b, None, out, None, alpha, beta)
        if beta == 1:
            return _core.matmul(a, b, addend, out, None, alpha)
        if out is not None:
            raise Declined("beta with out=")
        shape = a.shape[:-1] + b.shape[-1:] if b_rank > 1 else a.shape[:-1]
        if addend.ndim > len(shape):
            raise ValueError
        start = addend.expand(shape)
        if beta != 0:
            start = start.clone(memory_format=torch.contiguous_format)
        return _core.matmul(a, b, None, start if beta != 0 else None, None, alpha, beta)

    @overrides(f"{with_addend}_")
    def _(out: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Any:
        return add_product(out, a, b, beta, alpha, out)


_override_product("mm", "addmm", 2, 2)
_override_product("bmm", "baddbmm", 3, 3)
_override_product("mv", "addmv", 2, 1)


@overrides("_addmm_activation")
def _(
    bias: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1, use_gelu: bool = False
) -> Any:
    """`nn.TransformerEncoderLayer` runs this for inference."""
    _check_product(a, b, 2, 2, bias, None)
    if alpha != 1 or beta != 1:
        raise Declined("alpha or beta")
    return _core.matmul(a, b, bias, None, None, 1.0, 0.0, "gelu" if use_gelu else "relu")


@overrides("_int_mm", "_int_mm.out")
def _int_mm(a: Tensor, b: Tensor, out: Tensor | None = None) -> Any:
    if a.dtype != torch.int8 or a.ndim != 2 or b.ndim != 2:
        raise TypeError
    return _core.matmul(a, b, None, out)
