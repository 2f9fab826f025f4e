"""One convolution in each peer, in the peer's best form."""

from functools import partial
from typing import Any

import ncnn
import torch
from torch import Tensor

import tilewright as tw
from conv_layers import Layer
from harness import Call


def onednn(x: Tensor, w: Tensor, bias: Tensor, *stride_padding_dilation_groups: int) -> Call:
    """Channels-last, with reordered filters, through the operator that Inductor calls."""
    stride, padding, dilation, groups = stride_padding_dilation_groups
    geometry = [padding] * 2, [stride] * 2, [dilation] * 2, groups
    x = x.contiguous(memory_format=torch.channels_last)
    packed = torch.ops.mkldnn._reorder_convolution_weight(w, *geometry, list(x.shape))
    operator = torch.ops.mkldnn._convolution_pointwise.default
    return partial(operator, x, packed, bias, *geometry, "none", [], "")


def onednn_has_bfloat16() -> bool:
    return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def ncnn_layer(layer: Layer, x: Tensor, w: Tensor, bias: Tensor, threads: int) -> Call:
    """In ncnn's own packed layout on both sides. It has no batches, so it repeats one image."""
    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_bf16_storage = False
    side = layer.side
    # The shapes (-23330) let ncnn pick its Winograd tile for this size.
    net.load_param_mem(
        "7767517\n2 2\n"
        f"Input input 0 1 x -23330=4,3,{side},{side},{layer.channels}\n"
        f"Convolution conv 1 1 x y -23330=4,3,{side},{side},{layer.filters} "
        f"0={layer.filters} 1={layer.kernel} 4={layer.kernel // 2} 5=1 6={w.numel()}\n"
    )
    weights = bytes(4) + w.numpy().tobytes() + bias.numpy().tobytes()
    net.load_model_mem(weights)
    lanes = {"portable": 4, "avx2": 8}.get(tw.cpu_info()["best_isa"], 16)
    planar = x[0].contiguous().numpy()
    image = ncnn.convert_packing(ncnn.Mat(planar).clone(), 1 if layer.channels % lanes else lanes)

    def run(borrowed_by_the_net: bytes = weights) -> Any:
        for _ in range(len(x)):
            result, extractor = ncnn.Mat(), net.create_extractor()
            extractor.input("x", image)
            extractor.extract("y", result, 1)
        return result

    expected = torch.conv2d(x[:1], w, bias, padding=layer.kernel // 2)[0]
    actual = torch.from_numpy(ncnn.convert_packing(run(), 1).numpy().copy())
    if (actual - expected).norm() > 1e-4 * expected.norm():
        raise SystemExit(f"ncnn computes something else for {layer}")
    return run
