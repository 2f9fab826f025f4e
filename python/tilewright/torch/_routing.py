"""Routes PyTorch's own operators to ours, and counts what ran where."""

import threading
import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

Handler = TypeVar("Handler", bound=Callable[..., Any])


class Declined(Exception):
    """Raised by a handler that leaves a call to PyTorch. Its text is the reason."""


@dataclass(frozen=True)
class _Override:
    operator: str
    dispatch_keys: tuple[str, ...]
    handler: Callable[..., Any]


_overrides: list[_Override] = []
_taken: dict[str, int] = defaultdict(int)
_left: dict[tuple[str, str], int] = defaultdict(int)
_library: torch.library.Library | None = None
_switching = threading.Lock()


def overrides(*operators: str, keys: tuple[str, ...] = ("CPU",)) -> Callable[[Handler], Handler]:
    """Make a function the kernel of aten operators, such as "mm.out", while routing is enabled.

    It gets the operator's arguments, less trailing defaults. If it raises `Declined`, or the
    `TypeError` or `ValueError` of a call that we refuse, PyTorch's own kernel runs instead, so
    programs see PyTorch's results and errors for everything that we do not cover.
    """

    def register(handler: Handler) -> Handler:
        _overrides.extend(_Override(operator, keys, handler) for operator in operators)
        return handler

    return register


def count_taken(name: str) -> None:
    _taken[name] += 1


def _make_kernel(override: _Override, key: str) -> Callable[..., Any]:
    original = torch.library.get_kernel(f"aten::{override.operator}", key)
    name, handler = override.operator.partition(".")[0], override.handler
    # The kernels that we replace do not dispatch further, so they need not have each call's keys.
    keyset = torch.DispatchKeySet(torch.DispatchKey.CPU).add(getattr(torch.DispatchKey, key))

    def kernel(*args: Any, **kwargs: Any) -> Any:
        try:
            result = handler(*args, **kwargs)
        except Declined as reason:
            _left[name, str(reason)] += 1
        except (TypeError, ValueError, MemoryError):
            # Such messages hold shapes, and would let the counts grow without bound.
            _left[name, "unsupported or invalid arguments"] += 1
        else:
            _taken[name] += 1
            return result
        return original.call_boxed(keyset, *args, **kwargs)

    # After a graph break, torch.compile would otherwise try to compile the kernel itself.
    frames: Any = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(kernel.__code__, frames._FrameExecStrategy(skip, skip))
    return kernel


class _Enabled:
    """As a context manager, restores on exit the state from before `enable()`."""

    def __init__(self, was_enabled: bool) -> None:
        self._was_enabled = was_enabled

    def __enter__(self) -> None:
        enable()

    def __exit__(self, *exception: object) -> None:
        if not self._was_enabled:
            disable()


def enable() -> _Enabled:
    """Route PyTorch's CPU operators to Tilewright, in all threads. Also works in `with`."""
    global _library
    with _switching, warnings.catch_warnings():
        if _library is not None:
            return _Enabled(was_enabled=True)
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        kernels = [
            (o.operator, key, _make_kernel(o, key)) for o in _overrides for key in o.dispatch_keys
        ]
        _library = torch.library.Library("aten", "IMPL")
        for operator, key, kernel in kernels:
            _library.impl(operator, kernel, key, allow_override=True)
    return _Enabled(was_enabled=False)


def disable() -> None:
    """Give PyTorch its own operators back."""
    global _library
    with _switching:
        if _library is not None:
            _library._destroy()
            _library = None


def is_enabled() -> bool:
    return _library is not None


def stats(*, reset: bool = False) -> dict[str, Any]:
    """Return `{"taken": {operator: calls}, "left": {operator: {reason: calls}}}`."""
    left: dict[str, dict[str, int]] = {}
    for (operator, reason), calls in list(_left.items()):
        left.setdefault(operator, {})[reason] = calls
    result = {"taken": dict(_taken), "left": left}
    if reset:
        _taken.clear()
        _left.clear()
    return result
