"""Classifies an image with a pretrained ResNet, before and after `tilewright.torch.optimize`.

Needs `pip install timm matplotlib`, and downloads the weights on its first run.
"""

import argparse
import sys
import time

import timm
import torch
from matplotlib import cbook
from PIL import Image
from timm.data import ImageNetInfo, create_transform, resolve_model_data_config

import tilewright.torch

MODELS = ["timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"]


def best_times(models: list[torch.nn.Module], x: torch.Tensor, repeats: int) -> list[float]:
    """Alternates the models, so that both meet the same conditions."""
    best = [float("inf")] * len(models)
    for _ in range(repeats):
        for index, model in enumerate(models):
            start = time.perf_counter()
            model(x)
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def compare(name: str, image: Image.Image, batch: int, repeats: int) -> bool:
    """Prints the classes and the times. Returns whether both models give the same top five."""
    model = timm.create_model(f"hf_hub:{name}", pretrained=True).eval()
    fast = tilewright.torch.optimize(model)
    x = create_transform(**resolve_model_data_config(model))(image).repeat(batch, 1, 1, 1)
    with torch.inference_mode():
        eager_top, fast_top = (m(x)[0].softmax(0).topk(5) for m in (model, fast))
        eager_time, fast_time = best_times([model, fast], x, repeats)

    print(f"{name}, batch {batch}, threads: {torch.get_num_threads()}")
    labels = ImageNetInfo()
    for probability, index in zip(fast_top.values, fast_top.indices, strict=True):
        print(f"  {probability:6.1%}  {labels.index_to_description(int(index))}")
    same = torch.equal(eager_top.indices, fast_top.indices)
    print(f"  PyTorch {eager_time * 1e3:.1f} ms, Tilewright {fast_time * 1e3:.1f} ms: ", end="")
    print(f"{eager_time / fast_time:.2f}x, with {'the same' if same else 'OTHER'} top five classes")
    return same


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", help="default: a photograph that comes with matplotlib")
    parser.add_argument("--models", nargs="+", default=MODELS, help="timm models on Hugging Face")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    path = options.image or cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)
    image = Image.open(path).convert("RGB")
    agreed = [compare(name, image, options.batch, options.repeats) for name in options.models]
    sys.exit(0 if all(agreed) else 1)


if __name__ == "__main__":
    main()
