"""Matmul against OpenBLAS (NumPy), PyTorch, and oneDNN with packed weights."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

import tilewright as tw
from harness import Call, Case, Contest

TYPES = {
    "fp32": torch.float32,
    "fp64": torch.float64,
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "int8": torch.int8,
}


def random_matrix(*shape: int, dtype: torch.dtype) -> Tensor:
    values = torch.rand(shape).sub_(0.5)
    return (values * 255 if dtype == torch.int8 else values).to(dtype)


def expectations(a: Tensor, b: Tensor, out: Tensor) -> dict[str, Any]:
    exact = a.dtype == torch.int8
    wide = torch.float64 if exact or a.dtype == torch.float64 else torch.float32
    return {
        "expected": lambda: a.to(wide) @ b.to(wide),
        "tolerance": 0 if exact else max(torch.finfo(a.dtype).eps, 1e-5),
        "operations": 2 * out.numel() * a.shape[-1],
        "bytes": a.nbytes + b.nbytes + out.nbytes,
    }


def contest(kind: str, m: int, k: int, n: int, b_form: str) -> Contest:
    dtype = TYPES[kind]
    a = random_matrix(m, k, dtype=dtype)
    b = random_matrix(k, n, dtype=dtype) if b_form == "rows" else random_matrix(n, k, dtype=dtype).T
    out = torch.empty(m, n, dtype=torch.int32 if kind == "int8" else dtype)
    peers: dict[str, Call] = {
        "PyTorch": partial(torch._int_mm if kind == "int8" else torch.mm, a, b, out=out)
    }
    ours = partial(tw.matmul, a, tw.pack(b) if b_form == "packed" else b, out=out)
    if kind in ("fp32", "fp64"):
        peers["OpenBLAS"] = partial(np.matmul, a.numpy(), b.numpy(), out=out.numpy())
        ours = partial(
            tw.matmul, a.numpy(), ours.args[1] if b_form == "packed" else b.numpy(), out=out.numpy()
        )
    if kind == "fp32" and b_form != "rows":
        weights = torch.ops.mkldnn._reorder_linear_weight(b.T, m) if b_form == "packed" else b.T
        peers["oneDNN"] = partial(
            torch.ops.mkldnn._linear_pointwise, a, weights, None, "none", [], ""
        )
    peak_type = str(dtype).removeprefix("torch.")
    return Contest(ours, peers, **expectations(a, b, out), peak_type=peak_type)


def cases(threads: int) -> Iterator[Case]:
    def case(kind: str, m: int, k: int, n: int, b_form: str, headline: bool = False) -> Case:
        name = f"matmul {kind} {m}×{k}×{n}, B as {b_form}"
        return Case(name, partial(contest, kind, m, k, n, b_form), headline)

    for side in (8, 64, 256, 1024, 2048):
        yield case("fp32", side, side, side, "columns", headline=side == 1024)
    yield case("fp32", 777, 1531, 913, "rows")
    for kind in ("fp64", "bf16", "fp16", "int8"):
        for side in (256, 1024):
            yield case(kind, side, side, side, "columns", headline=(kind, side) == ("bf16", 1024))
    for rows in (2, 4, 8, 16, 32):
        for b_form in ("rows", "columns", "packed"):
            yield case("fp32", rows, 4096, 4096, b_form, headline=(rows, b_form) == (8, "columns"))
    for kind in TYPES:
        for b_form in ("rows", "columns"):
            headline = (kind, b_form) == ("bf16", "columns")
            yield case(kind, 1, 4096, 14336 if kind != "fp64" else 4096, b_form, headline)
    yield case("bf16", 1, 288, 288, "columns")
