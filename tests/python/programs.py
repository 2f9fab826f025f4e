"""Running programs, and finding the examples in the manual."""

import os
import re
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]


def run(*command: Any, cwd: Path | None = None, **variables: Any) -> str:
    """Return the output of a command that must succeed, with `variables` in its environment."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    result = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=1000
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def examples(page: str, language: str) -> list[str]:
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)
