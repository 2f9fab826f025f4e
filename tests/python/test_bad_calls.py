"""Seeded random calls, each with one argument wrong."""

import random

import numpy as np
import pytest
import torch

from calls import CALLS, converted

HUGE = 2**70
NOT_A_NUMBER = ["one", [1.0, 2.0], 1j, object()]
NOT_A_COUNT = [*NOT_A_NUMBER, 1.5, -HUGE, HUGE]
NOT_A_NAME = ["", "fastest", "\0", "\ud800", 3, b"auto", ["auto"]]
NOT_A_SIZE = [*NOT_A_COUNT, 0, -2, -(2**63)]
CONV_OPTIONS = {
    "stride": [*NOT_A_SIZE, (), (1, 1, 1), None],
    "padding": [*NOT_A_COUNT, -1, (0, -1), 2**62, "full", None],
    "dilation": [*NOT_A_SIZE, 11, 2**62],
    "groups": [*NOT_A_SIZE, 3, 2**62],
    "activation": NOT_A_NAME,
    "algorithm": NOT_A_NAME,
}
LINE_OPTIONS = {"n": [*NOT_A_SIZE, 2**62], "axis": [*NOT_A_COUNT, 2, -3], "norm": NOT_A_NAME}
BAD_OPTIONS = {
    "matmul": {
        "alpha": NOT_A_NUMBER,
        "beta": NOT_A_NUMBER,
        "activation": NOT_A_NAME,
        "out_dtype": ["nothing", np.int8, torch.float64, 3, object],
    },
    "attention": {
        "attn_mask": ["mask", np.ones((70, 91), bool), torch.ones(70, 90, dtype=torch.int32)],
        "dropout_p": [*NOT_A_NUMBER, -0.1, 1.1, float("nan")],
        "scale": NOT_A_NUMBER,
        "softcap": [*NOT_A_NUMBER, -1, float("nan")],
        "window": [3, (1,), (1, 2, 3), (-2, 0), (1.5, 0), (-HUGE, 0), "ab"],
        "causal_align": NOT_A_NAME,
        "backend": NOT_A_NAME,
        "seed": [*NOT_A_NUMBER, 1.5],
        "query_starts": [[], [0], [1, 70], [0, 80, 70], [0, HUGE], [0.0, 70.0], 70],
    },
    "conv2d": CONV_OPTIONS | {"residual": ["sum", np.ones((2, 24, 18, 19), np.float32)]},
    "Conv2d": CONV_OPTIONS,
    "fft": LINE_OPTIONS,
    "rfftn": {
        "s": [(0, 4), (1, 2, 3, 4), (2**62,), (HUGE,), (1.5,), "s"],
        "axes": [(), (0, 0), (3,), (2**32,), (HUGE,), (0,) * 20, "all"],
        "norm": NOT_A_NAME,
    },
    "dct": LINE_OPTIONS | {"type": [*NOT_A_SIZE, 5, 2**32 + 2]},
    "fftconvolve": {"mode": NOT_A_NAME, "axes": [(), (0, 0), (2,), (HUGE,), (1.5,)]},
    "systolic": {"rows": [*NOT_A_SIZE, 4097], "cols": [*NOT_A_SIZE, 2**32 + 1]},
    "npu": {
        "device": NOT_A_NAME,
        "cores": [*NOT_A_SIZE, 17, 2**62],
        "tile": [(1,), (3, 3), (-32, 32), (2**62, 2**62), (HUGE, 32), "ab", 32],
    },
}
TAKE_OUT = ("matmul", "conv2d", "fft", "rfftn", "dct", "fftconvolve", "bigint")
# These convert any numbers, and take any shape, as SciPy's do.
TRANSFORMS = ("fft", "rfftn", "dct", "fftconvolve")


def bad_input(name, array, draw):
    is_tensor = isinstance(array, torch.Tensor)
    faults = [
        lambda: "text",
        lambda: [[1, 2], [3]],
        lambda: {"shape": array.shape},
        lambda: np.full(array.shape[-1], "text"),
        lambda: array[(None,) * 16],
        lambda: torch.ones(array.shape, device="meta"),
        lambda: torch.ones(array.shape[-1:]).to_sparse(),
    ]
    if name not in TRANSFORMS:
        faults += [
            lambda: np.ones(array.shape, draw.choice([np.uint8, np.complex64, "M8[s]", object])),
            lambda: torch.ones(array.shape, dtype=draw.choice([torch.uint8, torch.complex64])),
            lambda: (torch if is_tensor else np).broadcast_to(array[(0,) * array.ndim], (3,) * 6),
        ]
    return draw.choice(faults)()


def bad_output(result, draw):
    read_only = np.zeros_like(result)
    read_only.flags.writeable = False
    return draw.choice(
        [
            lambda: [],
            lambda: read_only,
            lambda: np.zeros_like(result[1:]),
            lambda: np.zeros(result.shape, np.int16),
            lambda: np.zeros(result.shape, result.dtype.newbyteorder()),
            lambda: np.lib.stride_tricks.as_strided(
                np.zeros_like(result), strides=(0,) * result.ndim
            ),
            lambda: torch.from_numpy(np.zeros_like(result[1:])),
            lambda: torch.from_numpy(np.zeros_like(result[:1])).expand(result.shape),
            lambda: torch.from_numpy(result).to("meta"),
        ]
    )()


@pytest.mark.parametrize("name", CALLS)
def test_ten_thousand_in_all_are_refused_and_write_nothing(name):
    function, valid = CALLS[name]
    options, result, draw = BAD_OPTIONS.get(name, {}), function(**valid), random.Random(name)
    out = np.zeros_like(result)
    if name in TAKE_OUT:
        valid = valid | {"out": out}
    # SciPy raises IndexError for an axis out of range.
    errors = (ValueError, TypeError, IndexError) if name in TRANSFORMS else (ValueError, TypeError)
    for _ in range(10_000 // len(CALLS) + 1):
        arguments = converted(valid, as_tensors=draw.random() < 0.5)
        key = draw.choice([*valid, *valid, *options])
        if key in options:
            arguments[key] = draw.choice(options[key])
        elif key == "out":
            arguments[key] = bad_output(result, draw)
        else:
            arguments[key] = bad_input(name, arguments[key], draw)
        try:
            function(**arguments)
        except errors:
            continue
        pytest.fail(f"{key}={arguments[key]!r:.200} is not refused")
    assert not out.any()
