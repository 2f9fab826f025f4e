"""Tilewright inside PyTorch: `enable()` for any model, and `optimize()` for inference."""

from tilewright.torch import _attention, _conv, _fft, _matmul  # noqa: F401  (each registers its operators)
from tilewright.torch._optimize import optimize
from tilewright.torch._routing import disable, enable, is_enabled, stats

__all__ = ["disable", "enable", "is_enabled", "optimize", "stats"]
