"""Every operation inside Python programs that have threads, fork, exit, or run out of memory."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from calls import all_results


def run_script(code):
    result = subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_threads_with_small_stacks_call_at_once():
    expected = all_results()
    usual = threading.stack_size(256 << 10)
    try:
        with ThreadPoolExecutor(6) as pool:
            assert list(pool.map(all_results, [False, True] * 6)) == [expected] * 12
    finally:
        threading.stack_size(usual)


def work_of_a_loader(batch):
    weights = torch.ones(200, 200)
    return all_results(as_tensors=batch[0]), float(torch.mm(weights, weights).sum())


def test_data_loader_workers_after_threaded_calls(enabled):
    expected = work_of_a_loader([True])
    loader = torch.utils.data.DataLoader(
        [False, True] * 2,
        collate_fn=work_of_a_loader,
        num_workers=2,
        multiprocessing_context="fork",
        timeout=120,
    )
    assert list(loader) == [expected] * 4


def test_exit_while_daemon_threads_are_in_calls():
    code = """
import atexit, threading, time, calls, tilewright as tw

def repeat(function, arguments):
    while True:
        function(**arguments)

class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)  # The threads' calls end while the interpreter is being torn down.

slow, expected = Slow(), calls.all_results()
atexit.register(lambda: print(calls.all_results() == expected))
for call in [*calls.CALLS.values(), (tw.bigint.multiply, {"a": 3**99999, "b": 5**99999})]:
    threading.Thread(target=repeat, args=call, daemon=True).start()
time.sleep(0.1)
"""
    assert run_script(code) == "True\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_memory_cap_gives_memory_errors_and_then_the_right_results():
    code = """
import resource, numpy as np, calls, tilewright as tw

def capped(room, function, arguments):
    with open("/proc/self/statm") as pages:
        used = int(pages.read().split()[0]) * resource.getpagesize()
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + room, before[1]))
    try:
        return function(**arguments)
    except MemoryError:
        return None
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)

tw.set_num_threads(3)
results, refusals = [], 0
for call in calls.CALLS.values():
    tw.release_scratch()
    room = 0
    while (result := capped(room, *call)) is None:
        room, refusals = room + (64 << 10), refusals + 1
    results.append(result.tobytes())
print(results == calls.all_results(), refusals > 0)
"""
    assert run_script(code) == "True True\n"
