"""tilewright.fft against SciPy, and as SciPy's backend."""

import inspect
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.fft
import scipy.signal
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import tilewright as tw

FOURIER = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
TRIGONOMETRIC = ["dct", "idct", "dst", "idst"]
TRANSFORMS = [name + end for name in FOURIER for end in ("", "2", "n")] + [
    name + end for name in TRIGONOMETRIC for end in ("", "n")
]


def random_array(shape, dtype):
    rng = np.random.default_rng(1)
    values = 10 * rng.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 10j * rng.standard_normal(shape)
    return values.astype(dtype)


def assert_close(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    limit = 10 * np.finfo(expected.dtype).eps * np.linalg.norm(expected)
    assert np.linalg.norm(actual - expected) <= limit


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.data())
def test_matches_scipy(data):
    name = data.draw(st.sampled_from(FOURIER + TRIGONOMETRIC))
    types = ["f2", "f4", ">f8", "i4"] + ([] if name in ("rfft", "ihfft") else ["c8", "c16"])
    shape = data.draw(st.lists(st.integers(3, 20), min_size=1, max_size=3))
    x = random_array(shape, data.draw(st.sampled_from(types))).T[::-1]
    axes = data.draw(st.lists(st.integers(-x.ndim, -1), min_size=1, unique=True))
    lengths = [data.draw(st.sampled_from([-1, 2, 7, 24])) for _ in axes]
    options = {"norm": data.draw(st.sampled_from([None, "ortho", "forward"]))}
    if name in TRIGONOMETRIC:
        options["type"] = data.draw(st.integers(1, 4))
    if len(axes) == 1:
        options |= {"axis": axes[0], "n": None if lengths[0] < 0 else lengths[0]}
    else:
        name += "n"
        options |= {"axes": axes, "s": data.draw(st.sampled_from([None, lengths]))}
    assert_close(getattr(tw.fft, name)(x, **options), getattr(scipy.fft, name)(x, **options))


@pytest.mark.parametrize("name", TRANSFORMS)
def test_has_scipys_arguments(name):
    ours = getattr(tw.fft, name)
    defaults = [(p.name, p.default) for p in inspect.signature(ours).parameters.values()]
    theirs = inspect.signature(getattr(scipy.fft, name)).parameters.values()
    assert defaults == [(p.name, p.default) for p in theirs] + [("out", None)]
    assert pickle.loads(pickle.dumps(ours)) is ours


@pytest.mark.parametrize(
    ("name", "options", "error", "text"),
    [
        ("fft", {"n": 0}, ValueError, "invalid number of data points"),
        ("irfft", {"n": -3}, ValueError, "invalid number of data points"),
        ("fft", {"axis": 2}, IndexError, "out of range"),
        ("fft", {"norm": "o"}, ValueError, "Invalid norm value 'o'"),
        ("fft", {"workers": 0}, ValueError, "must not be zero"),
        ("fftn", {"axes": (0, -2)}, ValueError, "all axes must be unique"),
        ("fftn", {"axes": (5,), "s": (-1,)}, ValueError, "axes exceeds dimensionality"),
        ("fftn", {"axes": 1.5}, ValueError, "iterable of integers"),
        ("fftn", {"s": (1, 2, 3)}, ValueError, "more axes than are present"),
        ("rfftn", {"axes": ()}, ValueError, "at least 1 axis"),
        ("dct", {"type": 5}, ValueError, "type"),
    ],
)
def test_errors_are_scipys(name, options, error, text):
    for module in (scipy.fft, tw.fft):
        with pytest.raises(error, match=text):
            getattr(module, name)(np.ones((3, 4)), **options)


def test_a_length_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="over the limit"):
        tw.fft.fft(np.ones(4), n=2**70)


def test_out_may_be_the_input():
    x = random_array((6, 100), "c8")
    expected = scipy.fft.fft2(x)
    assert tw.fft.fft2(x, out=x) is x
    assert_close(x, expected)
    with pytest.raises(TypeError, match="must be complex64"):
        tw.fft.fft(x, out=np.empty(x.shape, "c16"))


def test_workers_do_not_change_the_bits():
    x = random_array(1 << 16, "c8")
    with tw.fft.set_workers(1):
        assert tw.fft.get_workers() == 1
        serial = tw.fft.fft(x)
    assert tw.fft.get_workers() == tw.get_num_threads()
    np.testing.assert_array_equal(tw.fft.fft(x, workers=-1), serial)


def test_the_backend_follows_scipys_workers(monkeypatch):
    asked = []
    monkeypatch.setattr(tw.fft, "fft", lambda x: asked.append(tw.fft.get_workers()))
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    with scipy.fft.set_backend(tw.fft):
        scipy.fft.fft(np.ones(4))
        with scipy.fft.set_workers(2), tw.fft.set_workers(5):
            scipy.fft.fft(np.ones(4))
    assert asked == [tw.get_num_threads(), 2]


