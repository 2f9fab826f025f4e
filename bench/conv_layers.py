"""The convolutions of three networks at 224×224, each with the number of times that it occurs."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple


class Layer(NamedTuple):
    channels: int
    filters: int
    side: int
    kernel: int = 1
    stride: int = 1
    groups: int = 1

    def __str__(self) -> str:
        stride = f"/{self.stride}" if self.stride > 1 else ""
        kind = " depthwise" if self.groups > 1 else ""
        kernel = f"{self.kernel}x{self.kernel}{stride}{kind}"
        return f"{kernel} {self.channels}>{self.filters} at {self.side}"

    def operations(self) -> int:
        """For one image, counted as if the convolution were direct."""
        outputs = self.filters * (self.side // self.stride) ** 2
        return 2 * outputs * self.channels // self.groups * self.kernel**2


def _vgg16() -> Iterator[Layer]:
    channels = 3
    for stage, filters in enumerate([64, 128, 256, 512, 512]):
        for _ in range(2 if stage < 2 else 3):
            yield Layer(channels, filters, 224 >> stage, 3)
            channels = filters


def _resnet50() -> Iterator[Layer]:
    yield Layer(3, 64, 224, 7, 2)
    channels, side = 64, 56
    for width, blocks in [(64, 3), (128, 4), (256, 6), (512, 3)]:
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            yield Layer(channels, width, side)
            yield Layer(width, width, side, 3, stride)
            yield Layer(width, 4 * width, side // stride)
            if block == 0:
                yield Layer(channels, 4 * width, side, 1, stride)
            channels, side = 4 * width, side // stride


def _mobilenet_v2() -> Iterator[Layer]:
    yield Layer(3, 32, 224, 3, 2)
    channels, side = 32, 112
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for filters, blocks, first_stride in stages:
        for stride in [first_stride] + [1] * (blocks - 1):
            wide = channels if filters == 16 else 6 * channels
            if wide > channels:
                yield Layer(channels, wide, side)
            yield Layer(wide, wide, side, 3, stride, wide)
            channels, side = filters, side // stride
            yield Layer(wide, filters, side)
    yield Layer(320, 1280, side)


VGG16, RESNET50, MOBILENET_V2 = Counter(_vgg16()), Counter(_resnet50()), Counter(_mobilenet_v2())
