"""Times published models with and without Tilewright, and compares their predictions.

Needs transformers, and downloads about 1.5 GB on first use.
"""

import argparse
import contextlib
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers
from matplotlib import cbook
from PIL import Image

import tilewright.torch

TEXT = (
    "The ferry left the harbour at dawn with forty passengers and a cargo of apples. "
    "By noon the wind had turned, and the captain chose the longer way around the island. "
    "Nobody complained, because the cook had made soup and the view of the cliffs was fine. "
    "They reached the northern town after dark, where the market had already closed. "
)


@dataclass(frozen=True)
class Workload:
    """`predict` runs the model, or a copy of it, and gives classes or tokens."""

    model: torch.nn.Module
    predict: Callable[[Any], torch.Tensor]


def _load(kind: Any, name: str) -> Any:
    return kind.from_pretrained(name, dtype=torch.float32).eval()


def _generating(inputs: Any, tokens: int, **options: Any) -> Callable[[Any], torch.Tensor]:
    options |= {"do_sample": False, "min_new_tokens": tokens, "max_new_tokens": tokens}
    return lambda model: model.generate(**inputs, **options)


def bert(name: str) -> Workload:
    """Fills in a masked word of 8 texts, which are padded to 128 tokens."""
    words = (2 * TEXT).split()
    texts = [" ".join([*words[: 12 * count], "[MASK] ."]) for count in range(2, 10)]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    inputs = tokenizer(texts, padding="max_length", max_length=128, return_tensors="pt")
    masked = inputs.input_ids == tokenizer.mask_token_id
    model = _load(transformers.AutoModelForMaskedLM, name)
    return Workload(model, lambda model: model(**inputs).logits[masked].argmax(-1))


def vit(name: str) -> Workload:
    """Classifies 4 images."""
    photo = Image.open(str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    inputs = processor([photo.rotate(90 * turns) for turns in range(4)], return_tensors="pt")
    model = _load(transformers.AutoModelForImageClassification, name)
    return Workload(model, lambda model: model(**inputs).logits.argmax(-1))


def whisper(name: str) -> Workload:
    """Encodes 30 s of a synthetic sound, and decodes 32 tokens."""
    seconds = np.arange(30 * 16000) / 16000
    sound = np.sin(2 * np.pi * 220 * seconds + 90 * np.sin(5 * seconds)) * np.sin(7 * seconds)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    inputs = extractor(sound, sampling_rate=16000, return_tensors="pt")
    model = _load(transformers.AutoModelForSpeechSeq2Seq, name)
    return Workload(model, _generating(inputs, 32, language="en"))


def t5(name: str) -> Workload:
    """Translates 4 sentences, for 32 tokens each."""
    texts = [f"translate English to German: {sentence}." for sentence in TEXT.split(". ")[:4]]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    return Workload(_load(transformers.AutoModelForSeq2SeqLM, name), _generating(inputs, 32))


def smollm(name: str) -> Workload:
    """Answers a prompt of about 100 tokens with 32."""
    chat = [{"role": "user", "content": f"{TEXT}Why did the ferry arrive late?"}]
    inputs = transformers.AutoTokenizer.from_pretrained(name).apply_chat_template(
        chat, add_generation_prompt=True, return_dict=True, return_tensors="pt"
    )
    return Workload(_load(transformers.AutoModelForCausalLM, name), _generating(inputs, 32))


WORKLOADS = {
    "google-bert/bert-base-uncased": bert,
    "google/vit-base-patch16-224": vit,
    "openai/whisper-tiny": whisper,
    "google-t5/t5-small": t5,
    "HuggingFaceTB/SmolLM2-135M-Instruct": smollm,
}
MODES = ("PyTorch", "enable()", "optimize()", "both")


def measure(name: str, rounds: int) -> dict[str, float]:
    """The best time of each mode, in turns."""
    workload = WORKLOADS[name](name)
    optimized = tilewright.torch.optimize(workload.model)
    best = dict.fromkeys(MODES, math.inf)
    expected = None
    for mode in rounds * MODES:
        model = optimized if mode in ("optimize()", "both") else workload.model
        routed = mode in ("enable()", "both")
        with tilewright.torch.enable() if routed else contextlib.nullcontext():
            start = time.perf_counter()
            with torch.inference_mode():
                predictions = workload.predict(model)
            best[mode] = min(best[mode], time.perf_counter() - start)
        expected = predictions if expected is None else expected
        if not torch.equal(predictions, expected):
            raise SystemExit(f"{name}: the predictions differ with {mode}")
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "only", nargs="*", default=[""], help="models whose name holds any of these"
    )
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    names = [name for name in WORKLOADS if any(text in name for text in arguments.only)]
    if not names:
        parser.error(f"the models are {', '.join(WORKLOADS)}")
    torch.set_num_threads(arguments.threads)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    def show(label: str, first: str, rest: list[str]) -> None:
        print(f"{label:<36}", *(f"{cell:>11}" for cell in [first, *rest]), flush=True)

    show("model", MODES[0], list(MODES[1:]))
    gains = []
    for name in names:
        own, *ours = measure(name, arguments.rounds).values()
        gains.append([own / seconds for seconds in ours])
        show(name, f"{own * 1e3:.0f} ms", [f"{gain:.2f}×" for gain in gains[-1]])
    means = map(statistics.geometric_mean, zip(*gains, strict=True))
    show("geometric mean", "", [f"{mean:.2f}×" for mean in means])


if __name__ == "__main__":
    main()
