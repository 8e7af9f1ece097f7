"""`record` works on PyTorch, which loads a CUPTI of its own, from both of the places that people install ikp-wb."""

import json
import sys

from tests.gpu.support import FRAMEWORKS_PYTHON, STEP, Recorded, output_of
from tests.support import ROOT

ALONE = "env", "-u", "PYTHONPATH"
PACKAGES = "import site; print(site.getsitepackages()[0])"
CUPTI = "from importlib.metadata import version; print(version('nvidia-cuda-cupti'))"


def environment(folder, python):
    output_of(python, "-m", "venv", "--without-pip", folder)
    return folder / "bin/python"


def install(python):
    output_of(*ALONE, sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", f"{ROOT}[gpu]")


def assert_records_a_training_step(python, path, program):
    ikp_wb = *ALONE, python.with_name("ikp-wb")
    output_of(*ikp_wb, "record", "-o", path, "--", program, STEP[1], "--train")
    recorded = Recorded(path, "", "")
    assert recorded.problems == []
    repeated = [function for function in recorded.functions if function.launch_count() >= 4]
    assert len(repeated) >= 8
    assert all(function.counts and function.stalls is not None for function in repeated)
    (kernel,) = json.loads(output_of(*ikp_wb, "analyze", path, "-k", "^matmul$", "--format", "json"))["functions"]
    assert min(kernel["totals"]["executed"], kernel["totals"]["samples"]) > 0


def test_in_an_environment_of_its_own_with_the_newest_cupti(tmp_path):
    python = environment(tmp_path / "own", sys.executable)
    install(python)
    assert output_of(python, "-Ic", CUPTI) != output_of(FRAMEWORKS_PYTHON, "-Ic", CUPTI)
    assert_records_a_training_step(python, tmp_path / "run.ikp", FRAMEWORKS_PYTHON)


def test_in_pytorchs_environment_whose_cupti_stays(tmp_path):
    """pip sees all of that environment's packages, and writes to a layer over it."""
    python = environment(tmp_path / "layer", FRAMEWORKS_PYTHON)
    packages = tmp_path / output_of(python, "-c", PACKAGES).strip()
    (packages / "frameworks.pth").write_text(output_of(FRAMEWORKS_PYTHON, "-c", PACKAGES))
    install(python)
    assert output_of(python, "-Ic", CUPTI) == output_of(FRAMEWORKS_PYTHON, "-Ic", CUPTI)
    assert_records_a_training_step(python, tmp_path / "run.ikp", python)
