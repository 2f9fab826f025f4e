"""Packed and prepared weights, which follow the parameters that they come from."""

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

Value = TypeVar("Value")


def has_plain_weight(layer: nn.Module, dtypes: Collection[torch.dtype]) -> bool:
    weight = layer.weight
    return type(weight) is nn.Parameter and weight.is_cpu and weight.dtype in dtypes


def tensor_of(module: nn.Module, name: str) -> Any:
    """A parameter or a buffer. As an attribute it would cost as much as a small product."""
    if name in module._parameters:
        return module._parameters[name]
    return module._buffers[name] if name in module._buffers else getattr(module, name)


class Derived:
    """Values that are made again when their sources are loaded, converted or changed in place.

    A write through `.data` goes unnoticed. Copies and pickles start empty.
    """

    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[object, object, Any]] = {}

    def get(
        self,
        make: Callable[[], Value],
        sources: Sequence[Tensor | None],
        settings: object = None,
        key: Hashable = None,
    ) -> Value:
        """The value for `key`. An inference tensor has no version, and raises RuntimeError."""
        state = [settings]
        for t in sources:
            state += (None,) if t is None else (t.data_ptr(), t._version, t.dtype)
        known = self._known.get(key)
        if known is None or known[0] != state:
            # Holding the storages keeps later parameters from reusing their addresses.
            storages = [t.untyped_storage() for t in sources if t is not None]
            known = self._known[key] = state, storages, make()
        value: Value = known[2]
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Derived, ()
