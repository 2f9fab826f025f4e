"""Random matrix products."""

from functools import partial
from random import Random

import numpy as np
import torch

import tilewright as tw
from harness import Call, Case, Contest
from suite_matmul import TYPES, expectations, random_matrix
from sweep import NATIVE, as_numpy, draw_storage, native_call, size, stored

MOST_OPERATIONS, MOST_ELEMENTS = 1e10, 4e7


def draw(random: Random, interface: str, threads: int) -> Case:
    kind = random.choices(list(TYPES), (8, 3, 4, 2, 3))[0]
    while True:
        # PyTorch has no batched int8 product.
        count = size(random, 2, 256) if kind != "int8" and random.random() < 0.25 else 1
        m, k, n = (size(random, 1, 8192) for _ in range(3))
        elements = count * (m * k + k * n + m * n)
        if 2 * count * m * k * n <= MOST_OPERATIONS and elements <= MOST_ELEMENTS:
            break
    batch = (count,) if count > 1 else ()
    a_storage, b_storage = draw_storage(random), draw_storage(random)

    def make() -> Contest:
        a = stored(random_matrix(*batch, m, k, dtype=TYPES[kind]), a_storage)
        b = stored(random_matrix(*batch, k, n, dtype=TYPES[kind]), b_storage)
        out = torch.empty(*batch, m, n, dtype=torch.int32 if kind == "int8" else a.dtype)
        product = torch._int_mm if kind == "int8" else torch.bmm if batch else torch.mm
        ours: Call = partial(product, a, b, out=out)
        peers = {"PyTorch": ours}
        arrays = partial(np.matmul, as_numpy(a), as_numpy(b), out=as_numpy(out))
        if kind in ("fp32", "fp64"):
            peers["OpenBLAS"] = arrays
        if interface == "NumPy":
            ours = partial(tw.matmul, *arrays.args, **arrays.keywords)
        elif interface in NATIVE:
            ours = native_call(interface, "matmul", out, threads, a, b, out)
        return Contest(ours, peers, **expectations(a, b, out))

    return Case(f"{kind} {count} of {m}×{k}×{n}, {a_storage} by {b_storage}", make)
