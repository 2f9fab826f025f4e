"""Random attention. Through PyTorch, half of the calls are training steps."""

from dataclasses import replace
from functools import partial
from random import Random
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention

import tilewright as tw
from harness import Call, Case, Contest
from suite_attention import Shape, onnx_runtime
from suite_matmul import TYPES
from sweep import NATIVE, as_numpy, native_call, size, stored

MOST_OPERATIONS, MOST_KEY_ELEMENTS = 4e9, 2e7


def draw_shape(random: Random, training: bool) -> Shape:
    kind = random.choices(("fp32", "bf16", "fp16", "fp64"), (10, 6, 3, 1))[0]
    while True:
        batch, heads, keys = size(random, 1, 16), size(random, 1, 32), size(random, 1, 8192)
        queries = random.choice((1, keys, keys, size(random, 1, 4096)))
        width = random.choice((64, 128, size(random, 8, 256), size(random, 8, 256)))
        elements = batch * heads * keys * width
        operations = (14 if training else 4) * elements * queries
        if operations <= MOST_OPERATIONS and elements <= MOST_KEY_ELEMENTS:
            break
    shape = Shape(kind, batch, heads, queries, keys, width, training=training)
    group = random.choice((1, 1, 2, 4))
    if group > 1 and heads % group == 0:
        shape = replace(shape, kv_heads=heads // group)
    return replace(shape, causal=queries == keys and random.random() < 0.5)


def draw(random: Random, interface: str, threads: int) -> Case:
    shape = draw_shape(random, training=interface == "PyTorch" and random.random() < 0.5)
    masking = "no" if shape.causal else random.choice(("no", "no", "padding", "additive"))
    storage = random.choices(("plain", "heads inside", "padded", "transposed"), (8, 8, 2, 1))[0]

    def operand(heads: int, tokens: int) -> torch.Tensor:
        x = torch.randn(shape.batch, heads, tokens, shape.size).to(TYPES[shape.kind])
        if storage == "heads inside":
            x = x.transpose(1, 2).contiguous().transpose(1, 2)
        return stored(x, storage).requires_grad_(shape.training)

    def make() -> Contest:
        q = operand(shape.heads, shape.queries)
        k, v = (operand(shape.kv_heads or shape.heads, shape.keys) for _ in range(2))
        mask, out = None, torch.randn(q.shape).to(q.dtype)
        if masking == "padding":
            lengths = torch.randint(shape.keys // 2, shape.keys, (shape.batch, 1, 1, 1))
            mask = torch.arange(shape.keys) <= lengths
        elif masking == "additive":
            mask = torch.randn(shape.queries, shape.keys).to(q.dtype)
        options: dict[str, Any] = {"is_causal": shape.causal, "enable_gqa": bool(shape.kv_heads)}

        def step(*inputs: Any) -> Any:
            result = scaled_dot_product_attention(*inputs, **options)
            if not shape.training:
                return result
            # With one key the gradients of q and k are zero, and have no relative error.
            return result, torch.autograd.grad(result, inputs[:3], out.to(result.dtype))[2]

        def expected() -> Any:
            wide = torch.promote_types(q.dtype, torch.float32)
            wide_mask = mask.to(wide) if masking == "additive" and mask is not None else mask
            return step(q.to(wide), k.to(wide), v.to(wide), wide_mask)

        ours: Call = partial(step, q, k, v, mask)
        peers = {"PyTorch": ours}
        if shape.kind == "fp32" and mask is None and not (shape.training or shape.kv_heads):
            peers["ONNX Runtime"] = onnx_runtime(shape, [q, k, v], threads)
        if interface == "NumPy":
            arrays = [as_numpy(x) for x in (q, k, v, mask) if x is not None]
            ours = partial(tw.attention, *arrays, **options)
        elif interface in NATIVE:
            arguments = q, k, v, mask, out, shape.causal
            ours = native_call(interface, "attention", out, threads, *arguments)
        operations = (14 if shape.training else 4) * q.numel() * shape.keys / (1 + shape.causal)
        return Contest(ours, peers, expected, max(torch.finfo(q.dtype).eps, 1e-5), operations)

    return Case(f"{str(shape).removeprefix('attention ')}, {masking} mask, {storage}", make)
