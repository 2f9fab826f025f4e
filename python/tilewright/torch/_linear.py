"""Linear layers with packed weights."""

from typing import Any

import torch
from torch import Tensor, nn

from tilewright import _core
from tilewright._matmul import PackedMatrix
from tilewright.torch._tensors import FLOAT_TYPES, can_skip_dispatcher


class PackedLinear(nn.Module):
    """A linear layer for inference.

    It keeps the layer's parameters, which other modules and `state_dict()` read, and packs again
    when they are loaded, converted or changed in place. A write through `.data` goes unnoticed.
    """

    def __init__(self, layer: Any, *, weight_is_k_by_n: bool) -> None:
        super().__init__()
        self.weight: Tensor = layer.weight
        self.bias: Tensor | None
        self.register_parameter("bias", layer.bias)
        self._weight_is_k_by_n = weight_is_k_by_n
        self.in_features, self.out_features = self._right_operand().shape
        self._packed: tuple[object, PackedMatrix] | None = None
        self._current_pack(self.weight)

    def _right_operand(self) -> Tensor:
        return self.weight if self._weight_is_k_by_n else self.weight.t()

    def _current_pack(self, weight: Tensor) -> PackedMatrix:
        state = (weight.data_ptr(), weight._version, weight.dtype)
        if self._packed is None or self._packed[0] != state:
            # Holding the storage keeps a later weight from reusing its address.
            self._source = weight.untyped_storage()
            self._packed = state, PackedMatrix(self._right_operand())
        return self._packed[1]

    def forward(self, input: Tensor) -> Tensor:
        weight, bias = self.weight, self.bias
        if (
            can_skip_dispatcher(input, weight, bias)
            and input.dtype == weight.dtype
            and input.is_cpu
            and input.layout == torch.strided
            and not (input.is_nested or weight.is_inference() or torch.is_autocast_enabled("cpu"))
        ):
            result: Tensor = _core.matmul(input, self._current_pack(weight), bias)
            return result
        return nn.functional.linear(input, self._right_operand().t(), bias)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_packed": None, "_source": None}

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}"


def pack_linear(module: nn.Module) -> nn.Module | None:
    """The packed form of `nn.Linear` or of transformers' `Conv1D`. Subclasses may differ."""
    kind = type(module)
    is_conv1d = kind.__name__ == "Conv1D" and kind.__module__.startswith("transformers.")
    if kind is not nn.Linear and not is_conv1d:
        return None
    weight = module.weight
    if type(weight) is not nn.Parameter or not weight.is_cpu or weight.dtype not in FLOAT_TYPES:
        return None
    return PackedLinear(module, weight_is_k_by_n=is_conv1d)
