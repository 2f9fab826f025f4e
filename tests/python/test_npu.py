"""tilewright.npu, and `tilewright npu` with the files that it reads and writes."""

import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from ml_dtypes import bfloat16

import tilewright as tw
from aie_stand_in import record_design

ROOT = Path(__file__).parents[2]
VERSION_1 = ROOT / "tests/npu/design_v1.json"


@pytest.fixture
def npu(build, tmp_path):
    def command(*arguments, status=0):
        words = [build / "tilewright", "npu", *map(str, arguments)]
        result = subprocess.run(words, capture_output=True, text=True, cwd=tmp_path)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return command


def operands(m, k):
    random = np.random.default_rng(0)
    return random.normal(size=(m, k)).astype(bfloat16), random.normal(size=k).astype(bfloat16)


@pytest.mark.parametrize(("device", "cores"), [("npu1", 1), ("npu1", 7), ("npu2", 32)])
def test_matvec_matches_fp64(device, cores):
    a, x = operands(301, 77)
    result = tw.npu.matvec(np.asfortranarray(a), x[::-1], device=device, cores=cores)
    a, x = a.astype(np.float64), x[::-1].astype(np.float64)
    assert result.output.dtype == np.float32
    assert np.all(abs(result.output - a @ x) <= 77 * 2.0**-24 * (abs(a) @ abs(x)))
    assert 52e-6 < result.estimated_seconds < 1e-4


def test_matvec_takes_tensors_and_a_tile():
    import torch

    a = torch.arange(6.0).reshape(2, 3).bfloat16().requires_grad_()
    result = tw.npu.matvec(a, torch.ones(3).bfloat16(), tile=(16, 2))
    assert torch.equal(result.output, torch.tensor([3.0, 12.0]))
    assert result.tile == (16, 2)


def test_matvec_names_what_is_wrong():
    a, x = operands(4, 6)
    with pytest.raises(TypeError, match="must be bfloat16"):
        tw.npu.matvec(a.astype(np.float32), x)
    with pytest.raises(ValueError, match="x of length K"):
        tw.npu.matvec(a, x[1:])
    with pytest.raises(ValueError, match="unknown device 'gpu'"):
        tw.npu.matvec(a, x, device="gpu")
    with pytest.raises(ValueError, match="bytes of memory"):
        tw.npu.matvec(a, x, tile=(128, 128))


def test_version_1_loads_runs_and_saves_unchanged(npu, tmp_path):
    report = json.loads(npu("run", VERSION_1, "--json", "--save", "again.json").stdout)
    assert (report["ok"], report["shape"], report["cores"]) == (True, [70, 50, 1], 2)
    assert report["max_error"] <= report["tolerance"] < 1e-4
    assert (tmp_path / "again.json").read_text() == VERSION_1.read_text()


def test_a_file_from_a_windows_editor_loads(npu, tmp_path):
    text = VERSION_1.read_text().replace('"depth":2', '"depth":2.0 /* edited */')
    (tmp_path / "design.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    npu("check", "design.json", "--save", "again.json")
    assert (tmp_path / "again.json").read_text() == VERSION_1.read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"fifos": [', '"fifos": ', "not valid JSON"),
        ('"version": 1', '"version": 2', "version is 2, but this program reads version 1"),
        ('"npu1"', '"npu9"', "unknown device 'npu9'"),
        ('"depth":2', '"depth":2.5', "fifos[0].depth must be a whole number"),
        ('"depth":2', '"depth":2,"depth":3', 'the key "depth" twice'),
        ('"depth":2', '"depth":40', "buffer descriptors, but the limit is 48"),
        ('"to_stream"', '"to_steam"', 'fifos[1] has the unknown key "to_steam"'),
        ('"links": [', '"links": ' + "[" * 100, "nests too deeply"),
        ("[[16,2],[32,32]", "[[8,2],[32,32]", "512 of 1024 elements are never read"),
        ("[[16,2],[32,32]", "[[32,32],[16,2]", "of the result is"),
        ('"x"', r'"x\"]); print(1) # <b>$(y)"', "ASCII letters, digits and underscores"),
    ],
)
def test_a_faulty_design_writes_nothing(npu, tmp_path, old, new, message):
    (tmp_path / "design.json").write_text(VERSION_1.read_text().replace(old, new))
    result = npu("emit", "design.json", "-o", "out", "--svg", "a.svg", "--save", "b.json", status=1)
    assert message in result.stderr
    assert os.listdir(tmp_path) == ["design.json"]


