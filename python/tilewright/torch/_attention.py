"""Attention on tensors: `tilewright.attention`, and PyTorch's own function on our kernels."""

from typing import Any

import torch
from torch import Tensor
from torch.backends.cuda import flash_sdp_enabled, math_sdp_enabled

from tilewright import _core
from tilewright._attention import NativeArguments, Settings, as_starts
from tilewright.torch._attention_operator import EagerAttention
from tilewright.torch._routing import Declined, overrides
from tilewright.torch._tensors import (
    FLOAT_TYPES,
    can_skip_dispatcher,
    check_tensors,
    constant_when_compiled,
    is_plain,
    is_transformed,
    needs_gradient,
)

# The defaults of the settings that PyTorch's function lacks.
_OWN_SETTINGS = tuple(Settings()[4:])


@constant_when_compiled
def _allowed_backend() -> str | None:
    """What `torch.nn.attention.sdpa_kernel` leaves open. Its switches are global, not CUDA's."""
    flash, math = flash_sdp_enabled(), math_sdp_enabled()
    return "auto" if flash and math else "flash" if flash else "math" if math else None


def tensor_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    settings: tuple[Any, ...],
    seed: int | None = None,
    query_starts: Any = None,
    key_starts: Any = None,
    return_lse: bool = False,
    explain: bool = False,
) -> Any:
    """`tilewright.attention` where some argument is a tensor. See `Settings` for `settings`."""
    dropout_p, backend = settings[0], settings[-1]
    if backend == "auto" and (allowed := _allowed_backend()) != "auto":
        if allowed is None:
            raise ValueError("attention: sdpa_kernel allows neither the flash nor the math backend")
        settings = (*settings[:-1], allowed)
    if explain:
        arguments = (q, k, v, mask, 0, as_starts(query_starts), as_starts(key_starts), settings)
        return _core.explain_attention(*arguments, needs_gradient(q, k, v, mask))

    drawn = None
    if dropout_p > 0:
        drawn = (
            torch.randint(2**62, (), device="cpu")
            if seed is None
            else torch.tensor(seed, device="cpu")
        )
    if can_skip_dispatcher(q, k, v, mask):
        seed = 0 if drawn is None else int(drawn)
        starts = as_starts(query_starts), as_starts(key_starts)
        out, lse, _ = _core.attention(
            q, k, v, mask, seed, *starts, settings, bool(return_lse), False
        )
    else:
        if key_starts is not None:
            query_starts, key_starts = (
                x if x is None else torch.as_tensor(x, device="cpu")
                for x in (query_starts, key_starts)
            )
        tensors = q, k, v, mask, drawn, query_starts, key_starts
        if can_skip_dispatcher(q, k, v, mask, but_for_autograd=True):
            out, lse, _ = EagerAttention.apply(*tensors, settings)
        else:
            check_tensors("attention", q=q, k=k, v=v, attn_mask=mask)
            trains = needs_gradient(q, k, v, mask)
            out, lse, _ = torch.ops.tilewright.attention(*tensors, *settings, trains)
    return (out, lse) if return_lse else out


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """PyTorch's function of this name. Raises `Declined` for a call that is better left to it."""
    if query.dtype not in FLOAT_TYPES:
        raise Declined(f"type {query.dtype}")
    if is_transformed():
        raise Declined("vmap or forward-mode differentiation")
    if not flash_sdp_enabled():
        raise Declined("sdpa_kernel rules out fused attention")
    settings = (dropout_p, is_causal, scale, enable_gqa, *_OWN_SETTINGS)
    return tensor_attention(query, key, value, attn_mask, settings)


@overrides("scaled_dot_product_attention", keys=("CPU", "AutogradCPU"))
def _(query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any) -> Any:
    # Traced graphs are exported, and cached for other processes, so they keep PyTorch's operators.
    # When they run, they reach us through the two below.
    if not (is_plain(query) and is_plain(key) and is_plain(value)):
        raise Declined("tracing, or a tensor subclass")
    return scaled_dot_product_attention(query, key, value, *args, **kwargs)


def _by_token(shape: torch.Size, dtype: torch.dtype) -> Tensor:
    """Compiled graphs count on the layouts that PyTorch's fused kernels give."""
    return torch.empty_permuted(shape, (0, 2, 1, 3)[: len(shape)], dtype=dtype, device="cpu")


def _flash_arguments(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float,
    is_causal: bool,
    attn_mask: Tensor | None,
    scale: float | None,
) -> NativeArguments:
    if (
        dropout_p != 0
        or q.ndim != 4
        or not q.size(0) == k.size(0) == v.size(0)
        or q.shape[-1] != v.shape[-1]
    ):
        raise ValueError
    return q, k, v, attn_mask, 0, None, None, Settings(0.0, is_causal, scale, enable_gqa=True)


@overrides("_scaled_dot_product_flash_attention_for_cpu")
def _(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, Tensor]:
    arguments = _flash_arguments(q, k, v, dropout_p, is_causal, attn_mask, scale)
    out, lse, _ = _core.attention(*arguments, wants_lse=True, wants_statistics=False)
    if out.stride() != q.stride():
        out = torch.empty_like(q).copy_(out)
    # PyTorch gives 0 for a row that sees no key.
    return out, _by_token(lse.shape, lse.dtype).copy_(lse).masked_fill_(lse.isneginf(), 0)


@overrides("_scaled_dot_product_flash_attention_for_cpu_backward")
def _(
    grad_out: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    lse: Tensor,
    dropout_p: float,
    is_causal: bool,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, ...]:
    arguments = _flash_arguments(q, k, v, dropout_p, is_causal, attn_mask, scale)
    gradients = tuple(_by_token(x.shape, x.dtype) for x in (q, k, v))
    _core.attention_backward(
        *arguments, upstream=(out, lse, grad_out, None), targets=(*gradients, None)
    )
    return gradients
