import copy
import io

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import tilewright as tw
import tilewright.torch

pytestmark = pytest.mark.usefixtures("torch_seed")


def random(*shape, dtype=torch.float32, grad=False):
    return torch.randn(shape, dtype=dtype, requires_grad=grad)


@pytest.mark.parametrize("activation", [None, "relu", "relu6", "gelu", "gelu_tanh", "silu"])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((3, 4), (4, 2)),
        ((2, 3, 4), (4, 2)),
        ((4,), (2, 4, 2)),
        ((2, 1, 2, 4), (3, 4, 2)),
        ((2, 4), (4,)),
    ],
)
def test_matmul_is_differentiable(a, b, activation):
    inputs = [random(*shape, dtype=torch.float64, grad=True) for shape in (a, b, (2,))]

    def product(a, b, bias):
        return tw.matmul(a, b, bias=bias, alpha=0.5, activation=activation)

    assert torch.autograd.gradcheck(product, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(product, inputs, fast_mode=True)


def test_gradient_flows_past_packed_weights():
    a, b = random(3, 4, grad=True), random(4, 5)
    tw.matmul(a, tw.pack(b)).sum().backward()
    assert_close(a.grad, b.sum(1).expand(3, 4))


def test_operator_passes_opcheck():
    arguments = (
        random(2, 3, 4, grad=True),
        random(4, 5, grad=True),
        random(5),
        2.0,
        "silu",
        torch.float32,
    )
    results = torch.library.opcheck(torch.ops.tilewright.matmul.default, arguments)
    assert set(results.values()) == {"SUCCESS"}


def test_lazy_negation_counts():
    a = random(3, 3, dtype=torch.complex64).conj().imag
    expected = a @ a.abs()
    assert_close(tw.matmul(a, a.abs()), expected)
    with tilewright.torch.enable():
        assert_close(torch.addmm(a, a, a.abs()), a + expected)


def test_writing_out_is_seen_by_autograd():
    x, out = random(2, 2, grad=True), random(2, 2)
    loss = (x * out).sum()
    tw.matmul(random(2, 2), random(2, 2), out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_tensors_do_not_mix_with_arrays_or_devices():
    with pytest.raises(TypeError, match="matmul: b is ndarray"):
        tw.matmul(random(2, 2), random(2, 2).numpy())
    with pytest.raises(TypeError, match="matmul: b .* the CPU"):
        tw.matmul(random(2, 2), random(2, 2).to("meta"))


CALLS = {
    "mm": lambda r: r(5, 7) @ r(3, 7).T,
    "addmm": lambda r: nn.functional.linear(r(2, 5, 7), r(3, 7), r(3)),
    "addmm beta": lambda r: torch.addmm(r(3), r(5, 7), r(7, 3), beta=0.5, alpha=2),
    "addmm ignores": lambda r: torch.addmm(r(3) * torch.nan, r(5, 7), r(7, 3), beta=0),
    "addmm_": lambda r: r(5, 3).clone().addmm_(r(5, 7), r(7, 3), beta=0.5, alpha=2),
    "baddbmm_": lambda r: r(2, 3, 5).clone().mT.baddbmm_(r(2, 5, 7), r(2, 7, 3)),
    "addmv_": lambda r: (r(5) + torch.nan).addmv_(r(5, 7), r(7), beta=0),
    "bmm": lambda r: r(2, 4, 5, 7) @ r(4, 7, 3),
    "baddbmm": lambda r: torch.baddbmm(r(1, 5, 3), r(2, 5, 7), r(2, 7, 3)),
    "mv": lambda r: r(5, 7) @ r(7),
    "addmv": lambda r: torch.addmv(r(5), r(5, 7), r(7), beta=2),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("name", CALLS)
def test_enable_gives_pytorchs_values_and_gradients(name, dtype):
    def run():
        torch.manual_seed(1)
        leaves = []

        def leaf(*shape):
            leaves.append(random(*shape, dtype=dtype, grad=True))
            return leaves[-1]

        result = CALLS[name](leaf)
        return result, torch.autograd.grad(result, leaves, torch.randn_like(result))

    expected = run()
    tilewright.torch.stats(reset=True)
    with tilewright.torch.enable():
        actual = run()
    tolerance = 8 * torch.finfo(dtype).eps
    assert_close(actual, expected, atol=tolerance, rtol=tolerance, equal_nan=True)
    assert tilewright.torch.stats()["taken"][name.split()[0]] >= 1
    assert tilewright.torch.stats()["left"] == {}


def test_what_we_do_not_cover_stays_with_pytorch(enabled):
    integers = torch.arange(4).reshape(2, 2)
    assert (integers @ integers).tolist() == [[2, 3], [6, 11]]
    resized = torch.mm(torch.eye(2), torch.eye(2), out=torch.empty(0))
    assert_close(resized, torch.eye(2))
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        torch.mm(random(2, 3), random(2, 3))
    with pytest.raises(RuntimeError, match="must be a matrix"):
        torch.mm(random(2, 2, 2), random(2, 2))
    assert enabled() == {
        "taken": {},
        "left": {"mm": {"type torch.int64": 1, "unsupported or invalid arguments": 3}},
    }


def test_enable_nests_and_disable_restores():
    tilewright.torch.stats(reset=True)
    with tilewright.torch.enable():
        with tilewright.torch.enable():
            pass
        random(2, 2) @ random(2, 2)
    random(2, 2) @ random(2, 2)
    assert not tilewright.torch.is_enabled()
    assert tilewright.torch.stats()["taken"] == {"mm": 1}


def test_overwritten_weights_count(enabled):
    layer, x = nn.Linear(300, 300, bias=False), random(4, 300)
    layer(x)
    layer.weight.data.copy_(torch.eye(300))
    assert_close(layer(x), x)
    assert enabled()["taken"] == {"mm": 2}


def test_weights_mapped_at_an_odd_offset_are_taken(enabled):
    weights, x = random(70, 70), random(3, 70)
    odd = torch.frombuffer(
        bytearray(b"\0" + weights.numpy().tobytes()), dtype=torch.float32, offset=1
    )
    for rows in (x, x.repeat(30, 1)):
        assert torch.equal(
            torch.addmm(odd[:70], rows, odd.view(70, 70)), torch.addmm(weights[0], rows, weights)
        )
    assert enabled() == {"taken": {"addmm": 4}, "left": {}}


def test_enable_under_autocast_and_vmap(enabled):
    a, b = random(3, 8, 8), random(8, 8)
    with torch.autocast("cpu"):
        assert (a @ b).dtype == torch.bfloat16
    assert_close(torch.vmap(torch.mm, (0, None))(a, b), a @ b)
    assert enabled()["left"] == {}


@pytest.mark.parametrize("activation", ["relu", "gelu"])
def test_enable_reaches_into_the_fused_encoder_layer(activation, enabled):
    layer = nn.TransformerEncoderLayer(16, 2, 32, activation=activation, batch_first=True).eval()
    x = random(2, 5, 16)
    with torch.inference_mode():
        fused = layer(x)
    assert enabled()["taken"]["_addmm_activation"] == 1
    assert_close(fused, layer(x))


def make_model():
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    return nn.Sequential(nn.Linear(8, 16), layer, nn.Linear(16, 4, bias=False))


def test_optimize_returns_an_independent_packed_model():
    model, x = make_model(), random(2, 5, 8)
    fast = tilewright.torch.optimize(model)
    assert model.training
    assert type(model[0]) is nn.Linear
    assert type(fast[0]).__name__ == "PackedLinear"
    expected = model.eval()(x)
    nn.init.zeros_(model[0].weight)
    assert_close(fast(x), expected)

    file = io.BytesIO()
    torch.save(fast, file)
    file.seek(0)
    assert_close(torch.load(file, weights_only=False)(x), expected)
    assert_close(copy.deepcopy(fast)(x), expected)


def test_optimized_model_follows_new_weights_and_types():
    fast, other, x = tilewright.torch.optimize(make_model()), make_model().eval(), random(2, 5, 8)
    fast.load_state_dict(other.state_dict())
    assert_close(fast(x), other(x))
    assert_close(fast.double()(x.double()), other.double()(x.double()))


def test_optimize_keeps_hooks_and_input_gradients():
    model, x = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3)), random(2, 3, grad=True)
    model[1].register_forward_hook(lambda module, inputs, output: output * 2)
    fast = tilewright.torch.optimize(model)
    assert_close(torch.autograd.grad(fast(x).sum(), x), torch.autograd.grad(model(x).sum(), x))


class FeedForward(nn.Module):
    def __init__(self, activation):
        super().__init__()
        self.up, self.gate, self.down = nn.Linear(8, 32), nn.Linear(8, 32), nn.Linear(32, 8)
        self.activation, self.gain = activation, 1.5

    def forward(self, x):
        return self.down(self.activation(self.gate(x)) * self.up(x)) * self.gain + x


def elementwise_steps(model, x):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        model(x)
    names = {event.name.removeprefix("aten::") for event in profile.events()}
    return names & {"relu", "gelu", "silu", "tanh"}


@pytest.mark.parametrize(
    "activation",
    [nn.ReLU(), nn.GELU(), nn.SiLU(), lambda x: nn.functional.gelu(x, approximate="tanh")],
)
def test_optimize_fuses_activations(activation):
    model, x = FeedForward(activation), 3 * random(2, 5, 8)
    fast = tilewright.torch.optimize(model)
    assert_close(fast(x), model(x))
    assert elementwise_steps(model, x)
    assert not elementwise_steps(fast, x)
    x.requires_grad_()
    assert_close(*(torch.autograd.grad(m(x).sum(), x) for m in (fast, model)))


@pytest.mark.parametrize("name", ["gelu", "gelu_new", "gelu_pytorch_tanh", "silu"])
def test_optimize_fuses_the_activations_of_transformers(name):
    activations = pytest.importorskip("transformers.activations")
    model, x = FeedForward(activations.ACT2FN[name]), 3 * random(5, 8)
    fast = tilewright.torch.optimize(model)
    assert_close(fast(x), model(x))
    assert not elementwise_steps(fast, x)


def test_fused_layers_follow_later_hooks_and_settings():
    model, x = FeedForward(nn.GELU()), random(5, 8)
    fast = tilewright.torch.optimize(model)
    for each in (model, fast):
        each.gate.register_forward_hook(lambda module, inputs, output: -output)
    assert_close(fast(x), model(x))
    model.gain = fast.gain = 3.0
    assert_close(fast(x), model(x))


def test_optimized_model_compiles_to_our_products_and_exports_pytorchs():
    model, x = FeedForward(nn.GELU()), random(2, 5, 8)
    fast, graphs = tilewright.torch.optimize(model), []
    compiled = torch.compile(fast, backend=lambda g, _: graphs.append(g) or g, fullgraph=True)
    assert_close(compiled(x), model(x))
    assert graphs[0].code.count("torch.ops.tilewright.matmul") == 3
    for strict in (False, True):
        exported = torch.export.export(fast, (x,), strict=strict)
        assert "ops.tilewright" not in exported.graph_module.code
        assert_close(exported.module()(x), model(x))


def test_packed_weights_compile_without_a_break():
    compiled = torch.compile(lambda a, b: tw.matmul(a, b, activation="relu"), fullgraph=True)
    a = random(3, 4)
    for b in random(2, 4, 5):
        assert_close(compiled(a, tw.pack(b)), (a @ b).relu())
