"""Attention against PyTorch's best CPU path and ONNX Runtime, and against our own unfused path."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import onnx
import onnxruntime
import torch
from torch.nn.functional import scaled_dot_product_attention

import tilewright as tw
from harness import Call, Case, Contest
from suite_matmul import TYPES


@dataclass(frozen=True)
class Shape:
    kind: str
    batch: int
    heads: int
    queries: int
    keys: int
    size: int
    kv_heads: int | None = None
    causal: bool = False
    training: bool = False
    dropout_p: float = 0.0
    window: int | None = None

    def __str__(self) -> str:
        notes = [
            f"{self.kind} {self.batch}×{self.heads}×{self.queries}×{self.keys}×{self.size}",
            self.kv_heads and f"{self.kv_heads} KV heads",
            self.causal and "causal",
            self.training and "training",
            self.dropout_p and "dropout",
            self.window and f"window {self.window}",
        ]
        return "attention " + ", ".join(note for note in notes if isinstance(note, str))


def onnx_runtime(shape: Shape, tensors: list[torch.Tensor], threads: int) -> Call:
    """Its fused MultiHeadAttention, on the layouts that it reads without transposing K and V."""
    q, k, v = tensors
    operands = {"q": q.transpose(1, 2).flatten(2), "k": k, "v": v}
    feeds = {name: x.contiguous().numpy() for name, x in operands.items()}
    make = onnx.helper
    node = make.make_node(
        "MultiHeadAttention",
        list(feeds),
        ["out"],
        domain="com.microsoft",
        num_heads=shape.heads,
        unidirectional=int(shape.causal),
    )
    inputs = [
        make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, x.shape)
        for name, x in feeds.items()
    ]
    output = make.make_tensor_value_info("out", onnx.TensorProto.FLOAT, None)
    opsets = [make.make_opsetid("", 21), make.make_opsetid("com.microsoft", 1)]
    model = make.make_model(
        make.make_graph([node], "attention", inputs, [output]), opset_imports=opsets, ir_version=10
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return partial(
        onnxruntime.InferenceSession(model.SerializeToString(), options).run, None, feeds
    )


def contest(shape: Shape, threads: int, with_unfused: bool) -> Contest:
    dtype = TYPES[shape.kind]
    q, upstream = torch.randn(2, shape.batch, shape.heads, shape.queries, shape.size).to(dtype)
    k, v = torch.randn(2, shape.batch, shape.kv_heads or shape.heads, shape.keys, shape.size).to(
        dtype
    )
    tensors = [x.clone().requires_grad_(shape.training) for x in (q, k, v)]
    ours: dict[str, Any] = {"is_causal": shape.causal, "enable_gqa": bool(shape.kv_heads)}
    theirs, visible = dict(ours), 0.5 if shape.causal else 1.0
    if shape.window:
        mask = torch.ones(shape.queries, shape.keys, dtype=torch.bool).tril().triu(-shape.window)
        ours["window"], theirs["attn_mask"] = (shape.window, 0), mask
        visible = mask.count_nonzero().item() / mask.numel()

    def run(
        function: Callable[..., Any], inputs: list[torch.Tensor] = tensors, **arguments: Any
    ) -> Any:
        out = function(*inputs, **arguments)
        return (
            (out, *torch.autograd.grad(out, inputs, upstream.to(out.dtype)))
            if shape.training
            else out
        )

    def expected() -> Any:
        wide = [x.detach().float().requires_grad_(shape.training) for x in tensors]
        # No peer draws our dropout, so there the unfused path checks the fused one.
        if shape.dropout_p:
            return run(tw.attention, wide, backend="math", **ours)
        return run(scaled_dot_product_attention, wide, **theirs)

    ours |= {"dropout_p": shape.dropout_p, "seed": 1}
    peers: dict[str, Call] = {
        "PyTorch": partial(run, scaled_dot_product_attention, dropout_p=shape.dropout_p, **theirs)
    }
    if shape.kind == "fp32" and not (shape.training or shape.kv_heads or shape.window):
        peers["ONNX Runtime"] = onnx_runtime(shape, tensors, threads)
    return Contest(
        partial(run, tw.attention, **ours),
        peers,
        expected,
        tolerance=max(torch.finfo(dtype).eps, 1e-5),
        operations=(14 if shape.training else 4) * q.numel() * shape.keys * visible,
        bytes=2 * (q.nbytes + k.nbytes),
        peak_type=str(dtype).removeprefix("torch."),
        variants={"unfused": partial(run, tw.attention, backend="math", **ours)}
        if with_unfused
        else {},
    )


def cases(threads: int) -> Iterator[Case]:
    def case(shape: Shape, headline: bool = False, with_unfused: bool = False) -> Case:
        return Case(str(shape), partial(contest, shape, threads, with_unfused), headline)

    nanogpt = (1, 25, 1024, 1024, 64)
    for kind in ("fp32", "bf16"):
        for training in (False, True):
            for causal in (False, True):
                shape = Shape(kind, *nanogpt, causal=causal, training=training)
                yield case(shape, headline=causal and not training, with_unfused=True)
    yield case(Shape("fp32", *nanogpt, causal=True, training=True, dropout_p=0.1), headline=True)
    yield case(Shape("fp32", *nanogpt, training=True, dropout_p=0.1))
    for kind in ("fp32", "bf16"):
        # Stable Diffusion's three resolutions, on themselves and on the prompt.
        for tokens, size in ((4096, 40), (1024, 80), (256, 160)):
            yield case(Shape(kind, 1, 8, tokens, tokens, size))
            yield case(Shape(kind, 1, 8, tokens, 77, size))
        yield case(Shape(kind, 1, 32, 1, 8192, 128, kv_heads=8), headline=True)
    for kind in ("fp32", "bf16", "fp16"):
        yield case(Shape(kind, 8, 12, 128, 128, 64))
    yield case(Shape("fp32", 1, 1, 8192, 8192, 64))
    yield case(Shape("fp32", 1, 1, 8192, 8192, 64, window=512))
    yield case(Shape("fp32", 1, 1, 4096, 4096, 64, causal=True, training=True))
    yield case(Shape("fp32", 3, 5, 333, 517, 48))
    yield case(Shape("fp32", 1, 12, 1, 300, 64))
