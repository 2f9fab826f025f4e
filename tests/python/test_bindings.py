"""What all operations share on their way from Python: results, kinds of arrays, recent plans."""

import itertools
import pickle

import numpy as np
import pytest
import torch
from numpy._core.multiarray import get_handler_name
from torch.nn import functional
from torch.testing import assert_close

import tilewright as tw

pytestmark = pytest.mark.usefixtures("torch_seed")


def test_large_results_are_aligned_and_still_ordinary_arrays():
    a = np.ones((70, 70), np.float32)
    results = [tw.matmul(a, a) for _ in range(8)]
    assert {result.ctypes.data % 64 for result in results} == {0}
    assert get_handler_name() == "default_allocator"
    result = results.pop()
    assert result.flags.owndata
    assert (pickle.loads(pickle.dumps(result)) == 70).all()
    result.resize(3 * a.size, refcheck=False)
    assert result.tolist() == [70] * a.size + [0] * 2 * a.size


@pytest.mark.parametrize(
    "call",
    [
        lambda x, t: tw.matmul(x, x, bias=t),
        lambda x, t: tw.matmul(x, x, out=t),
        lambda x, t: tw.attention(x, x, x, t),
        lambda x, t: tw.conv2d(x, t),
        lambda x, t: tw.Conv2d(t)(x, residual=t),
        lambda x, t: tw.fft.dct(x, out=t),
    ],
)
def test_an_array_does_not_mix_with_tensors(call):
    tensor = torch.full((1, 1, 1, 1), 3.0)
    with pytest.raises(TypeError, match=r"\w+: arrays and tensors do not mix"):
        call(np.ones(tensor.shape, np.float32), tensor)
    assert tensor.item() == 3


def test_results_on_tensors_ignore_the_default_device_and_can_grow():
    a = torch.ones(2, 2)
    with torch.device("meta"):
        result = tw.matmul(a, a)
    assert result.resize_(100)[:4].tolist() == [2] * 4


def test_recent_attention_plans_are_told_apart():
    x, mask = torch.randn(2, 6, 6), torch.randn(6, 6)
    calls = list(itertools.product([x, x.mT], [None, mask, mask > -1], [None, 0.1, 2.0]))
    for q, attn_mask, scale in calls + calls[::-1]:
        expected = functional.scaled_dot_product_attention(q, x, x, attn_mask, scale=scale)
        assert_close(tw.attention(q, x, x, attn_mask, scale=scale), expected)


def test_packed_sequences_too_many_for_a_key_are_told_apart():
    x = torch.randn(200, 4)
    for last in (198, 199):
        result = tw.attention(x, x, x, query_starts=[*range(198), last, 200])
        assert_close(result[last:], tw.attention(*[x[last:]] * 3))


def test_recent_convolution_plans_are_told_apart():
    x, w = torch.randn(1, 2, 6, 6), torch.randn(3, 2, 3, 3)
    calls = list(itertools.product([x, x.mT], [None, torch.randn(3)], [1, 2], [None, "relu"]))
    for images, bias, dilation, activation in calls + calls[::-1]:
        expected = functional.conv2d(images, w, bias, 1, dilation, dilation)
        actual = tw.conv2d(images, w, bias, 1, dilation, dilation, activation=activation)
        assert_close(actual, expected.relu() if activation else expected)
