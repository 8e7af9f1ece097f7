"""Where the test data is, and how to run the command and the compiler."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from tests.preloaded import Preloaded

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "tests/data"
KERNELS = DATA / "kernels"
CUBINS = DATA / "cubins"
RECORDINGS = DATA / "recordings"
CAPTURES = DATA / "captures"
INCLUDE = ROOT / "native/include"
ARCHS = ("sm_75", "sm_80", "sm_90a", "sm_100a", "sm_120")


def ikp_wb(*arguments, env=None, cwd=None, fresh=False, **options):
    """Run the real command in a process of its own.

    A plain call from a test that needs no GPU finds the imports done. A benchmark's call pays for them, as a user does.
    """
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path]), **(env or {})}
    test = environment.pop("PYTEST_CURRENT_TEST", None)
    if test and not (fresh or env or options or test.startswith("tests/gpu/")):
        return _preloaded(**environment).run(list(map(str, arguments)), cwd or ".")
    command = [sys.executable, "-m", "ikp_wb", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment, cwd=cwd, check=False, **options)


@cache
def _preloaded(**environment):
    """One for each environment, since some of it is read only as a process starts."""
    return Preloaded(environment)


def nvcc(*arguments, cwd=None):
    """Compile, and return what the compiler said."""
    done = subprocess.run(["nvcc", *map(str, arguments)], capture_output=True, text=True, cwd=cwd, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def gencode(arch):
    return f"-gencode=arch=compute_{arch[3:]},code={arch}"
