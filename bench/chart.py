"""Draws the README's chart: our speed over the fastest peer's."""

from pathlib import Path

import matplotlib.pyplot as plt

import tilewright as tw
from harness import Result


def draw(results: list[Result], path: Path) -> None:
    threads = min(result.threads for result in results)
    shown = [result for result in results if result.headline and result.threads == threads]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tilewright", "font.size": 9})
    figure, axes = plt.subplots(figsize=(10, 0.9 + 0.27 * len(shown)), layout="constrained")
    speedups = [result.speedup for result in shown]
    # Bars grow from 1, which is a tie.
    bars = axes.barh([result.name for result in shown], [s - 1 for s in speedups], left=1)
    for bar, result in zip(bars, shown, strict=True):
        limit = f", {result.share_of_limit:.0%} of the limit" if result.share_of_limit else ""
        label = f" {result.speedup:.2f}× {result.best_peer}{limit}"
        axes.text(max(result.speedup, 1), bar.get_y() + bar.get_height() / 2, label, va="center")
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(0.9, *speedups), 5 * max(speedups))
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.invert_yaxis()
    axes.margins(y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    cpu = tw.cpu_info()
    axes.set_title(f"Speed over the fastest peer ({cpu['name']}, {cpu['isa']}, threads: {threads})")
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
