"""torch.fft under enable()."""

import itertools

import pytest
import torch

import tilewright as tw
import tilewright.torch

NAMES = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]


def operands(name, shape):
    torch.manual_seed(0)
    complex_types = [] if name in ("rfft", "ihfft") else [torch.complex64]
    return [torch.randn(shape, dtype=dtype) for dtype in [torch.float64, *complex_types]]


def taken_by_us(call):
    tw.torch.stats(reset=True)
    with tw.torch.enable():
        result = call()
    stats = tw.torch.stats()
    assert any(name.startswith("_fft") for name in stats["taken"])
    assert not stats["left"]
    return result


@pytest.mark.parametrize("name", NAMES)
def test_values_and_strides_are_pytorchs(name):
    function = getattr(torch.fft, name + "n")
    norms = itertools.cycle([None, "ortho", "forward", None])
    for x in operands(name, (4, 6, 9)):
        for view in (x, x.permute(2, 0, 1).conj(), x[:, ::2].mT):
            for dim in [(2,), (0,), (1, 2), (2, 0), (0, 1, 2), (2, 1, 0)]:
                options = {"dim": dim, "norm": next(norms)}
                expected = function(view, **options)
                actual = taken_by_us(lambda v=view, o=options: function(v, **o))
                torch.testing.assert_close(actual, expected, check_stride=True, msg=str(options))


@pytest.mark.parametrize("name", NAMES)
def test_gradients_are_pytorchs(name):
    def gradient(x):
        result = getattr(torch.fft, name + "2")(x, s=(4, 11))
        return torch.autograd.grad(result.abs().pow(3).sum(), x)[0]

    for x in operands(name, (2, 5, 8)):
        x.requires_grad_()
        actual, expected = taken_by_us(lambda x=x: gradient(x)), gradient(x)
        assert (actual - expected).norm() < 100 * torch.finfo(x.dtype).eps * expected.norm()


def test_stft_and_out():
    signal, window = torch.randn(1000), torch.hann_window(64)
    spectrum = taken_by_us(lambda: torch.stft(signal, 64, window=window, return_complex=True))
    restored = taken_by_us(lambda: torch.istft(spectrum, 64, window=window, length=1000))
    torch.testing.assert_close(restored, signal)
    out = torch.empty(501, dtype=torch.complex64)
    taken_by_us(lambda: torch.fft.rfft(signal, out=out))
    torch.testing.assert_close(out, torch.fft.rfft(signal), atol=1e-4, rtol=1e-5)


def test_other_calls_are_left_to_pytorch():
    with tw.torch.enable():
        resized = torch.fft.fft(torch.ones(4), out=torch.empty(0, dtype=torch.complex64))
        with pytest.raises(RuntimeError, match="Invalid number of data points"):
            torch.fft.fft(torch.ones(4), n=0)
    assert resized.tolist() == [4, 0, 0, 0]


def test_our_functions_work_under_torch_func():
    x = torch.randn(3, 8, dtype=torch.float64)
    mapped = torch.vmap(lambda line: tw.fft.dct(line, axis=0), in_dims=1)(x)
    torch.testing.assert_close(mapped, tw.fft.dct(x.T))
    matrix = tw.fft.dct(torch.eye(8, dtype=torch.float64), axis=0)
    for jacobian in (torch.func.jacfwd, torch.func.jacrev):
        torch.testing.assert_close(jacobian(tw.fft.dct)(x[0]), matrix)
