"""Finds hand-written attention in a graph that torch.compile has captured."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from tilewright.torch._tensors import FLOAT_TYPES

_SYNONYMS = {
    "bmm": "matmul",
    "iadd": "add",
    "imul": "mul",
    "multiply": "mul",
    "truediv": "div",
    "itruediv": "div",
    "true_divide": "div",
    "divide": "div",
}
_MUTATING = {"setitem", "iadd", "isub", "imul", "itruediv", "ifloordiv", "imod", "ipow"}
_MUTATING |= {"iand", "ior", "ixor", "ilshift", "irshift"}
_CASTS = {"to", "type", "type_as", "float", "double", "half", "bfloat16", "contiguous"}

# A filled score this low has no weight beside any score that is not filled.
_HIGHEST_FILL = -1e4


@dataclass
class Attention:
    """`steps` turn the product of q and k into the softmax's input.

    Each is ("mul", factor), ("div", divisor), ("add", mask), ("fill", where, value) or
    ("keep", where, value).
    """

    nodes: list[Node]  # From the first product to the second, which the match replaces.
    q: Node
    k: Node
    k_is_transposed: bool
    v: Node
    steps: list[tuple[Any, ...]] = field(default_factory=list)
    dropout_p: float = 0.0


def value_of(argument: Any) -> Any:
    """The stand-in for an argument's value that was recorded while tracing."""
    return argument.meta.get("example_value") if isinstance(argument, Node) else argument


def _raw_name(node: Node) -> str:
    if node.op == "call_method":
        return str(node.target)
    module = getattr(node.target, "__module__", None) or ""
    known = node.op == "call_function" and module.partition(".")[0] in ("torch", "_operator")
    return str(getattr(node.target, "__name__", "")) if known else ""


def name_of(node: Node) -> str:
    """One name for a function, its method, its operator and their in-place forms."""
    name = _raw_name(node).strip("_")
    return _SYNONYMS.get(name, name)


def _mutates(node: Node) -> bool:
    name = _raw_name(node)
    in_place = name.strip("_") in _MUTATING or (name.endswith("_") and not name.startswith("__"))
    return in_place or "out" in node.kwargs or node.op == "call_module"


def _argument(node: Node, position: int, name: str, default: Any = None) -> Any:
    return node.args[position] if position < len(node.args) else node.kwargs.get(name, default)


def _is_float_tensor(argument: Any) -> bool:
    value = value_of(argument)
    return isinstance(value, torch.Tensor) and value.is_cpu and value.dtype in FLOAT_TYPES


def _same_shape(a: Any, b: Any) -> bool:
    if not (_is_float_tensor(a) and _is_float_tensor(b)):
        return False
    return bool(statically_known_true(sym_eq(tuple(value_of(a).shape), tuple(value_of(b).shape))))


def _product(node: Node) -> tuple[Any, Any, bool] | None:
    """The operands of a batched matrix product, and whether the second has the inner axis first."""
    name, inner_first = name_of(node), True
    if name == "einsum" and len(node.args) == 3 and isinstance(node.args[0], str):
        inputs, _, result = node.args[0].replace(" ", "").replace("...", "*").partition("->")
        left, _, right = inputs.partition(",")
        batch, inner, col = result[:-2], left[-1:], result[-1:]
        if left != result[:-1] + inner or len(set(result + inner)) != len(result) + 1:
            return None
        if right not in (batch + inner + col, batch + col + inner):
            return None
        operands, inner_first = node.args[1:], right == batch + inner + col
    elif name == "matmul" and len(node.args) == 2 and not node.kwargs:
        operands = node.args
    else:
        return None
    if not all(_is_float_tensor(x) and value_of(x).ndim >= 2 for x in operands):
        return None
    return operands[0], operands[1], inner_first


def _is_scalar(argument: Any) -> bool:
    value = value_of(argument)
    if isinstance(value, torch.Tensor):
        return value.ndim == 0
    return isinstance(value, int | float | torch.SymInt | torch.SymFloat)


