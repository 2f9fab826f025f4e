import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as sdpa
from torch.testing import assert_close

import tilewright as tw
import tilewright.torch
from tilewright._attention import Settings

pytestmark = pytest.mark.usefixtures("torch_seed")


def random(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def with_gradients(function, tensors, **arguments):
    out = function(*tensors, **arguments)
    upstream = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).bfloat16()
    leaves = [x for x in tensors if x.requires_grad]
    return out, *torch.autograd.grad(out, leaves, upstream.to(out.dtype))


# The shapes of q, k, v and perhaps an additive mask, and other arguments.
CONTRACT = {
    "plain": ([(2, 3, 20, 8)] * 3, {}),
    "causal, more keys": ([(2, 3, 5, 8), (2, 3, 9, 8), (2, 3, 9, 8)], {"is_causal": True}),
    "two axes, other value size": ([(5, 8), (9, 8), (9, 3)], {"scale": 0.0}),
    "five axes that broadcast": ([(2, 1, 3, 5, 8), (4, 1, 9, 8), (2, 1, 1, 9, 8)], {"scale": 3.0}),
    "grouped heads": ([(2, 6, 5, 8), (2, 2, 9, 8), (2, 3, 9, 4)], {"enable_gqa": True}),
    "a mask with a gradient": ([(2, 3, 5, 8), (2, 3, 9, 8), (2, 3, 9, 8), (3, 5, 9)], {}),
    "a padding mask": (
        [(2, 3, 5, 8)] * 3,
        {"attn_mask": torch.arange(5) < torch.tensor([0, 3]).view(2, 1, 1, 1)},
    ),
    "no keys": ([(2, 5, 8), (2, 0, 8), (2, 0, 4)], {}),
    "no queries": ([(2, 0, 8), (2, 3, 8), (2, 3, 4)], {}),
}


@pytest.mark.parametrize("name", CONTRACT)
def test_enable_keeps_pytorchs_contract(name):
    shapes, arguments = CONTRACT[name]
    tensors = [random(*shape) for shape in shapes]
    with sdpa_kernel(SDPBackend.MATH):
        expected = (
            with_gradients(sdpa, tensors, **arguments) if 0 not in shapes[0] + shapes[1] else None
        )
    tilewright.torch.stats(reset=True)
    with tilewright.torch.enable():
        actual = with_gradients(sdpa, tensors, **arguments)
        with torch.inference_mode():
            assert_close(sdpa(*tensors, **arguments), actual[0])
    assert_close(actual, expected or [torch.zeros_like(x) for x in actual])
    assert actual[0].shape == sdpa(*tensors, **arguments).shape
    assert tilewright.torch.stats() == {"taken": {"scaled_dot_product_attention": 2}, "left": {}}


@pytest.mark.parametrize("backend", ["flash", "math"])
@pytest.mark.parametrize(
    "arguments",
    [
        {"scale": -0.7},
        {"dropout_p": 0.3, "seed": 3},
        {"is_causal": True, "causal_align": "bottom_right", "window": (2, None), "softcap": 1.5},
        {"query_starts": [0, 1, 4], "key_starts": torch.tensor([0, 3, 5])},
    ],
)
def test_gradcheck(arguments, backend):
    def attend(*tensors):
        return tw.attention(
            *tensors, enable_gqa=True, return_lse=True, backend=backend, **arguments
        )

    assert torch.autograd.gradcheck(
        attend, [random(2, 4, 3), random(1, 5, 3), random(1, 5, 2), random(4, 5)]
    )


