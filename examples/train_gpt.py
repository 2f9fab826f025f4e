"""Trains a small GPT with dropout, with and without Tilewright, and plots both loss curves.

It learns to predict the bytes of Python's own documentation topics, so it downloads nothing.
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from pydoc_data.topics import topics

import matplotlib.pyplot as plt
import torch
from torch import Tensor, nn
from torch.nn import functional

import tilewright.torch

WIDTH, HEADS, LAYERS, DROPOUT = 128, 4, 2, 0.1


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.to_qkv = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.project = nn.Linear(WIDTH, WIDTH)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.to_qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        heads = functional.scaled_dot_product_attention(q, k, v, dropout_p=DROPOUT, is_causal=True)
        x = x + self.project(heads.transpose(1, 2).flatten(2))
        result: Tensor = x + self.feed_forward(x)
        return result


def train(use_tilewright: bool, steps: int, context: int) -> tuple[list[float], float, float]:
    """The losses, the seconds, and the process's peak memory in MB."""
    if use_tilewright:
        tilewright.torch.enable()
    torch.manual_seed(0)
    text = torch.tensor(list("\n".join(topics.values()).encode()))
    windows = text.unfold(0, context + 1, 1)[torch.randint(len(text) - context, (steps, 2))]
    embed, positions = nn.Embedding(256, WIDTH), nn.Parameter(torch.zeros(context, WIDTH))
    body = nn.Sequential(
        *(Block() for _ in range(LAYERS)), nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 256)
    )
    optimizer = torch.optim.AdamW([*embed.parameters(), positions, *body.parameters()], lr=3e-3)

    losses, start = [], time.perf_counter()
    for batch in windows:
        logits = body(embed(batch[:, :-1]) + positions)
        loss = functional.cross_entropy(logits.flatten(0, 1), batch[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return (
        losses,
        time.perf_counter() - start,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--context", type=int, default=1024)
    parser.add_argument("--plot", type=Path, default=Path("train_gpt.png"))
    arguments = parser.parse_args()

    for name, use_tilewright in (("PyTorch", False), ("Tilewright", True)):
        # A process for each, so that each has its own peak memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            losses, seconds, megabytes = pool.submit(
                train, use_tilewright, arguments.steps, arguments.context
            ).result()
        summary = (
            f"{name}: {seconds:.1f} s, peak memory {megabytes:.0f} MB, last loss {losses[-1]:.3f}"
        )
        print(summary)
        plt.plot(losses, label=summary)
    plt.xlabel("step")
    plt.ylabel("loss")
    plt.legend()
    plt.savefig(arguments.plot)
    print(f"Wrote {arguments.plot}")


if __name__ == "__main__":
    main()
