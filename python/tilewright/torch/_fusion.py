"""Fuses into a convolution the batch norm, residual add and activation after it, and into a linear
layer its activation.

Each module that holds such layers is traced on its own, and gets a new `forward` that calls the
same children. Its class, attributes and parameters stay, and so does any module that tracing
might misread.
"""

import dis
import inspect
import operator
from collections.abc import Callable, Iterator
from types import CodeType, MethodType
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn import functional

from tilewright.torch._conv_layer import PreparedConv2d
from tilewright.torch._linear import PackedLinear

IsCustomised = Callable[[nn.Module], bool]

_PREPARED_LAYERS = (PreparedConv2d, PackedLinear)
_ACTIVATION_MODULES = {nn.ReLU: "relu", nn.ReLU6: "relu6", nn.SiLU: "silu"}
_GELU_NAMES = {"none": "gelu", "tanh": "gelu_tanh"}
_TRANSFORMERS_ACTIVATIONS = {
    "GELUActivation": "gelu",
    "GELUTanh": "gelu_tanh",
    "NewGELUActivation": "gelu_tanh",
    "SiLUActivation": "silu",
}
_ACTIVATION_CALLS: dict[Any, str] = {
    **dict.fromkeys([functional.relu, torch.relu, torch.relu_, "relu", "relu_"], "relu"),
    functional.relu6: "relu6",
    functional.silu: "silu",
}
_ADDS = (operator.add, torch.add, "add")
_ADDS_IN_PLACE = (operator.iadd, "add_")

# A trace runs once, on stand-ins for tensors. It misses what depends on their type or on a mode,
# and it does not repeat effects.
_UNTRACEABLE_NAMES = {"isinstance", "is_tensor", "type", "hasattr", "is_grad_enabled"}
_UNTRACEABLE_NAMES |= {"append", "extend", "update", "print", "random", "no_grad", "autocast"}
_UNTRACEABLE_OPERATIONS = {
    "STORE_ATTR",
    "STORE_GLOBAL",
    "STORE_SUBSCR",
    "BEFORE_WITH",
    "SETUP_WITH",
}


def _activation_of(module: Any) -> str | None:
    kind = type(module)
    if kind.__module__ == "transformers.activations":
        return _TRANSFORMERS_ACTIVATIONS.get(kind.__name__)
    if kind is nn.GELU:
        return _GELU_NAMES.get(module.approximate)
    return _ACTIVATION_MODULES.get(kind)


def _forward_code(module: nn.Module) -> Iterator[CodeType]:
    """The code of `forward`, and of the methods and the functions that it names."""
    pending: list[Any] = [type(module).forward]
    classes = [vars(base) for base in type(module).__mro__ if base is not nn.Module]
    seen = set()
    while pending:
        function = pending.pop()
        if inspect.isfunction(function) and function not in seen:
            seen.add(function)
            yield function.__code__
            for name in function.__code__.co_names:
                # Gradient checkpointing only wraps the layers, and is off for inference.
                if not name.startswith("checkpoint"):
                    pending += [names.get(name) for names in (function.__globals__, *classes)]


def _is_traceable(module: nn.Module) -> bool:
    parameters = list(inspect.signature(module.forward).parameters.values())
    if len(parameters) != 1 or parameters[0].default is not inspect.Parameter.empty:
        return False
    return parameters[0].kind is inspect.Parameter.POSITIONAL_OR_KEYWORD and not any(
        _UNTRACEABLE_NAMES.intersection(code.co_names)
        or any(step.opname in _UNTRACEABLE_OPERATIONS for step in dis.get_instructions(code))
        for code in _forward_code(module)
    )


class _Proxy(fx.Proxy):
    """Records `a += b` and the like as changes in place, which torch.fx turns into copies."""


