"""What the object files define, and what the libraries export."""

import re

import pytest

import tilewright as tw
from programs import ROOT, run

# What tilewright_mpi takes from the core library.
FOR_MPI = {"c_api", "plan_fft", "status_of_current_exception", "together"}


def test_kernels_define_nothing_outside_their_namespace(build):
    """The linker could pick such a symbol for all callers, and crash CPUs without the ISA."""
    objects = list(build.glob("CMakeFiles/tilewright_avx*.dir/**/*.o"))
    if not objects:
        pytest.skip("this architecture has one instruction set")
    for path in objects:
        isa = path.relative_to(build).parts[1].removeprefix("tilewright_").removesuffix(".dir")
        symbols = run("nm", "--defined-only", "--extern-only", path).splitlines()
        assert [s for s in symbols if s.split()[1] in "TW" and f"{len(isa)}{isa}" not in s] == []


def exported_names(library):
    """Without their parameters and ABI tags."""
    symbols = run("nm", "--dynamic", "--defined-only", "--demangle", library).splitlines()
    return {re.split(r"[(\[]", line.split(" ", 2)[2])[0] for line in symbols}


def test_the_shared_libraries_export_the_public_api_alone(build):
    headers = "".join(path.read_text("utf-8") for path in ROOT.glob("include/**/*.h*"))
    code = re.sub(r"//.*|/\*(?s:.*?)\*/", "", headers)
    declared = set(re.findall(r"(\w+)(?:=?\(| [{:])", code)) | FOR_MPI
    exported = set().union(*map(exported_names, build.glob("libtilewright*.so")))
    for name in exported:
        own_name = re.sub(r"^(typeinfo|typeinfo name|vtable) for ", "", name)
        assert set(re.findall(r"\w+", own_name)) <= declared, name
    if (build / "libtilewright_mpi.so").exists():
        assert set(re.findall(r"\btw_\w+(?=\()", code)) <= exported


def test_the_python_module_exports_its_entry_point_alone():
    assert exported_names(tw._core.__file__) == {"PyInit__core"}
