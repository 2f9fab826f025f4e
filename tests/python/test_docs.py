"""The manual's examples run. Each page's setting defines the names that its examples leave open."""

import re
import shlex
import sys

from programs import ROOT, examples, run

PAGES = sorted(path.stem for path in (ROOT / "docs").glob("*.md"))

PYTHON_IMPORTS = "import numpy as np, scipy.fft, torch, tilewright.torch, tilewright as tw\n"
PYTHON_SETTINGS = {
    "attention": "q, k, v = np.ones((3, 1, 4, 16, 8))",
    "bigint": """
a, a_size, b_size = 12345, 3, 4
a_limbs, b_limbs, product = (np.ones(size, np.uint64) for size in (3, 4, 7))""",
    "conv": """
x, w, bias = (np.ones(shape, np.float32) for shape in [(1, 4, 8, 8), (4, 4, 3, 3), 4])
shortcut = x""",
    "fft": """
frames, photo, kernel = np.ones((3, 9, 9))
image, x = np.ones((8, 8), complex), torch.ones(8)""",
    "matmul": "x, w, b = np.ones((2, 3)), np.ones((4, 3)), np.ones(4)",
    "pytorch": "model = torch.nn.Linear(4, 4).eval()",
}

CPP_SETTINGS = {
    "attention": """
      const MutableView q = floats({2, 4}), k = floats({2, 4}), v = floats({2, 4});
      const MutableView out = floats({2, 4}), statistics = floats({2, 2}), grad_out = q;
      const MutableView grad_q = floats({2, 4}), grad_k = floats({2, 4}), grad_v = floats({2, 4});
    """,
    "bigint": "const Index a_size = 3, b_size = 4; bigint::Limb a[3]{}, b[4]{}, product[7];",
    "conv": """
      float *images = zeros<float>(8 * 64 * 56 * 56), *filters = zeros<float>(128 * 64 * 9);
      float *bias = zeros<float>(128), *result = zeros<float>(8 * 128 * 56 * 56);
    """,
    "fft": """
      const Index count = 2;
      const float* samples = zeros<float>(count * 1024);
      auto* bins = zeros<std::complex<float>>(count * 513);
    """,
    "matmul": """
      const MutableView a = floats({2, 3}), b = floats({3, 4}), out = floats({2, 4});
      const View bias = floats({4});
    """,
    "mpi": """
      const MPI_Comm comm = MPI_COMM_WORLD;
      auto *input = zeros<std::complex<float>>(1 << 24), *output = input;
      const Index a_size = 3, b_size = 4;
      bigint::Limb a[3]{}, b[4]{}, product[7];
    """,
}
CPP_PROGRAM = """
#include <complex>
#include <iostream>
#include <vector>
{includes}
using namespace tilewright;
template <class T> T* zeros(Index count) {{ return new T[count](); }}
MutableView floats(const Dims& shape) {{ return {{zeros<float>(64), shape}}; }}
int main() {{ {before} {examples} {after} }}
"""

C_SETTINGS = {
    "conv": """
      const int M = 1, irows = 6, C = 2, K = 2, N = 1;
      float image[72] = {0}, filter[36] = {0}, out[32];
    """,
    "fft": "static float x[2 * 4096], y[2 * 4096];",
}
C_PROGRAM = """
#include <stdio.h>
#include <tilewright/falcon.h>
#include <tilewright/tilewright.h>
int main(void) {{ {examples} return tw_last_error()[0]; }}
"""

INPUT_FILES = {
    "scale.cfg": "[architecture_presets]\nArrayHeight: 16\nArrayWidth: 16\nDataflow: os\n",
    "resnet18.csv": "Layer,M,N,K\nconv1,12544,64,147\n",
}


def test_python_examples(tmp_path):
    script = ""
    for page in PAGES:
        if found := examples(f"docs/{page}.md", "python"):
            code = "\n".join([PYTHON_IMPORTS, PYTHON_SETTINGS.get(page, ""), *found])
            script += f"exec(compile({code!r}, {page!r}, 'exec'), {{}})\n"
    assert "256 65568 0.9995" in run(sys.executable, "-c", script, cwd=tmp_path)


def in_blocks(language, settings, pages):
    """Each example in a block of its own, after its page's setting."""
    blocks = (
        f"{{ {settings.get(page, '')}\n{example} }}"
        for page in pages
        for example in examples(f"docs/{page}.md", language)
    )
    return re.sub("#include .*", "", "\n".join(blocks))


def build_and_run(compiler, source, text, build, *options):
    source.write_text(text)
    linking = (f"-L{build}", f"-Wl,-rpath,{build}", *options, "-ltilewright")
    run(compiler, source, f"-I{ROOT}/include", *linking, cwd=source.parent)
    # For Open MPI: one rank, started without mpirun.
    alone = {"ess_singleton_isolated": 1, "pml": "ob1", "btl": "self", "osc": "sm"}
    run(source.with_name("a.out"), **{f"OMPI_MCA_{name}": value for name, value in alone.items()})


def test_cpp_examples(build, tmp_path):
    has_mpi = (build / "libtilewright_mpi.so").exists()
    pages = [page for page in PAGES if has_mpi or page != "mpi"]
    headers = [page for page in pages if (ROOT / f"include/tilewright/{page}.hpp").exists()]
    text = CPP_PROGRAM.format(
        includes="\n".join(f"#include <tilewright/{header}.hpp>" for header in headers),
        examples=in_blocks("cpp", CPP_SETTINGS, pages),
        before="MPI_Init(nullptr, nullptr);" * has_mpi,
        after="MPI_Finalize();" * has_mpi,
    )
    compiler, *options = ("mpicxx", "-ltilewright_mpi") if has_mpi else ("c++",)
    build_and_run(compiler, tmp_path / "main.cpp", text, build, "-std=c++20", *options)


def test_c_examples(build, tmp_path):
    text = C_PROGRAM.format(examples=in_blocks("c", C_SETTINGS, PAGES))
    build_and_run("cc", tmp_path / "main.c", text, build)


def test_command_lines(build, tmp_path):
    """Benchmarks only list their workloads, and what has a slow test of its own is left to it."""
    for name, text in INPUT_FILES.items():
        (tmp_path / name).write_text(text)
    lines = "".join(
        text for page in PAGES for text in examples(f"docs/{page}.md", "sh")
    ).splitlines()
    for words in (shlex.split(line, comments=True) for line in lines):
        if words[:1] == ["tilewright"] and not {"info", "verify"} & set(words):
            run(build / "tilewright", *words[1:], *["--list"] * ("bench" in words), cwd=tmp_path)