def test_helpers():
    assert [tw.fft.next_fast_len(n) for n in (0, 11, 1009)] == [0, 12, 1024]
    assert [tw.fft.prev_fast_len(n) for n in (0, 11, 1009, 1024)] == [0, 10, 1008, 1024]
    assert tw.fft.fftshift(torch.arange(5)).tolist() == [3, 4, 0, 1, 2]
    assert tw.fft.ifftshift([3, 4, 0, 1, 2]).tolist() == [0, 1, 2, 3, 4]


def test_the_backend_takes_calls_and_declines_long_double():
    x = random_array(30, "f8")
    expected = scipy.fft.fht(x, 0.1, 0.5)
    tw.fft.clear_cache()
    with scipy.fft.set_backend(tw.fft, only=True):
        assert_close(scipy.fft.fht(x, 0.1, 0.5), expected)
    assert tw.fft.cache_info()["plans"] == 2
    with scipy.fft.set_backend(tw.fft):
        assert scipy.fft.fft(x.astype(np.longdouble)).dtype == np.clongdouble
    assert tw.fft.cache_info()["plans"] == 2


# Some of SciPy's tests compare threads or processes exactly, so all must have the same backend.
USE_BACKEND = """
import scipy.fft, tilewright.fft
scipy.fft.set_global_backend(tilewright.fft)
scipy.fft.register_backend("scipy")
"""
RUN_SUITE = """
import sys, pytest, tilewright.fft
status = pytest.main(["-q", "-x", "-p", "no:cacheprovider", "--assert=plain", sys.argv[1]])
sys.exit(status or tilewright.fft.cache_info()["plans"] == 0)
"""


def test_scipys_own_tests_pass_on_the_backend(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(USE_BACKEND)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    command = [sys.executable, "-c", RUN_SUITE, str(Path(scipy.fft.__file__).parent / "tests")]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-1000:]


CONVOLUTIONS = [((40,), (7,), None), ((9, 12), (4, 5), None), ((1, 9), (3, 4), -1)]


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize(("a_shape", "b_shape", "axes"), CONVOLUTIONS)
def test_convolution_matches_scipy(a_shape, b_shape, axes, mode):
    for a_type, b_type in [("f4", "f4"), ("f8", "c16")]:
        a, b = random_array(a_shape, a_type), random_array(b_shape, b_type)
        assert_close(
            tw.fft.fftconvolve(a, b, mode, axes), scipy.signal.fftconvolve(a, b, mode, axes)
        )


def tensor(shape, dtype):
    return torch.from_numpy(random_array(shape, dtype)).requires_grad_()


@pytest.mark.parametrize("name", FOURIER + TRIGONOMETRIC)
def test_tensors_have_gradients(name):
    function = getattr(tw.fft, name + "n")
    variants = [{}, {"s": (3, 7), "norm": "ortho"}, {"s": (4,), "axes": (0,), "norm": "forward"}]
    if name in TRIGONOMETRIC:
        variants += [{"type": 1}, {"type": 3}, {"type": 4}, {"orthogonalize": True}]
    for options in variants:
        for dtype in ["f8"] if name in ("rfft", "ihfft") else ["f8", "c16"]:
            x = tensor((5, 4), dtype)
            expected = function(x.detach().numpy().conj(), **options)
            assert_close(function(x.conj(), **options).detach().numpy(), expected)
            assert torch.autograd.gradcheck(
                lambda x, o=options: function(x, **o), x, fast_mode=True
            )
    assert torch.autograd.gradgradcheck(function, x, fast_mode=True)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_convolution_has_gradients(mode):
    for a_shape, b_shape, axes in CONVOLUTIONS:
        inputs = (tensor(a_shape, "f8"), tensor(b_shape, "c16"), mode, axes)
        assert torch.autograd.gradcheck(tw.fft.fftconvolve, inputs, fast_mode=True)


def test_writing_to_a_tensor_tells_autograd():
    weight, data = tensor(8, "c8"), torch.ones(8, dtype=torch.complex64)
    loss = (weight * data).abs().sum()
    tw.fft.fft(data, out=data)
    assert data.tolist() == [8] + [0] * 7
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_the_spectrogram_example_finds_the_chord(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "spectrogram.py"
    printed = subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True)
    assert min(abs(float(printed.split()[-2]) - pitch) for pitch in (440, 554, 659)) < 16
    assert (tmp_path / "spectrogram.png").read_bytes().startswith(b"\x89PNG")