@pytest.mark.parametrize("dropout_p", [0.0, 0.3])
def test_second_derivatives_match_the_first(dropout_p):
    def attend(x):
        return tw.attention(x, x, x, None, dropout_p, True, seed=1)

    x = random(2, 4, 3)
    first = torch.autograd.grad(attend(x).sum(), x)
    assert_close(torch.autograd.grad(attend(x).sum(), x, create_graph=True), first)
    assert torch.autograd.gradgradcheck(attend, [x], fast_mode=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("is_causal", [False, True])
def test_error_is_no_worse_than_pytorchs(dtype, is_causal):
    tensors = [random(1, 2, 300, 64, dtype=dtype) for _ in range(3)]
    exact = with_gradients(
        sdpa, [x.detach().double().requires_grad_() for x in tensors], is_causal=is_causal
    )
    ours, theirs = (with_gradients(f, tensors, is_causal=is_causal) for f in (tw.attention, sdpa))
    for got, peer, wanted in zip(ours, theirs, exact, strict=True):
        assert (got - wanted).norm() <= 1.5 * (peer - wanted).norm()


def test_dropout_follows_manual_seed(enabled):
    x = random(2, 8, 4)

    def run(seed):
        torch.manual_seed(seed)
        return sdpa(x, x, x, dropout_p=0.5), sdpa(x, x, x, dropout_p=0.5)

    assert_close(run(1), run(1), atol=0, rtol=0)
    assert not torch.equal(*run(1))
    assert not torch.equal(run(1)[0], run(2)[0])


def test_checkpointing_replays_the_dropout(enabled):
    x = random(2, 8, 4)

    def gradient(wrap):
        torch.manual_seed(0)
        return torch.autograd.grad(wrap(lambda x: sdpa(x, x, x, dropout_p=0.5), x).sum(), x)

    checkpointed = gradient(
        lambda f, x: torch.utils.checkpoint.checkpoint(f, x, use_reentrant=False)
    )
    assert_close(checkpointed, gradient(lambda f, x: f(x)))


def test_sdpa_kernel_is_honoured(enabled):
    x = random(1, 2, 8, 4)
    with sdpa_kernel(SDPBackend.MATH):
        assert "math, because it was asked for" in tw.attention(x, x, x, explain=True)
        sdpa(x, x, x)
    assert enabled()["left"] == {
        "scaled_dot_product_attention": {"sdpa_kernel rules out fused attention": 1}
    }


def test_autocast_and_transforms(enabled):
    x = random(3, 2, 8, 4, dtype=torch.float32)
    with torch.autocast("cpu"):
        assert sdpa(x, x, x).dtype == torch.bfloat16
    assert enabled()["taken"] == {"scaled_dot_product_attention": 1}
    expected = torch.autograd.grad(sdpa(x, x, x).sum(), x)[0]
    assert_close(torch.vmap(torch.func.grad(lambda x: sdpa(x, x, x).sum()))(x), expected)


def test_batched_gradients(enabled):
    def jacobian(**arguments):
        return torch.autograd.functional.jacobian(lambda x: sdpa(x, x, x), x, **arguments)

    x = random(2, 3)
    assert_close(jacobian(vectorize=True), jacobian())


def test_bad_calls_get_pytorchs_errors(enabled):
    with pytest.raises(RuntimeError, match="same dtype"):
        sdpa(random(2, 2), random(2, 2), random(2, 2, dtype=torch.float32))


@pytest.mark.parametrize("trains", [False, True])
def test_operators_pass_opcheck(trains):
    q = torch.randn(2, 5, 4, 8).transpose(1, 2).requires_grad_()
    k, v, mask = (
        random(*shape, dtype=torch.float32) for shape in [(2, 2, 6, 8), (2, 2, 6, 3), (5, 6)]
    )
    inputs = (q, k, v, mask, torch.tensor(1), None, None, *Settings(0.2, enable_gqa=True))
    results = torch.library.opcheck(torch.ops.tilewright.attention.default, (*inputs, trains))
    assert set(results.values()) == {"SUCCESS"}
    if trains:
        inputs = tuple(x.detach() if isinstance(x, torch.Tensor) else x for x in inputs)
        out, _, statistics = torch.ops.tilewright.attention(*inputs, True)
        upstream = (out, statistics, torch.randn_like(out), None, [True, False, True, True])
        results = torch.library.opcheck(
            torch.ops.tilewright.attention_backward.default, upstream + inputs
        )
        assert set(results.values()) == {"SUCCESS"}
