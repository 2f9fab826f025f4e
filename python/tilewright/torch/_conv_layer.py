"""Convolution layers with prepared filters."""

from typing import Any

import torch
from torch import Tensor, nn

from tilewright import _core
from tilewright.torch._conv import CONV_TYPES, is_channels_last
from tilewright.torch._derived import Derived, has_plain_weight, tensor_of
from tilewright.torch._tensors import activate, can_skip_dispatcher

# Training changes the running statistics without changing their versions, but it counts batches.
_NORM_TENSORS = ("running_mean", "running_var", "weight", "bias", "num_batches_tracked")


def _fold(
    weight: Tensor, bias: Tensor | None, norm: list[Tensor | None], eps: float
) -> tuple[Tensor, Tensor]:
    """The filters and the bias that also apply a batch norm, given by its `_NORM_TENSORS`."""
    mean, variance, gain, shift = (None if t is None else t.float() for t in norm[:4])
    assert mean is not None
    assert variance is not None
    scale = torch.rsqrt(variance + eps) * (1 if gain is None else gain)
    folded_bias = ((0 if bias is None else bias) - mean) * scale + (0 if shift is None else shift)
    return (weight * scale[:, None, None, None]).to(weight.dtype), folded_bias


class PreparedConv2d(nn.Conv2d):
    """A convolution for inference, which can take over the steps that follow it."""

    gives_channels_last = False
    _prepared: Derived

    def forward(self, input: Tensor) -> Tensor:
        return self.fused(input, None, None, None)

    def fused(
        self, x: Tensor, norm: nn.BatchNorm2d | None, residual: Any, activation: str | None
    ) -> Tensor:
        """Return `activation(norm(self(x)) + residual)`."""
        tensors = [tensor_of(self, "weight"), tensor_of(self, "bias")]
        if norm is not None:
            tensors += [tensor_of(norm, name) for name in _NORM_TENSORS]
        if (
            can_skip_dispatcher(x, residual, *tensors)
            and x.ndim == 4
            and not (norm is not None and norm.training)
            and not torch.is_autocast_enabled("cpu")
            and x.is_cpu
        ):
            channels_last = (
                self.gives_channels_last or is_channels_last(x) or is_channels_last(tensors[0])
            )
            try:
                layer = self._layer(norm, activation, tensors)
                result: Tensor = layer._run(x, residual, None, channels_last)
            except (TypeError, ValueError, RuntimeError):
                # Such as a residual that broadcasts, or an inference tensor, which has no version.
                pass
            else:
                return result
        result = super().forward(x)
        if norm is not None:
            # A subclass's own activation is in `activation`.
            result = nn.BatchNorm2d.forward(norm, result)
        if residual is not None:
            result = result + residual
        return activate(result, activation)

    def _layer(
        self, norm: nn.BatchNorm2d | None, activation: str | None, tensors: list[Any]
    ) -> _core.Conv2d:
        settings = self.stride, self.padding, self.dilation, self.groups, activation, "auto"

        def prepare() -> _core.Conv2d:
            weight, bias, *norm_tensors = tensors
            if norm is not None:
                weight, bias = _fold(weight, bias, norm_tensors, norm.eps)
            return _core.Conv2d(weight, bias, settings)

        eps = None if norm is None else norm.eps
        return self._prepared.get(prepare, tensors, (settings, eps), key=(norm, activation))


def prepare_conv(module: nn.Module) -> nn.Module | None:
    """The prepared form of `nn.Conv2d`. Subclasses may differ."""
    if type(module) is not nn.Conv2d or module.padding_mode != "zeros":
        return None
    if not has_plain_weight(module, CONV_TYPES):
        return None
    prepared = PreparedConv2d.__new__(PreparedConv2d)
    vars(prepared).update(vars(module), _prepared=Derived())
    return prepared
