"""The "tilewright" backend of torch.compile: our attention, and Inductor for the rest."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule

from tilewright._attention import Settings
from tilewright.torch._attention import scaled_dot_product_attention, tensor_attention
from tilewright.torch._patterns import match_attention, name_of, value_of
from tilewright.torch._routing import Declined, count_taken


def _combine_steps(q: Tensor, steps: list[tuple[Any, ...]]) -> tuple[Tensor, float, Tensor | None]:
    """Turn the steps on the scores into one scale and one mask."""
    scale, mask, filled = 1.0, None, None
    mask_type = torch.promote_types(q.dtype, torch.float32)
    for kind, operand, *value in steps:
        if kind in ("mul", "div"):
            factor = operand if kind == "mul" else 1 / operand
            if isinstance(factor, int | float):
                scale *= factor
            else:
                q = q * factor
            mask = None if mask is None else mask * factor
        elif kind == "add":
            mask = operand.to(mask_type) if mask is None else mask + operand.to(mask_type)
        else:
            shut = operand if kind == "fill" else ~operand
            mask = torch.where(
                shut, value[0], q.new_zeros((), dtype=mask_type) if mask is None else mask
            )
            if value[0] != -math.inf:
                filled = shut if filled is None else filled | shut
    if filled is not None:
        # A row that is wholly filled with a finite number attends evenly, whatever its query.
        q = torch.where(filled.all(-1, keepdim=True), 0, q)
    return q, scale, mask


def fused_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    k_is_transposed: bool,
    steps: list[tuple[Any, ...]],
    dropout_p: float,
    dtypes: tuple[torch.dtype, torch.dtype],
) -> Tensor:
    """What a matched pattern becomes. `dtypes` are those of its two products."""
    dtype = torch.promote_types(*dtypes)
    q, scale, mask = _combine_steps(q.to(dtype), steps)
    k = k.mT if k_is_transposed else k
    settings = Settings(dropout_p, scale=scale, backend="flash")
    out: Tensor = tensor_attention(q, k.to(dtype), v.to(dtype), mask, settings)
    return out.to(dtypes[1]).contiguous()


def routed_attention(*args: Any, dtype: torch.dtype, **kwargs: Any) -> Any:
    """What a call of scaled_dot_product_attention becomes. Autocast may have changed `dtype`."""

    def cast(x: Any) -> Any:
        is_float = isinstance(x, Tensor) and x.is_floating_point()
        return x.to(dtype) if is_float and torch.is_autocast_enabled("cpu") else x

    try:
        return scaled_dot_product_attention(
            *map(cast, args), **{k: cast(x) for k, x in kwargs.items()}
        )
    except Declined:
        return torch.nn.functional.scaled_dot_product_attention(*args, **kwargs)


def rewrite_attention(module: GraphModule) -> None:
    """Replace, in place, each attention in a captured graph by our operator."""
    graph = module.graph
    for node in list(graph.nodes):
        if name_of(node) == "scaled_dot_product_attention" and value_of(node).is_cpu:
            node.target = routed_attention
            node.update_kwarg("dtype", value_of(node).dtype)
        elif match := match_attention(node):
            first, last = match.nodes[0], match.nodes[-1]
            dtypes = value_of(first).dtype, value_of(last).dtype
            arguments = (
                match.q,
                match.k,
                match.v,
                match.k_is_transposed,
                match.steps,
                match.dropout_p,
                dtypes,
            )
            with graph.inserting_before(last):
                fused = graph.call_function(fused_attention, arguments)
            fused.meta.update(last.meta)
            last.replace_all_uses_with(fused)
            for replaced in reversed(match.nodes):
                graph.erase_node(replaced)
            count_taken("hand-written attention")
    module.recompile()


def backend(
    module: GraphModule,
    example_inputs: list[Any],
    mode: str | None = None,
    options: dict[str, Any] | None = None,
) -> Callable[..., Any]:
    from torch import _inductor

    rewrite_attention(module)
    patches = {**(_inductor.list_mode_options(mode) if mode else {}), **(options or {})}
    compiled: Callable[..., Any] = _inductor.compile(module, example_inputs, patches)
    return compiled