def _fill_value(argument: Any) -> float | None:
    """The number, if it is a constant that shuts a key out."""
    while isinstance(argument, Node) and name_of(argument) in _CASTS:
        argument = argument.args[0]
    if isinstance(argument, Node) and name_of(argument) in ("tensor", "scalar_tensor", "full"):
        argument = _argument(argument, int(name_of(argument) == "full"), "fill_value")
    return (
        float(argument) if isinstance(argument, int | float) and argument <= _HIGHEST_FILL else None
    )


def _readings(node: Node) -> list[tuple[Any, tuple[Any, ...] | None]]:
    """Each way to read a node as a step on scores: the scores, and the step or None for a cast."""
    name, arguments = name_of(node), node.args
    if name in _CASTS:
        return [(arguments[0], None)]
    if name in ("mul", "div", "add") and len(arguments) == 2 and not node.kwargs:
        orders = [arguments] if name == "div" else [arguments, arguments[::-1]]
        fits = _is_float_tensor if name == "add" else _is_scalar
        return [(scores, (name, other)) for scores, other in orders if fits(other)]
    if name == "masked_fill":
        fills = [(arguments[0], "fill", _argument(node, 1, "mask"), _argument(node, 2, "value"))]
    elif name == "where" and len(arguments) == 3:
        where, if_true, if_false = arguments
        if node.op == "call_method":
            where, if_true = if_true, where
        fills = [(if_true, "keep", where, if_false), (if_false, "fill", where, if_true)]
    else:
        return []
    return [
        (scores, (kind, where, value))
        for scores, kind, where, given in fills
        if (value := _fill_value(given)) is not None
    ]


def _trace_scores(node: Any) -> tuple[list[Node], list[tuple[Any, ...]]] | None:
    """The nodes from a product to `node`, which nothing else uses, and their steps."""
    if not isinstance(node, Node) or len(node.users) != 1:
        return None
    if _product(node) is not None:
        return [node], []
    for scores, step in _readings(node):
        used_once = sum(argument is scores for argument in node.args) == 1
        if used_once and _same_shape(scores, node) and (found := _trace_scores(scores)):
            return [*found[0], node], found[1] + ([step] if step else [])
    return None


def match_attention(softmax: Node) -> Attention | None:
    """The attention around a node, if that is its softmax and its probabilities go nowhere else."""
    if name_of(softmax) != "softmax" or not softmax.args or not _is_float_tensor(softmax):
        return None
    if _argument(softmax, 1, "dim") not in (-1, value_of(softmax).ndim - 1):
        return None
    if not (traced := _trace_scores(softmax.args[0])):
        return None
    nodes, dropout_p = [*traced[0], softmax], 0.0
    while True:
        if len(nodes[-1].users) != 1:
            return None
        previous, user = nodes[-1], next(iter(nodes[-1].users))
        nodes.append(user)
        if second := _product(user):
            break
        if not user.args or user.args[0] is not previous or not _same_shape(previous, user):
            return None
        if name_of(user) == "dropout" and dropout_p == 0:
            p = _argument(user, 1, "p", 0.5)
            training = _argument(user, 2, "training", user.kwargs.get("train", True))
            if not isinstance(p, int | float) or not isinstance(training, bool):
                return None
            dropout_p = float(p) if training else 0.0
        elif name_of(user) not in _CASTS:
            return None

    first = _product(nodes[0])
    probabilities, v, v_is_plain = second
    if first is None or probabilities is not previous or v is previous or not v_is_plain:
        return None
    # The match runs where the second product stood, so its inputs must not change before that.
    between = nodes[0]
    while (between := between.next) is not nodes[-1]:
        if between not in nodes and _mutates(between):
            return None
    return Attention(nodes, first[0], first[1], first[2], v, traced[1], dropout_p)
