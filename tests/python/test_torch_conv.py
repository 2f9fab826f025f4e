import copy
import io

import pytest
import torch
from torch import nn
from torch.nn import functional

import tilewright as tw
import tilewright.torch

LAYOUTS = [torch.contiguous_format, torch.channels_last]


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    ("batch", "geometry"),
    [((2,), (2, 1, 1, 2)), ((), (1, "same", (1, 3), 2)), ((2,), (1, "valid", 1, 2))],
)
def test_gradients_match_pytorch(batch, geometry):
    shapes = [(*batch, 4, 8, 9), (6, 2, 3, 2), (6,)]
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    plain = functional.conv2d(*inputs, *geometry)
    residual = torch.randn_like(plain, requires_grad=True)
    expected = functional.silu(plain + residual)
    actual = tw.conv2d(*inputs, *geometry, activation="silu", residual=residual)
    assert_close(actual, expected)
    grads = [torch.autograd.grad(y.sum(), [*inputs, residual]) for y in (actual, expected)]
    assert_close(*grads)


def test_gradient_flows_past_a_prepared_layer():
    x, w = torch.randn(1, 3, 5, 5, requires_grad=True), torch.randn(2, 3, 3, 3)
    layer = tw.Conv2d(w, torch.ones(2))
    assert_close(*(torch.autograd.grad(y.sum(), x) for y in (layer(x), functional.conv2d(x, w))))
    with torch.no_grad():
        assert_close(layer(x), functional.conv2d(x, w) + 1)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_operator_passes_opcheck(layout):
    x = torch.randn(2, 4, 6, 6).contiguous(memory_format=layout).requires_grad_()
    arguments = (
        x,
        torch.randn(4, 4, 3, 3, requires_grad=True),
        None,
        [1, 1],
        [1, 1],
        [1, 1],
        1,
        "auto",
    )
    checks = ("test_schema", "test_autograd_registration", "test_faketensor")
    results = torch.library.opcheck(
        torch.ops.tilewright.conv2d.default, arguments, test_utils=checks
    )
    assert set(results.values()) == {"SUCCESS"}


@pytest.mark.parametrize("x_layout", LAYOUTS)
@pytest.mark.parametrize("w_layout", LAYOUTS)
@pytest.mark.parametrize(("channels", "kernel"), [(1, 3), (4, 1), (4, 3)])
def test_enable_keeps_values_layout_and_gradients(x_layout, w_layout, channels, kernel):
    layer = nn.Conv2d(channels, 8, kernel, padding=1).to(memory_format=w_layout)
    x = torch.randn(2, channels, 7, 6).to(memory_format=x_layout).requires_grad_()
    expected = layer(x)
    tilewright.torch.stats(reset=True)
    with tilewright.torch.enable():
        actual = layer(x)
        grads = torch.autograd.grad(actual.square().sum(), [x, *layer.parameters()])
    assert tilewright.torch.stats()["taken"]["convolution"] == 1
    assert actual.stride() == expected.stride()
    assert_close(actual, expected)
    assert_close(grads, torch.autograd.grad(expected.square().sum(), [x, *layer.parameters()]))


@pytest.mark.parametrize(
    "options", [{}, {"stride": 2, "padding": 1}, {"dilation": 3, "padding": "same", "groups": 4}]
)
def test_enable_takes_one_dimension(options):
    layer = nn.Conv1d(4, 8, 3, **options)
    for x in (torch.randn(2, 4, 19), torch.randn(2, 19, 4).mT, torch.randn(4, 19)):
        expected = layer(x.requires_grad_())
        tilewright.torch.stats(reset=True)
        with tilewright.torch.enable():
            actual = layer(x).relu_()
        assert tilewright.torch.stats() == {"taken": {"convolution": 1}, "left": {}}
        assert actual.stride() == expected.stride()
        assert_close(actual, expected.relu_())
        assert_close(*(torch.autograd.grad(y.sum(), x) for y in (actual, expected)))


def test_enable_leaves_the_rest_to_pytorch():
    x, w = torch.randn(1, 2, 5, 5), torch.randn(2, 2, 3, 3)
    tilewright.torch.stats(reset=True)
    with tilewright.torch.enable():
        assert functional.conv_transpose2d(x, w).shape == (1, 2, 7, 7)
        assert functional.conv3d(x[..., None], w[..., None]).shape == (1, 2, 3, 3, 1)
        assert functional.conv2d(x.double(), w.double()).dtype == torch.float64
        with pytest.raises(RuntimeError, match="channels"):
            functional.conv2d(x[:, :1], w)
    assert len(tilewright.torch.stats()["left"]["convolution"]) == 4
    assert "convolution" not in tilewright.torch.stats()["taken"]


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(8, 16, 3, 2, 1), nn.Conv2d(16, 16, 3, 1, 1, bias=False)
        self.norms = nn.ModuleList([nn.BatchNorm2d(16), nn.BatchNorm2d(16, affine=False)])
        self.shortcut = nn.Sequential(nn.Conv2d(8, 16, 1, 2), nn.BatchNorm2d(16))
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        y = self.norms[1](self.second(functional.silu(self.norms[0](self.first(x)))))
        y += self.shortcut(x)
        return self.relu(y)


