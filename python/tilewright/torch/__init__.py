"""Tilewright inside PyTorch: `enable()` for any model, and `optimize()` for inference."""

# Each registers its operators, or serves the functions of its name on tensors.
from tilewright.torch import _attention, _conv, _fft, _fft_functions, _matmul  # noqa: F401
from tilewright.torch._optimize import optimize
from tilewright.torch._routing import disable, enable, is_enabled, stats

__all__ = ["disable", "enable", "is_enabled", "optimize", "stats"]
