"""Random integer products, balanced or not. The default is GMP. PyTorch has no such numbers."""

from random import Random

import torch

from harness import Case, Contest
from suite_bigint import contest, operands
from sweep import NATIVE, native_call, size

INTERFACES = (*NATIVE, "NumPy")
MOST_BITS = 5 * 10**7


def draw(random: Random, interface: str, threads: int) -> Case:
    a_bits = size(random, 64, MOST_BITS)
    b_bits = random.choice((a_bits, size(random, 64, a_bits)))

    def make() -> Contest:
        result = contest(a_bits, b_bits, as_ints=False)
        if interface in NATIVE:
            a, b = (torch.from_numpy(limbs) for limbs in operands(a_bits, b_bits))
            out = torch.empty(len(a) + len(b), dtype=torch.uint64)
            halves = out.view(torch.uint32)
            result.ours = native_call(interface, "multiply", halves, threads, a, b, out)
        return result

    return Case(f"{a_bits} × {b_bits} bits", make)
