"""Telling tensors from arrays without importing PyTorch."""

import sys
from typing import Any, TypeAlias

# A NumPy array, anything that numpy.asarray takes, or a PyTorch CPU tensor.
Array: TypeAlias = Any


def any_tensor(*values: object) -> bool:
    """Whether any value is a PyTorch tensor."""
    torch = sys.modules.get("torch")
    if torch is not None:
        for value in values:
            if value is not None and isinstance(value, torch.Tensor):
                return True
    return False


def plain_values(value: Array) -> Array:
    """What the bindings can read: a tensor without its gradient, lazy negation or conjugation."""
    return value.detach().resolve_conj().resolve_neg() if any_tensor(value) else value
