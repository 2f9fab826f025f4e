import pickle

import ml_dtypes
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

import tilewright as tw

BOUNDS = {np.float32: 5e-6, ml_dtypes.bfloat16: 4e-3, np.float16: 5e-4}


def random(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def channels_last(x):
    return np.ascontiguousarray(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)


def exact(x, w, bias=None, *geometry):
    arrays = (None if a is None else torch.from_numpy(a.astype(np.float64)) for a in (x, w, bias))
    return functional.conv2d(*arrays, *geometry).numpy()


def error(actual, expected):
    assert actual.shape == expected.shape
    return np.linalg.norm(actual.astype(np.float64) - expected) / np.linalg.norm(expected)


def pairs(low, high):
    one = st.integers(low, high)
    return one | st.tuples(one, one)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@given(
    dtype=st.sampled_from(list(BOUNDS)),
    kernel=st.tuples(st.integers(1, 5), st.integers(1, 5)),
    stride=pairs(1, 3),
    padding=pairs(0, 3) | st.sampled_from(["same", "valid"]),
    dilation=pairs(1, 2),
    groups=st.sampled_from([1, 2, 12]),
    layout=st.sampled_from([np.asarray, channels_last]),
)
def test_matches_pytorch_in_float64(dtype, kernel, stride, padding, dilation, groups, layout):
    x, bias = layout(random(2, 12, 13, 15, dtype=dtype)), random(12, dtype=dtype)
    w = random(12, 12 // groups, *kernel, dtype=dtype)
    geometry = (1 if padding == "same" else stride, padding, dilation, groups)
    expected = exact(x, w, bias, *geometry)
    for y in (tw.conv2d(x, w, bias, *geometry), tw.Conv2d(w, bias, *geometry)(x)):
        assert y.dtype == dtype
        assert y.strides == layout(y).strides
        assert y.flags.c_contiguous == x.flags.c_contiguous
        assert error(y, expected) <= BOUNDS[dtype]


@pytest.mark.parametrize("dtype", BOUNDS)
@pytest.mark.parametrize("algorithm", ["auto", "direct", "winograd"])
def test_error_bound_holds_with_512_channels(dtype, algorithm):
    x, w = random(2, 512, 24, 24, dtype=dtype), random(64, 512, 3, 3, dtype=dtype) / dtype(64)
    assert (
        error(tw.conv2d(x, w, padding=1, algorithm=algorithm), exact(x, w, None, 1, 1))
        <= BOUNDS[dtype]
    )


def test_residual_activation_and_out():
    x, w, residual = random(3, 6, 7), random(4, 3, 3, 3), random(4, 4, 5)
    expected = np.maximum(exact(x, w) + residual, 0)
    out = np.empty_like(residual)
    assert tw.conv2d(x, w, activation="relu", residual=residual, out=out) is out
    assert error(out, expected) <= 5e-6
    assert error(tw.Conv2d(w, activation="relu")(x, residual=residual), expected) <= 5e-6


def test_merged_images_stay_merged():
    stored, w = random(2, 3, 4, 8, 8), random(5, 3, 3, 3)
    x = stored.swapaxes(1, 2)
    y = tw.conv2d(x, w)
    assert y.swapaxes(1, 2).flags.c_contiguous
    assert error(y.reshape(8, 5, 6, 6), exact(x.reshape(8, 3, 8, 8), w)) <= 5e-6


def test_layer_owns_its_filters_and_pickles():
    x, w, bias = random(1, 4, 9, 9), random(6, 2, 3, 2), random(6)
    layer = tw.Conv2d(w, bias, stride=2, groups=2, activation="silu")
    before = layer(x)
    w[:] = 0
    assert np.array_equal(layer(x), before)
    assert np.array_equal(pickle.loads(pickle.dumps(layer))(x), before)
    assert layer.nbytes > w.nbytes


@pytest.mark.parametrize(
    ("arguments", "kind", "cause"),
    [
        ({"w": random(2, 4, 3, 3)}, ValueError, "x has 3 channels"),
        ({"w": random(2, 3, 7, 3)}, ValueError, "larger than the padded image"),
        ({"stride": 0}, ValueError, "the stride must be from 1"),
        ({"stride": 1.5}, TypeError, "the stride must be an integer or a pair"),
        ({"padding": (1, 1, 1)}, TypeError, "the padding must be an integer or a pair"),
        ({"padding": "full"}, ValueError, "neither 'same' nor 'valid'"),
        ({"algorithm": "fft"}, ValueError, "none of auto, direct and winograd"),
        ({"algorithm": "winograd", "stride": 2}, ValueError, "Winograd needs 3x3"),
        ({"activation": "tanh"}, ValueError, "the activation 'tanh'"),
        ({"w": random(2, 3, 3, 3, dtype=np.float64)}, TypeError, "w has the type float64"),
        ({"padding": 2**30}, ValueError, "overflow"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, kind, cause):
    with pytest.raises(kind, match=f"conv2d: .*{cause}"):
        tw.conv2d(**{"x": random(1, 3, 6, 6), "w": random(2, 3, 3, 3), **arguments})
