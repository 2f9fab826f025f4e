"""Compute a huge Fibonacci number, and check it against GMP.

python examples/fibonacci.py 1e9
"""

import argparse
import math
import sys
import time

import gmpy2

import tilewright as tw


def fibonacci(n: int) -> int:
    """Return F(n) by doubling the index, with two squares for each bit of n but the last."""
    if n < 2:
        return n
    before, current, sign = 0, 1, -1  # F(k - 1), F(k) and (-1)^k, for k = 1.
    for bit in f"{n:b}"[1:-1]:
        before_squared, squared = tw.bigint.square(before), tw.bigint.square(current)
        below = squared + before_squared  # F(2k - 1)
        above = (squared << 2) - before_squared + 2 * sign  # F(2k + 1)
        if bit == "1":
            before, current, sign = above - below, above, -1
        else:
            before, current, sign = below, above - below, 1
    if n % 2 == 1:
        return tw.bigint.multiply(2 * current + before, 2 * current - before) + 2 * sign
    return tw.bigint.multiply(current, current + 2 * before)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compute a Fibonacci number and check it.")
    parser.add_argument("n", nargs="?", type=float, default=1e7, help="the index, such as 1e9")
    index = parser.parse_args().n
    if not 1 <= index < 2**53:
        parser.error("the index must be from 1 to 2^53")
    n = int(index)

    start = time.perf_counter()
    ours = fibonacci(n)
    middle = time.perf_counter()
    theirs = gmpy2.fib(n)
    end = time.perf_counter()

    if ours != theirs:
        sys.exit(f"F({n:,}) differs from GMP's")
    digits = int(math.log10(ours)) + 1
    print(f"F({n:,}) has {digits:,} digits and ends in {ours % 10**20:0{min(digits, 20)}}")
    print(f"Tilewright took {middle - start:.3f} s and GMP {end - middle:.3f} s; they agree")


if __name__ == "__main__":
    main()
