"""Compares Tilewright with its peers. `make bench` runs this."""

import argparse
import dataclasses
import importlib
import json
import sys
import time
from pathlib import Path
from random import Random

import threadpoolctl
import torch

import sweep
import tilewright as tw
from harness import Case, Result, Suite, run_case

SUITES, SWEEPS = (
    sorted(path.stem.removeprefix(kind) for path in Path(__file__).parent.glob(f"{kind}*.py"))
    for kind in ("suite_", "sweep_")
)


def format_time(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.4g} {unit}"


def format_row(result: Result, width: int = 46) -> str:
    rate = f"{result.operations / result.seconds / 1e9:.1f}" if result.operations else "-"
    share = f"{result.share_of_limit:.0%}" if result.share_of_limit else "-"
    others = ", ".join(
        f"{name} {seconds / result.seconds:.2f}×"
        for name, seconds in (result.peers | result.variants).items()
    )
    return (
        f"{result.name:<{width}} {format_time(result.seconds):>10} {rate:>7} {share:>6}  {others}"
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"some of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument(
        "--only", nargs="+", default=[""], help="cases whose name holds any of these"
    )
    parser.add_argument("--headline", action="store_true", help="only the cases of the chart")
    parser.add_argument("--sweep", type=int, metavar="N", help="N random shapes of each operation")
    parser.add_argument("--seed", type=int, default=Random().randrange(10**6), help="of the sweep")
    parser.add_argument("--seconds", type=float, help="for each contender (0.3; 0.03 in a sweep)")
    parser.add_argument("--json", type=Path, help="write the results here")
    parser.add_argument("--chart", type=Path, help="draw the headline cases here")
    arguments = parser.parse_args()
    known = SWEEPS if arguments.sweep else SUITES
    for unknown in set(arguments.suites) - set(known):
        parser.error(f"{unknown!r} is none of {', '.join(known)}")
    arguments.suites = arguments.suites or known
    arguments.seconds = arguments.seconds or (0.03 if arguments.sweep else 0.3)
    return arguments


def use_threads(threads: int) -> None:
    threadpoolctl.threadpool_limits(threads)
    torch.set_num_threads(threads)
    tw.set_num_threads(threads)
    # A new thread may share its parent's core until the system has seen both busy for a while.
    x, deadline = torch.ones(1 << 20), time.perf_counter() + 1
    while threads > 1 and time.perf_counter() < deadline:
        x.mul_(1)


def is_wanted(case: Case, arguments: argparse.Namespace) -> bool:
    named = any(text in case.name for text in arguments.only)
    return named and (case.headline or not arguments.headline)


def run_suites(arguments: argparse.Namespace) -> list[Result]:
    suites: list[Suite] = [
        importlib.import_module(f"suite_{name}").cases for name in arguments.suites
    ]
    results = []
    for threads in arguments.threads:
        use_threads(threads)
        print(f"{tw.cpu_info()['name']}, {tw.cpu_info()['isa']}, threads: {threads}")
        print(f"{'case':<46} {'time':>10} {'GOP/s':>7} {'limit':>6}  others' time over ours")
        for case in (case for suite in suites for case in suite(threads)):
            if is_wanted(case, arguments):
                results.append(run_case(case, threads, arguments.seconds))
                print(format_row(results[-1]), flush=True)
    return results


def run_sweep(operation: str, arguments: argparse.Namespace) -> list[Result]:
    module = importlib.import_module(f"sweep_{operation}")
    random, cases, threads_in_use = Random(arguments.seed), [], 0
    results: list[Result] = []
    for _ in range(arguments.sweep):
        interface = random.choice(getattr(module, "INTERFACES", sweep.INTERFACES))
        threads = random.choice(arguments.threads)
        case = module.draw(random, interface, threads)
        name = f"{case.name}; {interface} on {threads}"
        cases.append((threads, Case(name, case.make, routed=interface == "PyTorch")))
    for threads, case in sorted(cases, key=lambda entry: entry[0]):
        if not is_wanted(case, arguments):
            continue
        if threads != threads_in_use:
            use_threads(threads_in_use := threads)
        if sys.stderr.isatty():
            print(f"{operation}: {len(results)} of {len(cases)}", end="\r", file=sys.stderr)
        torch.manual_seed(arguments.seed)
        results.append(run_case(case, threads, arguments.seconds))
    print(f"{operation}, seed {arguments.seed}, worst first: time, GOP/s, others' time over ours")
    for result in sorted(results, key=lambda result: result.speedup):
        print(format_row(result, max(len(result.name) for result in results)))
    if results:
        print(sweep.summarise(operation, results), flush=True)
    return results


def main() -> None:
    arguments = parse_arguments()
    if arguments.sweep:
        results = [result for name in arguments.suites for result in run_sweep(name, arguments)]
    else:
        results = run_suites(arguments)
    if arguments.json:
        arguments.json.write_text(json.dumps([dataclasses.asdict(r) for r in results], indent=1))
    if arguments.chart and any(result.headline for result in results):
        import chart

        chart.draw(results, arguments.chart)


if __name__ == "__main__":
    main()
