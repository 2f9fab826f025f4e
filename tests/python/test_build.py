"""What the build produces, and the README's examples against it as installed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def readme_example(language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]


def test_kernels_define_nothing_outside_their_namespace(build):
    """The linker could pick such a symbol for all callers, and crash CPUs without the ISA."""
    objects = list(build.glob("CMakeFiles/tilewright_avx*.dir/**/*.o"))
    if not objects:
        pytest.skip("this architecture has one instruction set")
    for path in objects:
        isa = path.relative_to(build).parts[1].removeprefix("tilewright_").removesuffix(".dir")
        symbols = run("nm", "--defined-only", "--extern-only", path).splitlines()
        assert [s for s in symbols if s.split()[1] in "TW" and f"{len(isa)}{isa}" not in s] == []


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", build, "--prefix", folder)
    return folder


def test_cpp_example_with_find_package(prefix, tmp_path):
    (tmp_path / "main.cpp").write_text(readme_example("cpp"))
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(app CXX)\n"
        "find_package(tilewright REQUIRED)\n"
        "add_executable(app main.cpp)\ntarget_link_libraries(app tilewright::tilewright)\n"
    )
    run("cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", "out", cwd=tmp_path)
    assert run(tmp_path / "out/app") == "19 22 43 50\n"


def test_c_example_with_pkg_config(prefix, tmp_path):
    (tmp_path / "main.c").write_text(readme_example("c"))
    folder = next(prefix.glob("**/pkgconfig"))
    flags = run(
        "pkg-config",
        "--cflags",
        "--libs",
        "tilewright",
        env=os.environ | {"PKG_CONFIG_PATH": str(folder)},
    )
    run("cc", "main.c", *flags.split(), f"-Wl,-rpath,{folder.parent}", cwd=tmp_path)
    assert run(tmp_path / "a.out") == "19 22 43 50\n"


def test_python_example():
    assert "'addmm': 1" in run(sys.executable, "-c", readme_example("python"))
