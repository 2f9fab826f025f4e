import ml_dtypes
import numpy as np
import pytest

import tilewright as tw


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


Q, K, V = random(2, 9, 4), random(2, 12, 4, seed=1), random(2, 12, 5, seed=2)
ROWS, COLS = np.indices((9, 12))


def plain(allowed=True, cap=None):
    scores = Q.astype(np.float64) @ K.swapaxes(1, 2) / 2
    weights = np.exp(cap * np.tanh(scores / cap) if cap else scores) * allowed
    return weights / weights.sum(-1, keepdims=True) @ V, np.log(weights.sum(-1))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, plain()),
        ({"backend": "math"}, plain()),
        ({"attn_mask": COLS % 3 > 0}, plain(COLS % 3 > 0)),
        ({"is_causal": True}, plain(COLS <= ROWS)),
        ({"is_causal": True, "causal_align": "bottom_right"}, plain(COLS <= ROWS + 3)),
        ({"window": (2, 1)}, plain((COLS >= ROWS - 2) & (COLS <= ROWS + 1))),
        ({"window": (None, 2)}, plain(COLS <= ROWS + 2)),
        ({"softcap": 0.5}, plain(cap=0.5)),
        (
            {"query_starts": [0, 2, 9], "key_starts": np.array([0, 7, 12])},
            plain((ROWS < 2) == (COLS < 7)),
        ),
    ],
)
def test_each_argument_reaches_the_kernel(arguments, expected):
    out, lse = tw.attention(Q, K, V, **arguments, return_lse=True)
    np.testing.assert_allclose(out, expected[0], atol=1e-5)
    np.testing.assert_allclose(lse, expected[1], atol=1e-5)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float16, np.float64])
def test_the_result_has_the_inputs_type(dtype):
    out = tw.attention(*(x.astype(dtype) for x in (Q, K, V)))
    assert out.dtype == dtype
    np.testing.assert_allclose(out.astype(np.float64), plain()[0], atol=0.03)


def test_dropout_follows_the_seed():
    def run(seed):
        return tw.attention(Q, K, V, dropout_p=0.5, seed=seed)

    assert (run(-1) == run(-1)).all()
    assert (run(1) != run(2)).any()
    assert (run(None) != run(None)).any()


def test_the_selector_says_why():
    wide = random(64, 1024)
    assert "flash, because few queries" in tw.attention(Q[:, :1], K, V, explain=True)
    assert "math, because the heads are too wide" in tw.attention(wide, wide, wide, explain=True)
    assert "flash, because it was asked for" in tw.attention(
        wide, wide, wide, backend="flash", explain=True
    )


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (ValueError, r"dropout_p must be in \[0, 1\], not 1.5", {"dropout_p": 1.5}),
        (ValueError, "the mask .* does not broadcast", {"attn_mask": random(3, 3)}),
        (TypeError, "the mask cannot be int64", {"attn_mask": ROWS}),
        (ValueError, "backend must be one of 'auto', 'flash', 'math'", {"backend": "fast"}),
        (ValueError, "causal_align must be one of", {"causal_align": "left"}),
        (ValueError, "window must be a pair", {"window": 3}),
        (ValueError, "query_starts must rise from 0 to 9", {"query_starts": [0, 4]}),
        (TypeError, "lists of integers", {"query_starts": [0.0, 9.0]}),
    ],
)
def test_errors_name_the_cause(error, message, arguments):
    with pytest.raises(error, match=f"^attention: .*{message}"):
        tw.attention(Q, K, V, **arguments)