def _record(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, b: a.tracer.create_proxy("call_function", function, (a, b), {})


for _name in ("iadd", "isub", "imul", "itruediv", "ipow"):
    setattr(_Proxy, f"__{_name}__", _record(getattr(operator, _name)))


def _holds_prepared_layer(module: nn.Module) -> bool:
    return any(
        isinstance(child, _PREPARED_LAYERS)
        or (isinstance(child, nn.Sequential | nn.ModuleList) and _holds_prepared_layer(child))
        for child in module.children()
    )


class _Tracer(fx.Tracer):
    """Looks into sequences that hold prepared layers, and into no other child."""

    proxy_buffer_attributes = True

    def __init__(self, is_customised: IsCustomised) -> None:
        super().__init__(autowrap_modules=())
        self._is_customised = is_customised

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        is_sequence = type(m).forward is nn.Sequential.forward and not self._is_customised(m)
        return not (is_sequence and _holds_prepared_layer(m))

    def proxy(self, node: fx.Node) -> fx.Proxy:
        return _Proxy(node, self)


class _Chain:
    """A prepared layer, and the steps after it that nothing else reads."""

    def __init__(self, layer: fx.Node, children: dict[Any, nn.Module]) -> None:
        self._children = children
        self._is_convolution = isinstance(children[layer.target], PreparedConv2d)
        self.nodes = [layer]
        self.norm: Any = None
        self.residual: Any = None
        self.activation: str | None = None
        while self.activation is None and len(self.nodes[-1].users) == 1:
            (user,) = self.nodes[-1].users
            if not self._takes(user):
                break
            self.nodes.append(user)

    def _takes(self, node: fx.Node) -> bool:
        last = self.nodes[-1]
        if node.op == "call_module":
            return node.args == (last,) and self._takes_module(node.target)
        if node.args[:1] == (last,) and node.target in _ACTIVATION_CALLS:
            self.activation = _ACTIVATION_CALLS[node.target]
            return True
        if node.args == (last,) and node.target is functional.gelu:
            self.activation = _GELU_NAMES.get(str(node.kwargs.get("approximate", "none")))
            return self.activation is not None
        if not self._is_convolution:
            return False
        is_add = node.target in _ADDS or (node.target in _ADDS_IN_PLACE and node.args[0] is last)
        others = [argument for argument in node.args if argument is not last]
        if not is_add or node.kwargs or len(others) != 1 or self.residual is not None:
            return False
        # The convolution moves down to the add, so nothing on the way may touch its input.
        if any(self.nodes[0] < user < node for user in self.nodes[0].all_input_nodes[0].users):
            return False
        self.residual = others[0]
        return True

    def _takes_module(self, name: Any) -> bool:
        module: Any = self._children.get(name)
        is_norm = type(module) is nn.BatchNorm2d or self._is_timm_norm(name)
        if is_norm and self._is_convolution:
            if module.running_mean is None or self.norm or self.residual is not None:
                return False
            if type(module) is not nn.BatchNorm2d and not self._takes_module(f"{name}.act"):
                return False
            self.norm = name
            return True
        self.activation = _activation_of(module)
        return self.activation is not None or type(module) is nn.Identity

    def _is_timm_norm(self, name: Any) -> bool:
        """timm's batch norm, which ends in its children `drop` and `act`, with nothing to drop."""
        kind = type(self._children.get(name))
        is_timm = (kind.__module__, kind.__name__) == ("timm.layers.norm_act", "BatchNormAct2d")
        return is_timm and type(self._children.get(f"{name}.drop")) is nn.Identity

    def is_adjacent(self) -> bool:
        """Whether no step but the add is parted from the one before it."""
        return all(
            before.next is node or self.residual in node.args
            for before, node in zip(self.nodes, self.nodes[1:], strict=False)
        )

    def fuse(self, graph: fx.Graph) -> None:
        first, last = self.nodes[0], self.nodes[-1]
        with graph.inserting_before(last):
            layer = graph.create_node("get_attr", first.target)
            norm = self.norm and graph.create_node("get_attr", self.norm)
            steps = (norm, self.residual) if self._is_convolution else ()
            arguments = (layer, *first.args, *steps, self.activation)
            last.replace_all_uses_with(graph.call_method("fused", arguments))
        for node in reversed(self.nodes):
            graph.erase_node(node)


def _has_changed(module: nn.Module, settings: list[tuple[str, Any]]) -> bool:
    pairs = [(getattr(module, name), traced) for name, traced in settings]
    return any(type(now) is not type(traced) or now != traced for now, traced in pairs)


def _set_forward(module: nn.Module, traced: Callable[..., Any]) -> None:
    # The trace holds the values that these attributes have now.
    read = {name for code in _forward_code(module) for name in code.co_names}
    settings = [
        (name, value)
        for name, value in vars(module).items()
        if name in read and isinstance(value, int | float | str | None)
    ]

    # The name matters: a pickle stores a method by it, and so gets the class's own back.
    def forward(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
        if self.training or kwargs or (settings and _has_changed(self, settings)):
            return type(self).forward(self, *args, **kwargs)
        return traced(self, *args)

    module.forward = MethodType(forward, module)


def _fuse_in(module: nn.Module, is_customised: IsCustomised) -> None:
    attributes = set(vars(module))
    try:
        graph = _Tracer(is_customised).trace(module)
    except Exception:  # The model's own code raises what it likes at a stand-in.
        graph = None
    # Tensors that the trace made are kept as constants, but `forward` might make others next time.
    constants = set(vars(module)) - attributes
    for name in constants:
        delattr(module, name)
    if graph is None or constants:
        return
    children = {name: child for name, child in module.named_modules() if not is_customised(child)}
    fused = False
    for node in list(graph.nodes):
        child = children.get(node.target) if node.op == "call_module" else None
        if isinstance(child, _PREPARED_LAYERS) and len(node.args) == len(node.all_input_nodes) == 1:
            chain = _Chain(node, children)
            if len(chain.nodes) > 1 and chain.is_adjacent():
                chain.fuse(graph)
                fused = True
    if fused:
        _set_forward(module, type(fx.GraphModule(module, graph)).forward)


def _restore_layout(module: nn.Module, inputs: tuple[Any, ...], output: Any) -> Any:
    """Gives a contiguous output for a contiguous input, as the original model does."""
    is_planar = bool(inputs) and isinstance(inputs[0], Tensor) and inputs[0].is_contiguous()
    return output.contiguous() if is_planar and isinstance(output, Tensor) else output


def fuse_layers(model: nn.Module, is_customised: IsCustomised, channels_last: bool | None) -> None:
    """Change `model`, whose layers are prepared, in place."""
    convolutions = [module for module in model.modules() if isinstance(module, PreparedConv2d)]
    if channels_last is None:
        # `view` fails on channels-last tensors where it would have to reorder them.
        channels_last = len(convolutions) > 1 and not any(
            "view" in code.co_names for module in model.modules() for code in _forward_code(module)
        )
    for module in model.modules():
        # A pickle turns our `forward` into the class's own.
        own = getattr(module.forward, "__func__", None) is type(module).forward
        if own and _holds_prepared_layer(module) and _is_traceable(module):
            _fuse_in(module, is_customised)
    for convolution in convolutions:
        convolution.gives_channels_last = channels_last
    if channels_last and convolutions and _restore_layout not in model._forward_hooks.values():
        model.register_forward_hook(_restore_layout)
