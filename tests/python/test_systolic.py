import csv
import json
import os
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilewright as tw

CONFIG = """[general]
run_name = small

[architecture_presets]
ArrayHeight:  4
ArrayWidth:   8
IfmapSramSzkB: 64
Dataflow : os
"""
GEMM = "Layer,M,N,K,\r\nfirst,10,20,30,\r\n"
CONV = (
    "Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, Num Filter,"
    " Strides,\nConv1 , 10, 9, 3, 3, 2, 5, 2,\n"
)


@pytest.fixture
def command(build, tmp_path):
    """Runs a subcommand in an empty folder, and gives its JSON or, if it `fails`, its message."""

    def run(line, *, fails=False, **environment):
        result = subprocess.run(
            [build / "tilewright", "systolic", *line.split(), "--json"],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert (result.returncode > 0) if fails else (result.returncode == 0), result.stderr
        return result.stderr if fails else json.loads(result.stdout)

    return run


@pytest.fixture
def simulate(command, tmp_path):
    def run(topology, config=CONFIG, options="", *, fails=False):
        (tmp_path / "net.csv").write_bytes(topology.encode())
        (tmp_path / "array.cfg").write_bytes(config.encode())
        line = f"simulate --config array.cfg --topology net.csv -o out {options}"
        return command(line, fails=fails)

    return run


@given(st.sampled_from([np.int8, np.int16, np.int32]), st.tuples(*[st.integers(0, 40)] * 3))
def test_values_are_exact_and_wrap(dtype, shape):
    m, n, k = shape
    random, limits = np.random.default_rng(shape), np.iinfo(dtype)
    a = random.integers(limits.min, limits.max, (m, k), dtype, endpoint=True)[::-1]
    b = random.integers(limits.min, limits.max, (n, k), dtype, endpoint=True).T
    output = tw.systolic.matmul(a, b, rows=3, cols=5).output
    np.testing.assert_array_equal(output, a.astype(np.int32) @ b.astype(np.int32), strict=True)


def test_long_int8_sums_wrap():
    a = np.full((2, 140_000), -128, np.int8)
    assert (tw.systolic.matmul(a, a.T).output == 140_000 * 128 * 128 - 2**32).all()


def test_cost_of_one_tile():
    a = np.ones((16, 16), np.int8)
    run = tw.systolic.matmul(a, a)
    assert (run.cycles, run.last_multiply_cycle, run.utilization) == (48, 46, 1 / 3)


def test_bad_operands_are_refused():
    a = np.ones((2, 3), np.int8)
    with pytest.raises(ValueError, match="M×K and K×N"):
        tw.systolic.matmul(a, a)
    with pytest.raises(TypeError, match="float64"):
        tw.systolic.matmul(a, np.ones((3, 2)))
    with pytest.raises(ValueError, match="1 to 4096"):
        tw.systolic.matmul(a, a.T, rows=10**9)


def test_verilog_on_four_by_four(command, tmp_path):
    report = command("verify --rows 4 --cols 4 --vcd waves.vcd --resources used.json")
    first = report["products"][0]
    assert (first["k"], first["last_multiply_cycle"], first["cycles"]) == (4, 10, 12)
    assert (report["resources"]["dsps"], report["resources"]["latches"]) == (16, 0)
    assert "s_axis_tvalid" in (tmp_path / "waves.vcd").read_text()
    assert "DSP48E1" in (tmp_path / "used.json").read_text()


@pytest.mark.parametrize(("rows", "cols", "dtype"), [(5, 3, "int16"), (1, 2, "int32")])
def test_verilog_on_other_arrays(command, rows, cols, dtype):
    report = command(f"verify --rows {rows} --cols {cols} --dtype {dtype} --seed {rows}")
    shapes = {(product["m"], product["n"], product["k"]) for product in report["products"]}
    assert {(rows + 1, 1, rows + 1), (1, rows + 1, 1)} <= shapes


def test_generated_kernel_and_host_build(command, tmp_path):
    command("generate --rows 3 --cols 7 --dtype int16 -o .")
    verilog = (tmp_path / "rtl/systolic_array.v").read_text()
    assert all(f"parameter {text}" in verilog for text in ("ROWS = 3", "COLS = 7", "WIDTH = 16"))
    subprocess.run(["make", "hls", "host", "CXXFLAGS=-Werror"], cwd=tmp_path, check=True)
    host = subprocess.run(
        [tmp_path / "out/host", "absent.xclbin"], capture_output=True, check=False
    )
    assert b"cannot read absent.xclbin" in host.stderr


def test_generate_overwrites_only_when_asked(command, tmp_path):
    mine = tmp_path / "sim/testbench.cpp"
    mine.parent.mkdir()
    mine.write_text("mine")
    assert "--force" in command("generate -o .", fails=True)
    assert (mine.read_text(), list(tmp_path.iterdir())) == ("mine", [mine.parent])
    command("generate -o . --force")
    assert mine.read_text() != "mine"


def test_absurd_sizes_and_missing_tools_are_named(command, tmp_path):
    assert "--rows" in command("generate --rows 100000 -o .", fails=True)
    assert "--cols" in command("verify --cols 0", fails=True)
    assert "needs verilator" in command("verify", fails=True, PATH=str(tmp_path))


# The cycles are those that SCALE-Sim 3 reports for these files.
@pytest.mark.parametrize(
    ("dataflow", "gemm", "conv"), [("os", 359, 139), ("ws", 575, 169), ("is", 543, 284)]
)
def test_cycles_equal_scalesim(simulate, tmp_path, dataflow, gemm, conv):
    for topology, cycles in ((GEMM, gemm), (CONV, conv)):
        report = simulate(topology, CONFIG.replace(": os", f": {dataflow}"), "--schedule scalesim")
        with (tmp_path / "out/COMPUTE_REPORT.csv").open() as file:
            (row,) = csv.DictReader(file)
        assert (row["LayerID"], row["Total Cycles"]) == ("0", str(cycles))
        assert report["not_modelled"] == ["IfmapSramSzkB"]


def test_convolutions_become_products(simulate):
    def shapes(topology):
        return [(layer["m"], layer["n"], layer["k"]) for layer in simulate(topology)["layers"]]

    assert shapes(CONV) == [(16, 5, 18)]
    assert shapes(CONV.replace("Conv1", "DP1")) == [(16, 5, 9)] * 2


def test_columns_are_found_by_name(simulate):
    report = simulate('\ufeffK, n ,Layer,M,Batch\n\n30,20,"a, b",10,4\n,,,\n')
    assert report["layers"] == [simulate(GEMM)["layers"][0] | {"name": "a, b"}]
    assert "column Batch" in report["not_modelled"]


@pytest.mark.parametrize("separator", [";", "\t"])
def test_spreadsheet_exports_read_alike(simulate, separator):
    saved = GEMM.replace("10", '"10 "').replace("20", "20.0").replace("30", "3E+01")
    assert simulate(f"sep=,\n{saved}".replace(",", separator)) == simulate(GEMM)


def test_names_stay_text(simulate, tmp_path):
    simulate('Layer,M,N,K\n"=f(""<b>"",&é)",1,2,3\n')
    with (tmp_path / "out/COMPUTE_REPORT.csv").open(encoding="utf-8") as file:
        assert next(csv.DictReader(file))["Layer Name"] == '\'=f("<b>",&é)'
    assert (
        '=f("<b>",&é)' in ElementTree.parse(tmp_path / "out/utilization.svg").getroot().itertext()
    )


@pytest.mark.parametrize(
    ("topology", "config", "message"),
    [
        (GEMM + "x,1,2.5,3", CONFIG, "net.csv:3: N is '2.5'"),
        (GEMM + "x,1,2.000,3", CONFIG, "net.csv:3: N is '2.000'"),
        (GEMM + "x,1,2", CONFIG, "net.csv:3: K is ''"),
        (GEMM + "x,1,024,2,3", CONFIG, "net.csv:3: there are more fields"),
        (GEMM + '"x,1,2,3', CONFIG, "net.csv:3: a quotation mark"),
        (GEMM + "x" + ",999999999" * 3, CONFIG, "net.csv:3: systolic: sizes overflow"),
        (CONV + "x,2,2,3,3,1,1,1", CONFIG, "net.csv:3: the filter is larger"),
        (GEMM + "Total,10,20,30", CONFIG, "net.csv:3: this looks like a sum"),
        ("x,1,2,3", CONFIG, "net.csv:1: the header needs"),
        ("Layer,M,N,K", CONFIG, "net.csv: there are no layers"),
        (GEMM, CONFIG.replace(" 8", " 99999999"), "array.cfg:6: ArrayWidth is '99999999'"),
        (GEMM, CONFIG.replace(": os", ": rs"), "array.cfg:8: Dataflow is 'rs'"),
        (GEMM, CONFIG + "rubbish", "array.cfg:9: expected"),
        (GEMM, CONFIG + "arraywidth = 2", "array.cfg:9: arraywidth is set twice"),
        (GEMM, "", "array.cfg: [architecture_presets] has no ArrayHeight"),
    ],
)
def test_malformed_files_are_located(simulate, tmp_path, topology, config, message):
    assert message in simulate(topology, config, fails=True)
    assert not (tmp_path / "out").exists()


def test_sweep_ranks_by_cycles(command, tmp_path):
    (tmp_path / "net.csv").write_text("Layer,M,N,K\nthin,10000,2,1\n")
    ranking = command("sweep --topology net.csv --budget 64 --top 5")["ranking"]
    assert (ranking[0]["rows"], ranking[0]["cols"], ranking[0]["dataflow"]) == (1, 64, "is")
    cycles = [entry["cycles"] for entry in ranking]
    assert (len(cycles), cycles) == (5, sorted(cycles))
