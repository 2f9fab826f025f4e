"""Scaled dot-product attention."""

import operator
import secrets
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from numpy import ndarray

import tilewright
from tilewright import _core
from tilewright._arrays import Array, any_tensor

Starts: TypeAlias = list[int] | None
# What each native call starts with: q, k, v, the mask, the seed, both starts, and the settings.
NativeArguments: TypeAlias = tuple[Any, Any, Any, Any, int, Starts, Starts, tuple[Any, ...]]


class Settings(NamedTuple):
    """Every argument that is a plain value, in the order in which the binding reads them."""

    dropout_p: float = 0.0
    is_causal: bool = False
    scale: float | None = None
    enable_gqa: bool = False
    causal_align: str = "top_left"
    window_left: int = -1
    window_right: int = -1
    softcap: float = 0.0
    backend: str = "auto"


def _window_sides(window: Sequence[int | None]) -> list[int]:
    if not isinstance(window, Sequence) or len(window) != 2:
        raise ValueError(f"attention: window must be a pair (left, right), not {window!r}")
    return [-1 if side is None else min(operator.index(side), 2**62) for side in window]


def as_starts(offsets: Any) -> Starts:
    if offsets is None:
        return None
    listed = offsets.tolist() if hasattr(offsets, "tolist") else list(offsets)
    if not listed or not all(isinstance(start, int) for start in listed):
        raise TypeError("attention: query_starts and key_starts must be lists of integers")
    return list(listed)


def attention(
    q: Array,
    k: Array,
    v: Array,
    attn_mask: Array | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    causal_align: Literal["top_left", "bottom_right"] = "top_left",
    window: tuple[int | None, int | None] | None = None,
    softcap: float | None = None,
    seed: int | None = None,
    backend: Literal["auto", "flash", "math"] = "auto",
    query_starts: Array | None = None,
    key_starts: Array | None = None,
    return_lse: bool = False,
    explain: bool = False,
) -> Any:
    """Return `dropout(softmax(scale * q @ k.mT + attn_mask)) @ v`.

    The first eight arguments are those of `torch.nn.functional.scaled_dot_product_attention`: q is
    (..., L, E), k is (..., S, E) and v is (..., S, Ev). A row that sees no key gives zeros.

    causal_align: whether query i stands at key i, or at i + S - L as with a KV cache.
    window: how many keys before and after its own position a query sees. None or -1 is no limit.
    softcap: replaces each scaled score s by `softcap * tanh(s / softcap)`, before the mask.
    seed: of the dropout. By default it comes from PyTorch's generator, or for arrays the system's.
    backend: "flash" is fused, and "math" stores the scores of a head.
    query_starts, key_starts: the offsets of packed sequences, from 0 to L and to S. Each sequence
        sees only its own keys. `key_starts` defaults to `query_starts`.
    return_lse: return the pair of the result and each row's log-sum-exp.
    explain: compute nothing, and return a line that says which backend would run and why.
    """
    left, right = (-1, -1) if window is None else _window_sides(window)
    # Making a `Settings` would take a quarter of a small call.
    settings = (
        float(dropout_p),
        bool(is_causal),
        None if scale is None else float(scale),
        bool(enable_gqa),
        causal_align,
        left,
        right,
        float(softcap) if softcap else 0.0,
        backend,
    )
    if key_starts is None:
        key_starts = query_starts
    if seed is not None:
        seed = operator.index(seed) % 2**63
    if type(q) is not ndarray and any_tensor(q, k, v, attn_mask):
        return tilewright.torch._attention.tensor_attention(
            q, k, v, attn_mask, settings, seed, query_starts, key_starts, return_lse, explain
        )
    if seed is None:
        seed = secrets.randbits(63) if dropout_p else 0
    if key_starts is not None:
        query_starts, key_starts = as_starts(query_starts), as_starts(key_starts)
    if explain:
        return _core.explain_attention(
            q, k, v, attn_mask, seed, query_starts, key_starts, settings, False
        )
    out, lse, _ = _core.attention(
        q, k, v, attn_mask, seed, query_starts, key_starts, settings, bool(return_lse), False
    )
    return (out, lse) if return_lse else out
