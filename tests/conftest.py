"""The tests run with a cache of their own, and with nvcc on PATH."""

import gc
import os
import shutil

import pytest
from hypothesis import settings

from tests.support import ROOT

# As the command sets it. At its usual pace the collector goes through every imported module again and again.
gc.set_threshold(100_000, 4, 4)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

if shutil.which("nvcc") is None:
    os.environ["PATH"] += os.pathsep + str(ROOT / ".venv/nvcc/nvidia/cu13/bin")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    of_all_workers = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IKP_WB_CACHE", str(of_all_workers / "cache"))
        patch.setenv("IKP_WB_DEBUG", "1")
        yield
