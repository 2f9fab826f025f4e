"""Compares Tilewright with its peers. `make bench` runs this."""

import argparse
import dataclasses
import importlib
import json
from pathlib import Path

import threadpoolctl
import torch

import tilewright as tw
from harness import Result, Suite, run_case

SUITES = sorted(path.stem.removeprefix("suite_") for path in Path(__file__).parent.glob("suite_*"))


def format_time(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.4g} {unit}"


def format_row(result: Result) -> str:
    rate = f"{result.operations / result.seconds / 1e9:.1f}" if result.operations else "-"
    share = f"{result.share_of_limit:.0%}" if result.share_of_limit else "-"
    others = ", ".join(
        f"{name} {seconds / result.seconds:.2f}×"
        for name, seconds in (result.peers | result.variants).items()
    )
    return f"{result.name:<46} {format_time(result.seconds):>10} {rate:>7} {share:>6}  {others}"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"some of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument(
        "--only", nargs="+", default=[""], help="cases whose name holds any of these"
    )
    parser.add_argument("--headline", action="store_true", help="only the cases of the chart")
    parser.add_argument("--seconds", type=float, default=0.3, help="time for each contender")
    parser.add_argument("--json", type=Path, help="write the results here")
    parser.add_argument("--chart", type=Path, help="draw the headline cases here")
    arguments = parser.parse_args()
    for unknown in set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown!r}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    suites: list[Suite] = [
        importlib.import_module(f"suite_{name}").cases for name in arguments.suites or SUITES
    ]
    results = []
    for threads in arguments.threads:
        threadpoolctl.threadpool_limits(threads)
        torch.set_num_threads(threads)
        tw.set_num_threads(threads)
        print(f"{tw.cpu_info()['name']}, {tw.cpu_info()['isa']}, threads: {threads}")
        print(f"{'case':<46} {'time':>10} {'GOP/s':>7} {'limit':>6}  others' time over ours")
        for case in (case for suite in suites for case in suite(threads)):
            wanted = any(text in case.name for text in arguments.only)
            if wanted and (case.headline or not arguments.headline):
                results.append(run_case(case, threads, arguments.seconds))
                print(format_row(results[-1]), flush=True)
    if arguments.json:
        arguments.json.write_text(json.dumps([dataclasses.asdict(r) for r in results], indent=1))
    if arguments.chart and any(result.headline for result in results):
        import chart

        chart.draw(results, arguments.chart)


if __name__ == "__main__":
    main()
