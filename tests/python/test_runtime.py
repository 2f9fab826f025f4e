import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import tilewright as tw


def run_python(code, **variables):
    clean = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    return subprocess.run(
        [sys.executable, "-c", code],
        env=clean | variables,
        capture_output=True,
        text=True,
        timeout=300,
    )


def test_import_leaves_torch_alone():
    code = "import sys, tilewright as tw; tw.matmul([1.0], [1.0]); print('torch' in sys.modules)"
    assert run_python(code).stdout == "False\n"


def test_the_first_call_on_tensors_may_be_a_compiled_one():
    code = """
import torch, tilewright as tw
square = torch.compile(lambda x: tw.matmul(x, x), backend="eager", fullgraph=True)
print(square(torch.ones(3)).item())
"""
    assert run_python(code).stdout == "3.0\n"


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"OMP_NUM_THREADS": "5,2"}, "'threads': 5"),
        ({"OMP_NUM_THREADS": "5", "TILEWRIGHT_NUM_THREADS": "3"}, "'threads': 3"),
        ({"TILEWRIGHT_NUM_THREADS": "many"}, "ValueError: TILEWRIGHT_NUM_THREADS: 'many'"),
        ({"TILEWRIGHT_MAX_ISA": "portable"}, "'isa': 'portable'"),
        ({"TILEWRIGHT_MAX_ISA": "sse9"}, "ValueError: TILEWRIGHT_MAX_ISA"),
        ({"TILEWRIGHT_VERBOSE": "1"}, "tilewright: matmul float64"),
    ],
)
def test_environment(variables, expected):
    result = run_python(
        "import tilewright as tw; print(tw.cpu_info()); tw.matmul([1.0], [1.0])", **variables
    )
    assert expected in result.stdout + result.stderr


def test_calls_release_the_gil():
    a, out = np.ones((2, 1500, 1500), np.float32)
    finished = threading.Event()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # Now only a call that releases the GIL lets this thread go on.
    try:
        thread = threading.Thread(target=lambda: (tw.matmul(a, a, out=out), finished.set()))
        thread.start()
        assert not finished.is_set()
        thread.join()
    finally:
        sys.setswitchinterval(interval)


def test_fork_after_threaded_calls_on_tensors():
    code = """
import os, signal, torch, tilewright as tw
torch.set_num_threads(2)
a = torch.randn(300, 300)
before = tw.matmul(a, a).numpy()
if os.fork() == 0:
    signal.alarm(60)
    os._exit(int((tw.matmul(a, a).numpy() != before).any()))
print(os.wait()[1])
"""
    assert run_python(code).stdout == "0\n"
