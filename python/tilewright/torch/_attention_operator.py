"""Attention as PyTorch operators, which autograd and torch.compile can see."""

from itertools import compress
from typing import Any

import torch
from torch import Tensor

from tilewright import _core
from tilewright._attention import NativeArguments, Settings, as_starts

_INPUTS = (
    "Tensor q, Tensor k, Tensor v, Tensor? mask, Tensor? seed, "
    "Tensor? query_starts, Tensor? key_starts"
)
_SETTINGS = (
    "float dropout_p, bool is_causal, float? scale, bool enable_gqa, str causal_align, "
    "int window_left, int window_right, float softcap, str backend"
)
_UPSTREAM = "Tensor out, Tensor statistics, Tensor grad_out, Tensor? grad_lse, bool[] wanted"
_INPUT_COUNT = 7

_library = torch.library.Library("tilewright", "FRAGMENT")
_library.define(f"attention({_INPUTS}, {_SETTINGS}, bool trains) -> (Tensor, Tensor, Tensor)")
_library.define(
    f"attention_backward({_UPSTREAM}, {_INPUTS}, {_SETTINGS}) -> (Tensor, Tensor, Tensor, Tensor)"
)


def _native_arguments(arguments: tuple[Any, ...]) -> NativeArguments:
    q, k, v, mask, seed, query_starts, key_starts, *settings = arguments
    seed = 0 if seed is None else int(seed)
    return q, k, v, mask, seed, as_starts(query_starts), as_starts(key_starts), tuple(settings)


def _forward(*arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    """Gives out, the log-sum-exp, and the statistics, which are empty unless the last is true."""
    native = _native_arguments(arguments[:-1])
    out, lse, statistics = _core.attention(*native, True, arguments[-1])
    return out, lse, lse.new_empty(0) if statistics is None else statistics


def _fake_forward(q: Tensor, k: Tensor, v: Tensor, *rest: Any) -> tuple[Tensor, Tensor, Tensor]:
    grouped = Settings(*rest[_INPUT_COUNT - 3 : -1]).enable_gqa
    batches = [(*x.shape[:-3], 1) if grouped else x.shape[:-2] for x in (k, v)]
    rows = (*torch.broadcast_shapes(q.shape[:-2], *batches), q.shape[-2])
    # As in attention_result(), the output's axes lie in the order of q's.
    order = list(range(len(rows) + 1))
    if q.shape[:-1] == rows and all(
        q.shape[axis] <= 1 or q.stride(axis) > 0 for axis in order[:-1]
    ):
        order[:-1] = sorted(order[:-1], key=lambda axis: -q.stride()[axis])
    out = torch.empty_permuted((*rows, v.shape[-1]), order, dtype=q.dtype, device=q.device)
    lse = q.new_empty(rows, dtype=torch.promote_types(q.dtype, torch.float32))
    return out, lse, lse.new_empty((*rows, 2) if rest[-1] else (0,))


def _new_gradients(*arguments: Any) -> tuple[Tensor, ...]:
    """Unwanted ones are empty, since vmap can only loop over operators that give tensors."""
    wanted, inputs = arguments[4], arguments[5:9]
    return tuple(
        torch.empty_like(x) if is_wanted else inputs[0].new_empty(0)
        for x, is_wanted in zip(inputs, wanted, strict=True)
    )


def _gradients(*arguments: Any) -> tuple[Tensor, ...]:
    gradients = _new_gradients(*arguments)
    targets = tuple(
        x if is_wanted else None for x, is_wanted in zip(gradients, arguments[4], strict=True)
    )
    _core.attention_backward(
        *_native_arguments(arguments[5:]), upstream=arguments[:4], targets=targets
    )
    return gradients


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor, Tensor]) -> None:
    out, _, statistics = output
    ctx.save_for_backward(*inputs[:_INPUT_COUNT], out, statistics)
    ctx.settings = inputs[_INPUT_COUNT:-1]
    ctx.mark_non_differentiable(statistics)
    ctx.set_materialize_grads(False)


def _differentiable_gradients(
    inputs: list[Any],
    settings: Settings,
    wanted: list[bool],
    grad_out: Tensor,
    grad_lse: Tensor | None,
) -> list[Tensor]:
    """For a second derivative, which our kernels do not have: PyTorch's own unfused attention."""
    seed, query_starts = inputs[4:6]
    plain = Settings(*settings[:4], backend=settings.backend)
    if settings != plain or query_starts is not None or grad_lse is not None:
        raise RuntimeError(
            "attention: only the arguments that PyTorch has allow a second derivative"
        )
    # Fresh views keep the gradients apart where one tensor is several of the inputs.
    leaves: list[Any] = [x if x is None else x.view_as(x) for x in inputs[:4]]
    q, k, v, mask = leaves
    if mask is not None and mask.dtype == torch.bool:
        mask = q.new_zeros(mask.shape).masked_fill(~mask, -torch.inf)
    kept = None
    if settings.dropout_p > 0:
        # Uniform attention over an identity matrix shows which keys the seed keeps.
        keys = k.shape[-2]
        uniform = (torch.zeros(*grad_out.shape[:-1], 1), torch.zeros(keys, 1), torch.eye(keys))
        replay = Settings(settings.dropout_p)
        kept = _core.attention(*uniform, None, int(seed), None, None, replay, False, False)[0] != 0
    out, _ = torch.ops.aten._scaled_dot_product_attention_math(
        q,
        k,
        v,
        mask,
        settings.dropout_p,
        settings.is_causal,
        kept,
        scale=settings.scale,
        enable_gqa=settings.enable_gqa,
    )
    return list(
        torch.autograd.grad(out, list(compress(leaves, wanted)), grad_out, create_graph=True)
    )


def _backward(
    ctx: Any, grad_out: Tensor | None, grad_lse: Tensor | None, _: Any
) -> tuple[Any, ...]:
    *inputs, out, statistics = ctx.saved_tensors
    wanted = list(ctx.needs_input_grad[:4])
    if grad_out is None:
        grad_out = torch.zeros_like(out)
    if torch.is_grad_enabled():
        gradients = _differentiable_gradients(
            inputs, Settings(*ctx.settings), wanted, grad_out, grad_lse
        )
    else:
        if statistics.ndim == 1:  # The caller did not know that gradients would be asked for.
            out, _, statistics = torch.ops.tilewright.attention(*inputs, *ctx.settings, True)
        all_four = torch.ops.tilewright.attention_backward(
            out, statistics, grad_out, grad_lse, wanted, *inputs, *ctx.settings
        )
        gradients = list(compress(all_four, wanted))
    remaining = iter(gradients)
    return tuple(next(remaining) if is_wanted else None for is_wanted in ctx.needs_input_grad)


class EagerAttention(torch.autograd.Function):
    """The operator for calls that only autograd has to see. It costs a fifth as much."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
        """Takes the operator's tensors, and then its settings as one tuple."""
        inputs = (*arguments[:-1], *arguments[-1], True)
        output = _forward(*inputs)
        _save(ctx, inputs, output)
        return output

    backward = staticmethod(_backward)


_library.impl("attention", _forward, "CPU")
_library.impl("attention_backward", _gradients, "CPU")
torch.library.register_fake("tilewright::attention", _fake_forward, lib=_library)
torch.library.register_fake("tilewright::attention_backward", _new_gradients, lib=_library)
torch.library.register_autograd(
    "tilewright::attention", _backward, setup_context=_save, lib=_library
)
