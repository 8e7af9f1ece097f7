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


# A worker takes a whole file, so that what it compiles is compiled once. It takes these folders whole: the TUI's
# tests mostly wait, and several at once would leave a core idle; and each worker would start its own browsers.
_WHOLE_FOLDERS = ("tui", "workbench/reports/html")
# These start first, so that no worker is left with one of them when the others have finished.
_SLOWEST = (
    *_WHOLE_FOLDERS,
    "native/test_build.py",
    "native/test_fake_driver.py",
    "workbench/analysis/test_line_regions.py",
    "workbench/analysis/diff/test_mutations.py",
    "test_docs.py",
    "workbench/test_scaling.py",
    "ikp_wb/test_false_verdicts.py",
    "fuzz/test_mutations.py",
    "workbench/experiments/test_trials.py",
    "workbench/analysis/test_spills.py",
    "workbench/analysis/diff/test_changes.py",
)


def _share_of(item):
    file = item.path.relative_to(ROOT / "tests")
    return str(file.parent if str(file.parent) in _WHOLE_FOLDERS else file)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    rank = {share: number for number, share in enumerate(_SLOWEST)}
    items.sort(key=lambda item: rank.get(_share_of(item), len(rank)))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_share_of(item)))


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
