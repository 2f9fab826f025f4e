import math

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

import tilewright as tw
import tilewright.torch
from tilewright.torch._compile import rewrite_attention

pytestmark = pytest.mark.usefixtures("torch_seed")

LOWER = torch.ones(6, 6).tril()
# The first row is shut out wholly.
BELOW = torch.ones(6, 6, dtype=torch.bool).tril(-1)
BIAS = torch.linspace(-1, 1, 36).view(6, 6)


def nanogpt(q, k, v):
    att = (q @ k.transpose(-2, -1)) * (1.0 / math.sqrt(k.size(-1)))
    att = att.masked_fill(LOWER[: q.size(-2), : q.size(-2)] == 0, float("-inf"))
    return F.dropout(F.softmax(att, dim=-1), 0.1, training=False) @ v


def bert(q, k, v):
    scores = torch.matmul(q, k.transpose(-1, -2)) / math.sqrt(4) + BIAS
    return torch.matmul(F.softmax(scores, dim=-1, dtype=torch.float32).to(q.dtype), v)


def gpt2(q, k, v):
    scores = torch.matmul(q, k.mT) / torch.full([], 2.0)
    scores = torch.where(BELOW, scores, torch.full([], torch.finfo(q.dtype).min))
    return torch.matmul(scores.softmax(-1).type(v.dtype), v)


def in_place(q, k, v):
    scores = q.matmul(k.permute(0, 1, 3, 2))
    scores += BIAS
    scores *= 0.5
    return torch.softmax(scores.masked_fill_(~BELOW, -1e9), 3) @ v


def einsum(q, k, v):
    scores = 0.5 * torch.einsum("b h i d, b h j d -> b h i j", q, k)
    return torch.einsum("bhij,bhjd->bhid", scores.softmax(dim=-1), v)


def flattened(q, k, v):
    q, k, v = (x.flatten(0, 1) for x in (q, k, v))
    return torch.bmm(torch.bmm(q * 0.5, k.transpose(1, 2)).softmax(-1), v).view(-1)


def returns_probabilities(q, k, v):
    probabilities = (q @ k.mT).softmax(-1)
    return probabilities @ v + probabilities[..., :4]


def reuses_scores(q, k, v):
    scores = q @ k.mT
    return scores.softmax(-1) @ v + scores[..., :4]


def other_axis(q, k, v):
    return (q @ k.mT).softmax(-2) @ v


def fills_with_zero(q, k, v):
    return (q @ k.mT).masked_fill(BELOW, 0).softmax(-1) @ v


def changes_its_query(q, k, v):
    q = q.detach().clone()
    probabilities = (q @ k.detach().mT).softmax(-1)
    q.zero_()
    return probabilities @ v


def inputs():
    return [torch.randn(2, 3, 6, 4, requires_grad=True) for _ in range(3)]


def with_gradients(function, tensors):
    out = function(*tensors)
    return out, torch.autograd.grad(out.square().sum(), tensors, materialize_grads=True)


def rewritten(function, **options):
    """Compiles with the rewrite alone, which spares these tests Inductor's C++ builds."""

    def backend(module, example_inputs):
        rewrite_attention(module)
        return module

    torch.compiler.reset()
    tilewright.torch.stats(reset=True)
    return torch.compile(function, backend=backend, fullgraph=True, **options)


def rewrites():
    return tilewright.torch.stats()["taken"].get("hand-written attention", 0)


@pytest.mark.parametrize("function", [nanogpt, bert, gpt2, in_place, einsum, flattened])
def test_usual_spellings_are_rewritten(function):
    tensors = inputs()
    assert_close(with_gradients(rewritten(function), tensors), with_gradients(function, tensors))
    assert rewrites() == 1


@pytest.mark.parametrize(
    "function",
    [returns_probabilities, reuses_scores, other_axis, fills_with_zero, changes_its_query],
)
def test_other_graphs_are_left_alone(function):
    tensors = inputs()
    assert_close(with_gradients(rewritten(function), tensors), with_gradients(function, tensors))
    assert rewrites() == 0


def test_dynamic_shapes_and_autocast():
    tensors = inputs()
    with torch.autocast("cpu"):
        assert_close(
            rewritten(nanogpt, dynamic=True)(*tensors), nanogpt(*tensors), atol=0.05, rtol=0
        )
    assert rewrites() == 1


def operators_run(call):
    with torch.profiler.profile() as profile:
        result = call()
    return result, {event.name for event in profile.events()}


def test_the_backend_trains_and_infers_through_inductor():
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.dropout = nn.Dropout(0.5)

        def forward(self, q, k, v):
            scores = (q @ k.mT / 2).masked_fill(LOWER == 0, -math.inf)
            return self.dropout(scores.softmax(-1)) @ F.scaled_dot_product_attention(q, k, v)

    torch.compiler.reset()
    block, tensors = Block().eval(), inputs()
    compiled = torch.compile(block, backend="tilewright")
    actual = with_gradients(compiled, tensors)
    assert_close(actual, with_gradients(block, tensors))
    _, names = operators_run(lambda: with_gradients(compiled, tensors))
    assert {"tilewright::attention", "tilewright::attention_backward"} <= names
    assert not any("softmax" in name or "flash" in name for name in names)
    with torch.no_grad():
        block.train()
        assert not torch.equal(compiled(*tensors), compiled(*tensors))


def test_our_functions_compile_without_a_break():
    def model(q, k, v):
        return tw.matmul(tw.attention(q, k, v, window=(2, 0)), k.mT)

    tensors = inputs()
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    assert_close(with_gradients(compiled, tensors), with_gradients(model, tensors))


@pytest.mark.parametrize("mask", [None, BELOW])
def test_enable_reaches_into_compiled_graphs(mask):
    def model(q, k, v):
        return F.scaled_dot_product_attention(
            q.transpose(0, 1), k.transpose(0, 1), v.transpose(0, 1), mask
        )

    torch.compiler.reset()
    tensors = inputs()
    expected = with_gradients(model, tensors)
    tilewright.torch.stats(reset=True)
    with tilewright.torch.enable():
        compiled = torch.compile(
            model, fullgraph=True, backend="inductor" if mask is None else "aot_eager"
        )
        assert_close(with_gradients(compiled, tensors), expected)
    flash = "_scaled_dot_product_flash_attention_for_cpu"
    assert tilewright.torch.stats()["taken"] == {flash: 1, f"{flash}_backward": 1}
