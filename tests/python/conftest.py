from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import tilewright as tw

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _restore_settings():
    threads, isa = tw.get_num_threads(), tw.cpu_info()["isa"]
    yield
    tw.set_num_threads(threads)
    tw.set_max_isa(isa)


@pytest.fixture
def enabled():
    """Routes PyTorch here for one test, and gives a function that returns the counts so far."""
    import tilewright.torch

    tilewright.torch.stats(reset=True)
    with tilewright.torch.enable():
        yield tilewright.torch.stats


@pytest.fixture
def torch_seed():
    import torch

    torch.manual_seed(0)


@pytest.fixture(scope="session")
def build():
    """The CMake build that the module under test comes from."""
    folder = Path(tw.__file__).parents[2]
    if not (folder / "CMakeCache.txt").exists():
        pytest.skip("the module is installed, and not in a build")
    return folder
