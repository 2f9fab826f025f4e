"""Turns a model into one for inference, with prepared weights."""

import copy
from collections.abc import Callable

import torch
from torch import nn

from tilewright.torch._conv_layer import prepare_conv
from tilewright.torch._fusion import fuse_layers
from tilewright.torch._linear import pack_linear

# Each gives the prepared form of a layer, or None.
_LAYER_REPLACEMENTS: list[Callable[[nn.Module], nn.Module | None]] = [pack_linear, prepare_conv]


def is_customised(module: nn.Module) -> bool:
    """Whether a module has behaviour of its own that a replacement would lose."""
    return bool(module._forward_hooks or module._forward_pre_hooks) or "forward" in vars(module)


def _replace_layers(module: nn.Module, done: dict[nn.Module, nn.Module]) -> nn.Module:
    if module not in done:
        done[module] = module
        for name, child in module._modules.items():
            if child is not None:
                module._modules[name] = _replace_layers(child, done)
        for replace in () if is_customised(module) else _LAYER_REPLACEMENTS:
            if (replacement := replace(module)) is not None:
                done[module] = replacement
                break
    return done[module]


def optimize(
    model: nn.Module, *, inplace: bool = False, channels_last: bool | None = None
) -> nn.Module:
    """Return a copy of `model` for inference, with packed weights.

    With `inplace=True` it changes `model` itself, which saves the memory of a copy.
    `channels_last` says whether convolutions pass channels-last tensors on, which is faster. By
    default they do, unless the model calls `view`.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"optimize: expected a torch.nn.Module, not {type(model).__name__}")
    with torch.inference_mode(False):
        result = model if inplace else copy.deepcopy(model)
        result = _replace_layers(result.eval().requires_grad_(False), {}).eval()
        fuse_layers(result, is_customised, channels_last)
        return result
