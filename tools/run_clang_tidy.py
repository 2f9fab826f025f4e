"""Runs clang-tidy on every source file of a build.

Parsing the standard headers costs far more than checking our code, so the files of one folder that
share their flags are checked as one unit. Kernels are checked for the two instruction sets that
differ most.
"""

import json
import os
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SKIPPED_ISAS = ("-DTW_ISA=portable", "-DTW_ISA=avx512")
# The generated projects build these. Their other programs need Verilator's or the vendor's headers.
HARDWARE_UNITS = [
    ["hls/mmult.cpp", "hls/testbench.cpp", "host/driver.hpp"],
    ["host/host.cpp"],
]


def units_of(build: Path) -> dict[tuple[Path, tuple[str, ...]], list[Path]]:
    units = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source, words = Path(entry["file"]), shlex.split(entry["command"])
        flags = tuple(word for word in words[1 : words.index("-o")] if word != "-Werror")
        if "nanobind-static" in entry["command"] or set(flags) & set(SKIPPED_ISAS):
            continue
        # What the build generates is already a whole folder.
        units[source if source.is_relative_to(build) else source.parent, flags].append(source)
    for names in HARDWARE_UNITS:
        sources = [ROOT / "hw/systolic" / name for name in names]
        units[sources[0].parent, ("-std=c++14",)] = sources
    return units


def check(unit: Path, sources: list[Path], flags: tuple[str, ...]) -> bool:
    unit.write_text("".join(f'#include "{source}"\n' for source in sources))
    command = [
        "clang-tidy",
        "--quiet",
        f"--config-file={ROOT / '.clang-tidy'}",
        str(unit),
        "--",
        *flags,
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    (build / "tidy").mkdir(exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        checks = [
            pool.submit(check, build / "tidy" / f"{index}{sources[0].suffix}", sources, flags)
            for index, ((_, flags), sources) in enumerate(units_of(build).items())
        ]
    failed = sum(not future.result() for future in checks)
    print(f"clang-tidy: {len(checks)} units, {failed} with findings")
    return int(failed > 0 or not checks)


if __name__ == "__main__":
    sys.exit(main())
