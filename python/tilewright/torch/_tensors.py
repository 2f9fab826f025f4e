"""When a tensor can go straight to a kernel, and when it must go through an operator."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor, is_grad_enabled
from torch._C import (
    _are_functorch_transforms_active,
    _increment_version,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad
from torch.compiler import is_compiling
from torch.nn import functional

Function = TypeVar("Function", bound=Callable[..., Any])

FLOAT_TYPES = frozenset({torch.float32, torch.float64, torch.bfloat16, torch.float16})

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "relu6": functional.relu6,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def activate(x: Tensor, activation: str | None) -> Tensor:
    """PyTorch's form of one of our activations."""
    return x if activation is None else _ACTIVATIONS[activation](x)


def is_plain(tensor: Tensor) -> bool:
    return type(tensor) in _PLAIN_TYPES


def needs_gradient(*tensors: Tensor | None) -> bool:
    return is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors)


def is_transformed() -> bool:
    """Whether vmap, torch.func or forward-mode differentiation is at work."""
    return _are_functorch_transforms_active() or forward_ad._current_level >= 0


def constant_when_compiled(function: Function) -> Function:
    """`torch.compiler.assume_constant_result`, without the seconds that its import takes."""
    vars(function)["_dynamo_marked_constant"] = True
    return function


@constant_when_compiled
def _is_exporting() -> bool:
    # Traced directly, this is always true in PyTorch 2.10.
    return torch.compiler.is_exporting()


def is_compiling_to_run() -> bool:
    """Whether a graph is traced for this process, and not for export or under a transform."""
    return torch.compiler.is_dynamo_compiling() and not (_is_exporting() or is_transformed())


def can_skip_dispatcher(*tensors: Tensor | None, but_for_autograd: bool = False) -> bool:
    """Whether nothing in PyTorch has to see a call on these tensors, which then costs less."""
    if is_compiling() or _len_torch_dispatch_stack() or is_transformed() or _is_tracing():
        return False
    records = is_grad_enabled() and not but_for_autograd
    for t in tensors:
        if t is not None and (
            type(t) not in _PLAIN_TYPES or (records and t.requires_grad) or t.is_neg()
        ):
            return False
    return True


def written(result: Tensor, out: Tensor | None) -> Tensor:
    """The result of a call that skipped the dispatcher. Autograd learns that `out` has changed."""
    if out is not None:
        _increment_version((out,))
    return result


def check_tensors(operation: str, **arguments: Any) -> None:
    """Refuse arrays, tensors that are not on the CPU, and `out` with gradients."""
    for name, value in arguments.items():
        if value is None:
            continue
        if not isinstance(value, Tensor):
            kind = type(value).__name__
            raise TypeError(f"{operation}: {name} is {kind}, but other arguments are tensors")
        if not value.is_cpu:
            raise TypeError(f"{operation}: {name} is on {value.device}, not on the CPU")
    if arguments.get("out") is not None and needs_gradient(*arguments.values()):
        raise ValueError(f"{operation}: out= cannot be used on tensors that require gradients")
