"""Random convolutions. Where our filters are prepared, oneDNN runs in its best form too."""

from functools import partial
from random import Random

import torch

import conv_peers
import tilewright as tw
from harness import Call, Case, Contest
from suite_matmul import TYPES
from sweep import NATIVE, as_numpy, native_call, size

MOST_OPERATIONS, MOST_ELEMENTS = 5e9, 2e7


def draw(random: Random, interface: str, threads: int) -> Case:
    kind = random.choices(("fp32", "bf16", "fp16"), (6, 3, 1))[0]
    while True:
        batch, channels, filters = size(random, 1, 32), size(random, 1, 1024), size(random, 4, 1024)
        height = size(random, 4, 256)
        width = random.choice((height, size(random, 4, 256)))
        kernel, stride = random.choice((1, 1, 3, 3, 3, 3, 5, 7)), random.choice((1, 1, 1, 2))
        dilation = 2 if kernel == 3 and random.random() < 0.1 else 1
        groups = random.choices((1, channels, 4), (7, 2, 1))[0]
        channels = -(-channels // groups) * groups
        filters = channels if groups == channels > 1 else -(-filters // groups) * groups
        pixels = batch * height * width
        operations = 2 * pixels * filters * channels // groups * kernel**2 // stride**2
        if operations <= MOST_OPERATIONS and pixels * (channels + filters) <= MOST_ELEMENTS:
            break
    geometry = stride, kernel // 2 * dilation, dilation, groups
    storage = random.choice((torch.contiguous_format, torch.channels_last))
    prepared = interface != "PyTorch" and random.random() < 0.5

    def make() -> Contest:
        dtype = TYPES[kind]
        x = torch.randn(batch, channels, height, width).to(dtype, memory_format=storage)
        w = torch.randn(filters, channels // groups, kernel, kernel)
        w, bias = w.to(dtype, memory_format=storage), torch.randn(filters).to(dtype)
        expected = torch.conv2d(x.float(), w.float(), bias.float(), *geometry)
        ours: Call = partial(torch.conv2d, x, w, bias, *geometry)
        peers = {"PyTorch": ours}
        if prepared and (kind == "fp32" or (kind == "bf16" and conv_peers.onednn_has_bfloat16())):
            peers["oneDNN"] = conv_peers.onednn(x, w, bias, *geometry)
        if interface == "NumPy":
            image, arguments = as_numpy(x), (as_numpy(w), as_numpy(bias), *geometry)
            ours = partial(tw.conv2d, image, *arguments)
            ours = partial(tw.Conv2d(*arguments), image) if prepared else ours
        elif interface in NATIVE:
            out = torch.empty_like(expected, dtype=dtype)
            ours = native_call(
                interface, "conv2d", out, threads, x, w, bias, out, geometry, prepared
            )
        return Contest(ours, peers, lambda: expected, 5e-6 if kind == "fp32" else 4e-3, operations)

    notes = [
        f"{kind} {batch}×{channels}×{height}×{width}>{filters}, {kernel}x{kernel}/{stride}",
        "dilated" * (dilation > 1),
        f"{groups} groups" * (groups > 1),
        "NHWC" if storage == torch.channels_last else "NCHW",
        "prepared" * prepared,
    ]
    return Case(", ".join(filter(None, notes)), make)
