"""The tests run with a cache of their own, and with nvcc on PATH."""

import gc
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from ikp_wb.workbench.importers.ncu import report as ncu_report
from tests.support import RECORDINGS, ROOT

# As the command sets it. At its usual pace the collector goes through every imported module again and again.
gc.set_threshold(100_000, 4, 4)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

if shutil.which("nvcc") is None:
    os.environ["PATH"] += os.pathsep + str(ROOT / ".venv/nvcc/nvidia/cu13/bin")

# These files start first, so that no worker is left with one of them when the others have finished.
_SLOWEST = (
    "native/test_build.py",
    "workbench/reports/html/test_navigation.py",
    "native/test_fake_driver.py",
    "workbench/analysis/test_line_regions.py",
    "workbench/analysis/diff/test_mutations.py",
    "test_docs.py",
    "workbench/test_scaling.py",
    "ikp_wb/test_false_verdicts.py",
    "workbench/experiments/test_trials.py",
    "fuzz/test_mutations.py",
    "workbench/analysis/test_spills.py",
    "workbench/analysis/diff/test_changes.py",
    "workbench/reports/html/test_content.py",
)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    rank = {ROOT / "tests" / name: number for number, name in enumerate(_SLOWEST)}
    items.sort(key=lambda item: rank.get(item.path, len(rank)))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    of_all_workers = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IKP_WB_CACHE", str(of_all_workers / "cache"))
        patch.setenv("IKP_WB_DEBUG", "1")
        yield


@pytest.fixture(scope="session", autouse=True)
def committed_ncu_reports_read_once():
    """NVIDIA's reader takes a second, and dozens of tests open the same three reports."""
    answers = {}

    def run(command, **options):
        report = Path(command[3]).absolute()
        if not report.is_relative_to(RECORDINGS):
            return subprocess.run(command, **options)
        if report not in answers:
            answers[report] = subprocess.run(command, **options)
        return answers[report]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ncu_report, "subprocess", SimpleNamespace(run=run))
        yield
