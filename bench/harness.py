"""Times our calls beside the peers', in one process and on the same data."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import tilewright.torch
from tilewright import _core

Call = Callable[[], Any]


@dataclass
class Contest:
    """One piece of work. Every call returns its result, and ours must match `expected()`."""

    ours: Call
    peers: dict[str, Call]
    expected: Call
    tolerance: float
    # For the rate and, if `peak_type` names the type whose peak applies, for the limit.
    operations: float = 0
    bytes: float = 0
    peak_type: str | None = None
    # Other ways to run our code, which are shown but are no peers.
    variants: dict[str, Call] = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    """`make` builds the data when the case's turn comes. Headline cases go into the chart."""

    name: str
    make: Callable[[], Contest]
    headline: bool = False
    routed: bool = False  # Whether ours is a call of PyTorch's, to be made under enable().


# Each module named suite_*.py has such a function, `cases`. It gets the thread count.
Suite = Callable[[int], Iterator[Case]]


@dataclass
class Result:
    name: str
    threads: int
    headline: bool
    seconds: float
    peers: dict[str, float]
    variants: dict[str, float]
    operations: float
    share_of_limit: float | None

    @property
    def best_peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def speedup(self) -> float:
        return self.peers[self.best_peer] / self.seconds


def _as_array(value: Any) -> Any:
    if hasattr(value, "detach"):
        value = value.detach()
        return (value if value.is_complex() else value.double()).numpy()
    value = np.asarray(value)
    return value.astype(np.complex128 if np.iscomplexobj(value) else np.float64)


def relative_error(actual: Any, expected: Any) -> float:
    if isinstance(expected, int):
        return float(actual != expected)
    if isinstance(expected, tuple | list):
        return max(relative_error(*pair) for pair in zip(actual, expected, strict=True))
    wanted = _as_array(expected)
    return float(np.linalg.norm(_as_array(actual) - wanted) / (np.linalg.norm(wanted) or 1))


def _best_time(call: Call, budget: float) -> float:
    best, calls, deadline = math.inf, 1, time.perf_counter() + budget
    while best == math.inf or time.perf_counter() < deadline:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        best = min(best, (time.perf_counter() - start) / calls)
        calls = 1 + int(1e-3 / best)
    return best


# These peers' threads spin for long after a call, and would slow the next contender.
_SPIN_SECONDS = {"OpenBLAS": 0.15, "MKL": 0.21}


def _setting(name: str, routed: bool) -> AbstractContextManager[Any]:
    return tilewright.torch.enable() if routed and name == "ours" else nullcontext()


def time_in_turns(
    calls: dict[str, Call], threads: int, seconds: float, routed: bool = False
) -> dict[str, float]:
    """The best time of each call over three rounds, or fewer for one that takes very long."""
    best = dict.fromkeys(calls, math.inf)
    for turn in range(3):
        for name, call in calls.items():
            if turn > 0 and best[name] * turn > 10 * seconds:
                continue
            with _setting(name, routed):
                best[name] = min(best[name], _best_time(call, seconds / 3))
            if threads > 1:
                time.sleep(_SPIN_SECONDS.get(name, 0.01))
    return best


_best_rates: dict[tuple[Any, int], float] = {}


def _rate(measure: Callable[[Any], float], argument: Any, threads: int) -> float:
    """The best so far, since a busy host can spoil any one measurement."""
    key = argument, threads
    _best_rates[key] = max(_best_rates.get(key, 0), measure(argument))
    return _best_rates[key]


def _limit_seconds(contest: Contest, threads: int) -> float | None:
    if contest.peak_type is None:
        return None
    computing = contest.operations / _rate(_core.measure_peak, contest.peak_type, threads)
    if contest.bytes / 5e9 < computing:  # No memory is that slow, so there is no need to measure.
        return computing
    size = round(2 ** (round(4 * math.log2(contest.bytes)) / 4))
    return max(computing, contest.bytes / _rate(_core.measure_read_bandwidth, size, threads))


def run_case(case: Case, threads: int, seconds: float) -> Result:
    contest = case.make()
    ours = {"ours": contest.ours, **contest.variants}
    expected = contest.expected()
    for name, call in ours.items():
        with _setting(name, case.routed):
            error = relative_error(call(), expected)
        if not error <= contest.tolerance:
            raise SystemExit(f"{case.name}: {name} is off by {error:.1e}")
    _limit_seconds(contest, threads)
    times = time_in_turns(ours | contest.peers, threads, seconds, case.routed)
    limit = _limit_seconds(contest, threads)
    return Result(
        case.name,
        threads,
        case.headline,
        times["ours"],
        {name: times[name] for name in contest.peers},
        {name: times[name] for name in contest.variants},
        contest.operations,
        limit and limit / times["ours"],
    )