def trained_network():
    stem = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Identity(), nn.GELU("tanh")]
    model = nn.Sequential(*stem, Block())
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    model(torch.randn(4, 3, 12, 12))
    return model.eval()


def operators_in(call):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        call()
    return {event.name.removeprefix("aten::") for event in profile.events()}


def test_optimize_fuses_everything_and_keeps_the_model():
    model, x = trained_network(), torch.randn(2, 3, 12, 12)
    fast = tilewright.torch.optimize(model)
    assert_close(fast(x), model(x))
    assert fast(x).is_contiguous()
    assert not operators_in(lambda: fast(x)) & {
        "conv2d",
        "batch_norm",
        "add_",
        "relu_",
        "silu",
        "gelu",
    }
    assert type(fast[4]) is Block
    assert fast.state_dict().keys() == model.state_dict().keys()


@pytest.mark.parametrize("activation", [nn.ReLU6, nn.SiLU, nn.Identity, nn.Hardswish])
def test_optimize_fuses_timms_norm_with_its_activation(activation):
    norm = pytest.importorskip("timm.layers").BatchNormAct2d(8, act_layer=activation)
    model = nn.Sequential(nn.Conv2d(3, 8, 3), norm, nn.Conv2d(8, 8, 1), nn.ReLU6())
    x = 50 * torch.randn(2, 3, 9, 9)
    model(x)
    fast = tilewright.torch.optimize(model.eval())
    assert_close(fast(x), model(x))
    left = operators_in(lambda: fast(x)) & {
        "conv2d",
        "batch_norm",
        "hardtanh",
        "hardtanh_",
        "silu_",
    }
    assert left == ({"batch_norm"} if activation is nn.Hardswish else set())
    # An input that needs a gradient takes the steps one by one.
    assert_close(fast(x.requires_grad_()).detach(), model(x).detach())


def test_optimized_model_follows_loads_copies_and_training():
    model, other, x = trained_network(), trained_network(), torch.randn(2, 3, 12, 12)
    fast = tilewright.torch.optimize(model)
    fast(x)
    twin = copy.deepcopy(fast)
    fast.load_state_dict(other.state_dict())
    assert_close(fast(x), other(x))
    assert_close(twin(x), model(x))
    assert_close(fast.train()(x), other.train()(x))
    assert_close(fast.eval()(x), other.eval()(x))

    file = io.BytesIO()
    torch.save(fast, file)
    file.seek(0)
    assert_close(torch.load(file, weights_only=False)(x), other(x))
    assert fast.bfloat16()(x.bfloat16()).dtype == torch.bfloat16
    x.requires_grad_()
    assert_close(*(torch.autograd.grad(m(x).sum(), x) for m in (twin, model)))


class Tricky(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Conv2d(4, 4, 3, padding=1), nn.Conv2d(4, 4, 1)


class ReadsTheSumTwice(Tricky):
    def forward(self, x):
        y = self.a(x)
        return y.relu() * y


class AddsIntoAnAlias(Tricky):
    def forward(self, x):
        y = alias = self.a(x).relu()
        y += self.b(x)
        return alias


class ChangesTheInputBeforeTheAdd(Tricky):
    def forward(self, x):
        x = self.a(x)
        y = self.b(x)
        return y + x.mul_(2)


class Broadcasts(Tricky):
    def forward(self, x):
        return (self.a(x) + x.mean((2, 3), keepdim=True)).relu() + (self.b(x) + 1)


class Views(Tricky):
    def forward(self, x):
        return self.b(self.a(x).relu()).view(len(x), -1)


class ChecksTheType(Tricky):
    def forward(self, x):
        return self.a(x).relu() if isinstance(x, torch.Tensor) else self.b(x).relu()


class ChecksTheTypeElsewhere(Tricky):
    def forward(self, x):
        return self.a(x).relu() if torch.is_tensor(x) else self.b(x).relu()


class Counts(Tricky):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return self.a(x).relu() * self.calls


class Branches(Tricky):
    def forward(self, x):
        return self.a(x).relu() if x.sum() > 0 else self.b(x).relu()


@pytest.mark.parametrize("kind", Tricky.__subclasses__())
def test_optimize_keeps_the_meaning_of(kind):
    model, x = kind().eval(), torch.randn(2, 4, 5, 5)
    fast = tilewright.torch.optimize(model)
    assert_close([fast(x), fast(-x)], [model(x), model(-x)])


def test_optimize_keeps_hooks():
    model, seen = trained_network(), []
    model[1].register_forward_hook(lambda *arguments: seen.append(arguments[2].shape))
    tilewright.torch.optimize(model)(torch.randn(1, 3, 12, 12))
    assert seen == [(1, 8, 10, 10)]
