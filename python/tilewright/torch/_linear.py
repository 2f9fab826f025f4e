"""Linear layers with packed weights."""

from typing import Any

import torch
from torch import Tensor, nn

from tilewright import _core
from tilewright._arrays import plain_values
from tilewright.torch._derived import Derived, has_plain_weight, tensor_of
from tilewright.torch._matmul import tensor_matmul
from tilewright.torch._tensors import (
    FLOAT_TYPES,
    activate,
    can_skip_dispatcher,
    is_compiling_to_run,
    is_plain,
)


class PackedLinear(nn.Module):
    """A linear layer for inference. It keeps the parameters, for other modules and `state_dict`."""

    def __init__(self, layer: Any, *, weight_is_k_by_n: bool) -> None:
        super().__init__()
        self.weight: Tensor = layer.weight
        self.bias: Tensor | None
        self.register_parameter("bias", layer.bias)
        self._weight_is_k_by_n = weight_is_k_by_n
        self.in_features, self.out_features = self._right_operand().shape
        self._packed = Derived()
        self._packed.get(self._pack, [self.weight])

    def _right_operand(self) -> Tensor:
        return self.weight if self._weight_is_k_by_n else self.weight.t()

    def _pack(self) -> _core.PackedMatrix:
        return _core.PackedMatrix(plain_values(self._right_operand()))

    def forward(self, input: Tensor) -> Any:
        return self._apply_to(input, None)

    def fused(self, x: Tensor, activation: str | None) -> Any:
        """Return `activation(self(x))`."""
        if self._forward_hooks or self._forward_pre_hooks:
            return activate(self(x), activation)
        return self._apply_to(x, activation)

    def _apply_to(self, x: Tensor, activation: str | None) -> Any:
        weight, bias = tensor_of(self, "weight"), tensor_of(self, "bias")
        if x.is_cpu and x.dtype == weight.dtype and not torch.is_autocast_enabled("cpu"):
            if can_skip_dispatcher(x, weight, bias):
                try:
                    packed = self._packed.get(self._pack, (weight,))
                    result = _core.matmul(x, packed, bias, None, None, 1.0, 0.0, activation)
                    return result
                except (TypeError, ValueError, RuntimeError):
                    # Such as a nested input, or an inference tensor, which has no version.
                    pass
            elif is_compiling_to_run() and is_plain(x) and x.layout == torch.strided:
                # A graph cannot notice that the weight has changed, so it reads the plain one.
                b = self._right_operand()
                result = tensor_matmul(x, b, bias, None, None, 1.0, 0.0, activation)
                return result
        return activate(nn.functional.linear(x, self._right_operand().t(), bias), activation)

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}"


def pack_linear(module: nn.Module) -> nn.Module | None:
    """The packed form of `nn.Linear` or of transformers' `Conv1D`. Subclasses may differ."""
    kind = type(module)
    is_conv1d = kind.__name__ == "Conv1D" and kind.__module__.startswith("transformers.")
    if not ((kind is nn.Linear or is_conv1d) and has_plain_weight(module, FLOAT_TYPES)):
        return None
    return PackedLinear(module, weight_is_k_by_n=is_conv1d)
