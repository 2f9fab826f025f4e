"""Integer products through Python."""

import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gmpy2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilewright as tw


def limbs_of(value, size):
    return np.frombuffer(value.to_bytes(8 * size, "little"), np.uint64)


@st.composite
def integers(draw):
    bits = draw(st.integers(0, 200) | st.integers(0, 50_000))
    value = draw(st.sampled_from([2**bits, 2**bits - 1, random.Random(bits).getrandbits(bits)]))
    return value * draw(st.sampled_from([1, -1]))


@settings(max_examples=300, deadline=None, derandomize=True)
@given(integers(), integers())
def test_ints_multiply_as_python_does(a, b):
    product = tw.bigint.multiply(a, b)
    assert type(product) is int
    assert product == a * b
    assert tw.bigint.square(a) == a * a


def test_every_length_survives_the_conversions():
    for bits in range(2000):
        assert tw.bigint.multiply(2**bits - 1, -1) == 1 - 2**bits


def test_subclasses_of_int_count_by_their_value():
    class Odd(int):
        def __neg__(self):
            return 0

    assert tw.bigint.multiply(Odd(-(2**100)), True) == -(2**100)


@pytest.mark.parametrize(
    ("a_bits", "b_bits"), [(10**6, 10**6), (2 * 10**7, 7 * 10**6), (10**7, 999)]
)
def test_large_products_agree_with_gmp(a_bits, b_bits):
    source = random.Random(a_bits)
    a, b = source.getrandbits(a_bits), -source.getrandbits(b_bits)
    assert tw.bigint.multiply(a, b) == gmpy2.mpz(a) * gmpy2.mpz(b)


def test_limb_arrays_keep_their_top_zeros_and_may_be_strided():
    a, b = 3**5000, 7**900
    a_limbs, b_limbs = limbs_of(a, 130), limbs_of(b, 40)
    expected = limbs_of(a * b, 170)
    np.testing.assert_array_equal(tw.bigint.multiply(a_limbs, b_limbs), expected)
    out = np.empty(170, np.uint64)
    reversed_twice = a_limbs[::-1].copy()[::-1]
    assert tw.bigint.multiply(reversed_twice, b_limbs.astype(">u8"), out=out) is out
    np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(tw.bigint.square(a_limbs), limbs_of(a * a, 260))
    assert tw.bigint.multiply(a_limbs[:0], b_limbs).tolist() == [0] * 40


def test_tensors_give_tensors():
    import torch

    limbs = torch.from_numpy(limbs_of(2**64 + 3, 2).copy())
    product = tw.bigint.square(limbs)
    assert product.dtype == torch.uint64
    assert product.tolist() == [9, 6, 1, 0]


def test_threads_multiply_at_once():
    values = [random.Random(bits).getrandbits(bits) for bits in range(40_000, 200_000, 10_000)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tw.bigint.square, values)) == [gmpy2.square(v) for v in values]


LIMBS = np.ones(4, np.uint64)
SHARED = np.ones(8, np.uint64)


@pytest.mark.parametrize(
    ("a", "b", "out", "error", "text"),
    [
        (1, LIMBS, None, TypeError, "two ints or two limb arrays"),
        (1.5, 2.5, None, TypeError, "uint64 limbs, not float64"),
        (1, 2, LIMBS, TypeError, "out is only for limb arrays"),
        (LIMBS, LIMBS.astype(np.int64), None, TypeError, "b must hold uint64"),
        (LIMBS.reshape(2, 2), LIMBS, None, ValueError, "one axis"),
        (LIMBS, LIMBS, np.ones(7, np.uint64), ValueError, "out"),
        (LIMBS, LIMBS, np.ones(16, np.uint64)[::2], ValueError, "contiguous"),
        (SHARED[:4], LIMBS, SHARED, ValueError, "overlaps"),
        (np.broadcast_to(np.uint64(1), 2**39), LIMBS, None, MemoryError, "bytes"),
    ],
)
def test_bad_arguments_are_refused(a, b, out, error, text):
    with pytest.raises(error, match=f"bigint.multiply: .*{text}"):
        tw.bigint.multiply(a, b, out=out)


def test_a_billion_bits_need_under_four_products_of_workspace():
    limbs = 10**9 // 64
    assert "four-step" in tw.bigint.describe(limbs, limbs)
    assert tw.bigint.workspace_bytes(limbs, limbs) < 4 * (2 * limbs * 8)


@pytest.mark.parametrize("n", ["1000000", "999999"])
def test_the_example_agrees_with_gmp(n):
    script = Path(__file__).parents[2] / "examples" / "fibonacci.py"
    result = subprocess.run([sys.executable, script, n], capture_output=True, text=True, check=True)
    assert "208,988 digits" in result.stdout
