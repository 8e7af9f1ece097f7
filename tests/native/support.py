"""The CUPTI releases that the collector is tested against. `make test` installs the older ones beside the newest."""

import subprocess
import sys
from pathlib import Path

from ikp_wb.native.toolkit import Cupti, find_compiler, find_cupti
from tests.support import ROOT

PROGRAMS = Path(__file__).parent / "programs"
_12 = Path(sys.prefix, "cupti/12.5/nvidia")
_13 = Path(sys.prefix, "cupti/13.0/nvidia/cu13")
NEWEST = find_cupti()
RELEASES = {
    "12.5": Cupti(
        _12 / "cuda_cupti/lib/libcupti.so.12",
        tuple(_12 / f"cuda_{part}/include" for part in ("cupti", "runtime", "nvcc")),
    ),
    "13.0": Cupti(_13 / "lib/libcupti.so.13", (_13 / "include", *NEWEST.includes)),
    "newest": NEWEST,
}


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compile_against(cupti, *arguments, **options):
    includes = [f"-isystem{folder}" for folder in cupti.includes]
    own = f"-I{ROOT}/native", f"-I{ROOT}/native/include"
    run(*find_compiler(), "-std=c++17", "-Wall", "-Wextra", "-Werror", *own, *includes, *arguments, **options)
