"""Runs GPT-2 with and without Tilewright, and compares the text and the time.

Needs `pip install transformers`, and downloads openai-community/gpt2 (550 MB) on first use.
"""

import argparse
import contextlib
import statistics
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import tilewright.torch

MODEL = "openai-community/gpt2"


def seconds_for(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def generate(model: Any, prompt: torch.Tensor, count: int) -> tuple[list[int], float]:
    """Greedy tokens, and the median time for one."""
    stamps = []

    def stamp(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        stamps.append(time.perf_counter())
        return scores

    output = model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        do_sample=False,
        min_new_tokens=count,
        max_new_tokens=count,
        pad_token_id=model.config.eos_token_id,
        logits_processor=[stamp],
    )
    return output[0, -count:].tolist(), statistics.median(b - a for a, b in pairwise(stamps))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompt", default="The fastest way to multiply two matrices is")
    parser.add_argument("--tokens", type=int, default=40, help="how many to generate")
    parser.add_argument("--long-prompt", type=int, default=1024, help="tokens in the timed prompt")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--repeats", type=int, default=2, help="of the timed prompt")
    arguments = parser.parse_args()

    torch.set_num_threads(arguments.threads)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(
        MODEL, dtype=getattr(torch, arguments.dtype)
    ).eval()
    prompt = tokenizer(arguments.prompt, return_tensors="pt").input_ids
    long_prompt = prompt.repeat(1, arguments.long_prompt)[:, : arguments.long_prompt]

    def measure(runner: Any) -> tuple[list[int], float, float]:
        tokens, per_token = generate(runner, prompt, arguments.tokens)
        reading = min(
            seconds_for(lambda: runner(long_prompt, logits_to_keep=1))
            for _ in range(arguments.repeats)
        )
        return tokens, reading, per_token

    results = {}
    for name in ("PyTorch", "enable()", "enable() and optimize()"):
        runner = tilewright.torch.optimize(model) if "optimize" in name else model
        switch = contextlib.nullcontext() if name == "PyTorch" else tilewright.torch.enable()
        with switch, torch.inference_mode():
            tokens, reading, per_token = results[name] = measure(runner)
        _, base_reading, base_per_token = results["PyTorch"]
        print(f"{name}: {arguments.prompt + tokenizer.decode(tokens)!r}")
        print(
            f"  prompt of {long_prompt.numel()}: {reading:.2f} s ({base_reading / reading:.2f}×),"
            f" decoding {per_token * 1e3:.1f} ms a token ({base_per_token / per_token:.2f}×)"
        )
    print(tilewright.torch.stats())
    same = all(tokens == results["PyTorch"][0] for tokens, _, _ in results.values())
    print("The tokens are identical." if same else "The tokens differ.")
    if not same and arguments.dtype == "float32":
        raise SystemExit(1)


if __name__ == "__main__":
    main()
