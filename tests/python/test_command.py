import json
import subprocess

import pytest


@pytest.fixture
def command(build):
    def run(*arguments):
        return subprocess.run([build / "tilewright", *arguments], capture_output=True, text=True)

    return run


def test_info(command):
    report = json.loads(command("info", "--json").stdout)
    limits = report["limits"][0]
    assert report["isa"] in ("portable", "avx2", "avx512", "avx512_bf16")
    assert set(limits["peak_gops"]) == {"float32", "float64", "bfloat16", "int8"}
    assert min(limits["read_gbps"].values()) > 0


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        ("matmul --shape 5x70x33 --dtype bf16 int8 --b columns packed", 4),
        ("attention --shape 1x4x50x70x16 --kv-heads 2 --causal --window 9 --backward", 1),
        ("--only 16x16x16,", 1),
    ],
)
def test_bench_checks_and_times_a_shape(command, arguments, count):
    results = json.loads(command("bench", *arguments.split(), "--json", "--seconds", "0").stdout)[
        "results"
    ]
    assert len(results) == count
    assert all(result["correct"] and result["seconds"] > 0 for result in results)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("matmul --shape 4x4", "'4x4' is not MxKxN"),
        ("matmul --shape 4x0x4", "sizes of at least 1"),
        ("matmul --shape 4x4x4 --dtype fp8", "'fp8' is not a type"),
        ("matmul --shape 900000000x900000000x1", "overflow"),
        ("attention --shape 1x4x5x5x8 --kv-heads 3", "do not divide"),
        ("--only nothing", "no workload's name holds 'nothing'"),
    ],
)
def test_bench_names_what_is_wrong(command, arguments, message):
    result = command("bench", *arguments.split())
    assert result.returncode == 1
    assert message in result.stderr
