"""Integer products against GMP (gmpy2) and FLINT. Neither peer uses threads for these."""

import operator
import random
from collections.abc import Iterator
from functools import partial

import flint
import gmpy2
import numpy as np

import tilewright as tw
from harness import Case, Contest


def numbers(a_bits: int, b_bits: int) -> tuple[int, int]:
    source = random.Random(1)
    return source.getrandbits(a_bits), source.getrandbits(b_bits)


def limbs(value: int, size: int) -> np.ndarray:
    return np.frombuffer(value.to_bytes(8 * size, "little"), np.uint64).copy()


def operands(a_bits: int, b_bits: int) -> tuple[np.ndarray, np.ndarray]:
    a, b = numbers(a_bits, b_bits)
    return limbs(a, (a_bits + 63) // 64), limbs(b, (b_bits + 63) // 64)


def contest(a_bits: int, b_bits: int, as_ints: bool) -> Contest:
    """Each library works on its own type, unless all must take and give Python's ints."""
    a, b = numbers(a_bits, b_bits)
    if as_ints:
        return Contest(
            partial(tw.bigint.multiply, a, b),
            {
                "GMP": lambda: int(gmpy2.mpz(a) * gmpy2.mpz(b)),
                "FLINT": lambda: int(flint.fmpz(a) * flint.fmpz(b)),
            },
            expected=lambda: int(gmpy2.mpz(a) * b),
            tolerance=0,
        )

    a_limbs, b_limbs = operands(a_bits, b_bits)
    out = np.empty(len(a_limbs) + len(b_limbs), np.uint64)
    # The harness compares in floating point, which holds half a limb exactly.
    return Contest(
        lambda: tw.bigint.multiply(a_limbs, b_limbs, out=out).view(np.uint32),
        {
            "GMP": partial(operator.mul, gmpy2.mpz(a), gmpy2.mpz(b)),
            "FLINT": partial(operator.mul, flint.fmpz(a), flint.fmpz(b)),
        },
        expected=lambda: limbs(int(gmpy2.mpz(a) * b), len(out)).view(np.uint32),
        tolerance=0,
    )


def cases(threads: int) -> Iterator[Case]:
    for a, b in [(5, 5), (6, 6), (7, 7), (8, 8), (9, 9), (8, 5)]:
        name = f"bigint 10^{a} × 10^{b} bits"
        yield Case(name, partial(contest, 10**a, 10**b, False), headline=a == b == 8)
    for n in (4, 6, 8):
        yield Case(f"bigint 10^{n} × 10^{n} bits, as int", partial(contest, 10**n, 10**n, True))
