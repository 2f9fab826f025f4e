import pickle

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import tilewright as tw

TOLERANCES = {np.float32: 1e-5, np.float64: 1e-13, ml_dtypes.bfloat16: 1e-2, np.float16: 1e-3}


def random(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


@given(
    mutually_broadcastable_shapes(
        signature=np.matmul.signature, min_side=0, max_side=9, max_dims=2
    ),
    st.sampled_from(list(TOLERANCES)),
    st.booleans(),
)
def test_follows_numpy(shapes, dtype, reverse):
    a, b = (random(shape, dtype, seed) for seed, shape in enumerate(shapes.input_shapes))
    if reverse:
        a, b = np.asfortranarray(a)[..., ::-1], b[::-1]
    result = tw.matmul(a, b)
    assert result.dtype == dtype
    assert result.shape == shapes.result_shape
    expected = a.astype(np.float64) @ b.astype(np.float64)
    tolerance = TOLERANCES[dtype]
    np.testing.assert_allclose(np.asarray(result, np.float64), expected, tolerance, tolerance)


def test_int8_is_exact():
    a, b = np.random.default_rng(0).integers(-128, 128, (2, 67, 67), np.int8)
    np.testing.assert_array_equal(tw.matmul(a, b), a.astype(np.int32) @ b, strict=True)


def test_epilogue_writes_out():
    a, b, bias, out = (
        random((5, 7)),
        random((7, 9), seed=1),
        random(9, seed=2),
        random((5, 9), seed=3),
    )
    expected = np.maximum(2 * a @ b + bias - out, 0)
    assert tw.matmul(a, b, bias=bias, out=out, alpha=2, beta=-1, activation="relu") is out
    np.testing.assert_allclose(out, expected, atol=1e-5)


def test_an_empty_sum_is_zero_for_any_alpha():
    assert tw.matmul(random((1, 0)), random((0, 1)), alpha=np.inf).tolist() == [[0.0]]


def test_float32_result_from_half_inputs():
    ones = np.ones(257, ml_dtypes.bfloat16)
    result = tw.matmul(ones, ones, out_dtype=np.float32)
    assert isinstance(result, np.float32)
    assert result == 257


def test_packed_weights_are_a_copy_that_pickles():
    a, b = random((3, 20)), random((20, 33), seed=1)
    packed, expected = tw.pack(b), a @ b
    np.testing.assert_array_equal(packed.unpack(), b)
    b[:] = 0
    for weights in (packed, pickle.loads(pickle.dumps(packed))):
        assert (weights.shape, weights.dtype) == ((20, 33), "float32")
        np.testing.assert_allclose(tw.matmul(a, weights), expected, atol=1e-5)


def test_lists_and_awkward_arrays_are_converted():
    assert tw.matmul([[1.0, 2.0]], [[3.0], [4.0]]).tolist() == [[11.0]]
    a = random((4, 4))
    unaligned = np.zeros(a.nbytes + 1, np.uint8)[1:].view(np.float32).reshape(4, 4)
    unaligned[:] = a
    np.testing.assert_array_equal(tw.matmul(unaligned, a.astype(">f4")), tw.matmul(a, a))


SQUARE = np.ones((4, 4), np.float32)
WIDE = np.broadcast_to(np.float32(1), (1, 2**28))


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (ValueError, r"inner sizes of a \(4, 4\) and b \(3, 4\)", {"b": SQUARE[:3]}),
        (TypeError, "a is float32 but b is float64", {"b": np.ones((4, 4))}),
        (TypeError, "b has the unsupported type object", {"b": None}),
        (TypeError, "cannot be float16", {"out_dtype": np.float16}),
        (TypeError, "'half-ish' is not a supported type", {"out_dtype": "half-ish"}),
        (TypeError, "out must be an array", {"out": [[0.0] * 4] * 4}),
        (ValueError, "the output overlaps a", {"out": SQUARE}),
        (ValueError, "out is read-only", {"out": np.broadcast_to(SQUARE, (4, 4))}),
        (ValueError, "beta needs out", {"beta": 1}),
        (ValueError, "the activation 'tanh'", {"activation": "tanh"}),
        (MemoryError, "cannot allocate", {"a": WIDE.T, "b": WIDE}),
    ],
)
def test_errors_name_the_cause(error, message, arguments):
    with pytest.raises(error, match=f"^matmul: .*{message}"):
        tw.matmul(**{"a": SQUARE, "b": SQUARE.copy(), **arguments})
    assert (SQUARE == 1).all()
