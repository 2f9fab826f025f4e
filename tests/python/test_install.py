"""Each way to install, checked with the README's examples outside the checkout."""

import json
import re
import sys
import tarfile
from pathlib import Path

import pytest

from programs import ROOT, examples, run

PRODUCT = "19 22 43 50\n"


def check_find_package(prefix, folder):
    (folder / "main.cpp").write_text(examples("README.md", "cpp")[0])
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(app CXX)\n"
        "find_package(tilewright REQUIRED)\n"
        "add_executable(app main.cpp)\ntarget_link_libraries(app tilewright::tilewright)\n"
    )
    run("cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=folder)
    run("cmake", "--build", "out", cwd=folder)
    assert run(folder / "out/app") == PRODUCT


def check_pkg_config(prefix, folder):
    (folder / "main.c").write_text(examples("README.md", "c")[0])
    search_path = next(prefix.glob("**/pkgconfig"))
    flags = run("pkg-config", "--cflags", "--libs", "tilewright", PKG_CONFIG_PATH=search_path)
    run("cc", "main.c", *flags.split(), f"-Wl,-rpath,{search_path.parent}", cwd=folder)
    assert run(folder / "a.out") == PRODUCT


def by_cmake(build, folder):
    run("cmake", "--install", build, "--prefix", folder)
    return folder


def packaged(build, folder, generator, pattern):
    run("cpack", "--config", build / "CPackConfig.cmake", "-G", generator, "-B", folder)
    return next(folder.glob(pattern))


def from_archive(build, folder):
    archive = packaged(build, folder, "TGZ", "*.tar.gz")
    run("tar", "xf", archive, "--strip-components=1", cwd=folder)
    return folder


def from_debian_package(build, folder):
    package = packaged(build, folder, "DEB", "*.deb")
    assert "libcsv" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, folder)
    return folder / "usr"


@pytest.mark.parametrize(
    "install", [by_cmake, from_archive, pytest.param(from_debian_package, marks=pytest.mark.slow)]
)
def test_library_and_command(install, build, tmp_path):
    prefix = install(build, tmp_path / "installed")
    check_find_package(prefix, tmp_path)
    check_pkg_config(prefix, tmp_path)
    workload = ("matmul", "--shape", "9x9x9", "--seconds", "0", "--json")
    assert json.loads(run(prefix / "bin/tilewright", "bench", *workload))["results"][0]["correct"]


def sdist(folder, _variables):
    run(Path(sys.executable).with_name("uv"), "build", "--sdist", "--out-dir", folder, ROOT)
    archive = next(folder.glob("*.tar.gz"))
    with tarfile.open(archive) as files:
        assert not any(
            Path(name).parts[1].startswith(("build", ".venv")) for name in files.getnames()
        )
    return archive


def wheel(folder, variables):
    """Built from the sdist, as a package index's would be."""
    source = sdist(folder, variables)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, source, **variables)
    return next(folder.glob("*.whl"))


def repository(_folder, _variables):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize(
    "source",
    [wheel, *(pytest.param(source, marks=pytest.mark.slow) for source in (sdist, repository))],
)
def test_python_package(source, build, tmp_path):
    # With the flags and relative paths of `build`, the compiler cache has most of the objects.
    shared = "CMAKE_CXX_COMPILER(?:_LAUNCHER)?|TILEWRIGHT_WERROR|TILEWRIGHT_ONLY_ISA"
    options = re.findall(f"^(?:{shared}):.*", (build / "CMakeCache.txt").read_text(), re.MULTILINE)
    variables = {
        "CMAKE_ARGS": " ".join(f"-D{option}" for option in options),
        "SKBUILD_BUILD_DIR": "build",
        "CCACHE_BASEDIR": tmp_path,
        "TMPDIR": tmp_path,
        "PIP_NO_CACHE_DIR": 1,
    }
    site, package = tmp_path / "site", source(tmp_path, variables)
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, package, **variables)
    script = examples("README.md", "python")[0] + "print(tilewright.__file__)"
    output = run(sys.executable, "-c", script, cwd=tmp_path, PYTHONPATH=site)
    assert "'addmm': 1" in output
    assert str(site) in output