def test_json_lists_the_problems(npu):
    report = json.loads(npu("check", "--tile", "128x128", "--json", status=1).stdout)
    assert not report["ok"]
    assert "core (0, 2) needs 68096 bytes of memory" in report["problems"][0]


def test_the_picture_shows_every_stream(npu, tmp_path):
    npu("check", "--cores", 16, "--save", "design.json", "--svg", "array.svg")
    groups = ElementTree.parse(tmp_path / "array.svg").findall("{*}g[@fill]")
    drawn = {group[0].text.split(":")[0]: len(group) - 1 for group in groups}
    fifos = json.loads((tmp_path / "design.json").read_text())["fifos"]
    assert drawn == {fifo["name"]: len(fifo["consumers"]) for fifo in fifos}


@pytest.mark.parametrize("form", ["memcpy", "tasks", "iron"])
@pytest.mark.parametrize(
    "source",
    [
        ["--shape", "2100x40"],
        ["--cores", 11, "--device", "npu2"],
        ["--shape", "140x40x70", "--cores", 16],
        ["edited.json"],
    ],
)
def test_emitted_python_builds_the_same_design(npu, tmp_path, monkeypatch, form, source):
    (tmp_path / "edited.json").write_text(VERSION_1.read_text().replace('"x"', '"lambda"'))
    npu("emit", *source, "--form", form, "-o", "out")
    design = json.loads((tmp_path / "out/design.json").read_text())
    record = record_design((tmp_path / "out/design.py").read_text(), monkeypatch)

    def operands_of(shape):
        m, k, n = shape.values()
        return [(m * k, "bfloat16"), (k * n, "bfloat16"), (m * n, "float32")]

    assert record.device == design["device"]
    assert list(record.fifos.values()) == design["fifos"]
    assert record.links == design["links"]
    assert record.cores == design["cores"]
    assert record.sequence == design["sequence"]
    assert record.buffers == operands_of(design["padded"])
    assert record.kernels["tw_multiply"] == operands_of(design["tile"])


def test_the_makefile_builds_a_host_program_that_verifies(npu, tmp_path):
    npu("emit", "--shape", "5x20x30", "-o", ".")
    assert (tmp_path / "kernel.cpp").read_text() == (ROOT / "hw/npu/kernel.cpp").read_text()
    headers = {f"xrt/xrt_{name}.h" for name in ("bo", "device", "hw_context", "kernel")}
    stand_ins = dict.fromkeys(headers, "tests/npu/xrt_stand_in.hpp")
    for name, path in (stand_ins | {"aie_api/aie.hpp": "src/npu/host_vectors.hpp"}).items():
        (tmp_path / "include" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "include" / name).write_text(f'#include "{ROOT / path}"\n')
    compiler = tmp_path / "bin/clang++"
    compiler.parent.mkdir()
    compiler.write_text('#!/bin/sh\nexec c++ $(echo "$@" | sed "s/--target=aie2-[a-z-]*//")\n')
    compiler.chmod(0o755)
    settings = ["XILINX_XRT=.", "MLIR_AIE_DIR=.", "PEANO_INSTALL_DIR=.", "XRT_LIBS=build/kernel.o"]
    subprocess.run(["make", "build/kernel.o", "build/host", *settings], cwd=tmp_path, check=True)

    def host(**environment):
        words = [tmp_path / "build/host", "design.xclbin", "Makefile"]
        return subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert host().stdout == "PASS: 0 of 150 results are wrong\n"
    assert host(SKIP_ZERO="1").returncode == 1
