"""Building the sample programs for the GPU at hand, and recording them with the real command."""

import json
import os
import select
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from ikp_wb.workbench.recording.files import open_recording
from ikp_wb.workbench.recording.sums import add_functions
from tests.support import RECORDINGS, ROOT, ikp_wb, nvcc

PROGRAMS = Path(__file__).parent / "programs"
FRAMEWORKS_PYTHON = os.environ.get("FRAMEWORKS_PYTHON", sys.executable)  # It has PyTorch, Transformers, JAX and CuPy.
STEP = (FRAMEWORKS_PYTHON, PROGRAMS / "step.py")
SECONDS = 300  # After which a run is taken to hang.

_SOURCES = {
    "zoo": (RECORDINGS / "zoo/zoo.cu",),
    "phases": ("-rdc=true", RECORDINGS / "phases/phases.cu", RECORDINGS / "phases/phase_markers.cu"),
    "late_join": (RECORDINGS / "late_join/late_join.cu",),
    "lanes": (RECORDINGS / "lanes/lanes.cu",),
    "lessons": (ROOT / "samples/pairs/lessons/lessons.cu",),
    "reach": (PROGRAMS / "reach.cu", "-lcuda"),
    "shapes": (RECORDINGS / "shapes/shapes.cu",),
    "pipeline": ("-g", PROGRAMS / "pipeline.cu"),
    "looping": ("-DLOOPING", PROGRAMS / "runs.cu", "-lcuda"),
    "runs": ("-g", PROGRAMS / "runs.cu", "-lcuda"),
    "hazards": (PROGRAMS / "hazards.cu", "-lcuda"),
}


def build_programs(folder: Path, names: Iterable[str] = tuple(_SOURCES)) -> dict[str, Path]:
    def build(name):
        nvcc("-O3", "-arch=native", "-lineinfo", *_SOURCES[name], "-o", folder / name)
        return name, folder / name

    with ThreadPoolExecutor() as pool:
        return dict(pool.map(build, names))


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=SECONDS, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@dataclass
class Recorded:
    path: Path
    stdout: str
    stderr: str

    @property
    def recording(self):
        return open_recording(self.path)

    @property
    def functions(self):
        return add_functions(function for process in self.recording.processes for function in process.functions)

    @property
    def problems(self):
        return [problem.code for process in self.recording.processes for problem in process.problems]

    def function(self, name):
        (found,) = (function for function in self.functions if function.name == name)
        return found


def record(path: Path, *arguments: object, env: dict[str, str] | None = None) -> Recorded:
    done = ikp_wb("record", "--force", "-o", path, *arguments, env=env, timeout=SECONDS)
    assert done.returncode == 0, done.stdout + done.stderr
    return Recorded(path, done.stdout, done.stderr)


@dataclass(frozen=True)
class Turn:
    """The mean time of a turn's steps."""

    warm_ms: float  # Without the first, in which the GPU changes over from another process.
    whole_ms: float


class Workload:
    """A run of programs/workloads.py, recorded to `path` if there is one. It starts now, and waits for its turn."""

    def __init__(self, *arguments: object, path: Path | None = None, env: dict[str, str] | None = None) -> None:
        recorder = (sys.executable, "-m", "ikp_wb", "record", "--embed-source", "-fo", path, "--") if path else ()
        command = map(str, (*recorder, FRAMEWORKS_PYTHON, PROGRAMS / "workloads.py", *arguments))
        self.path, self._errors = path, tempfile.TemporaryFile("w+")  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._errors}
        self._process = subprocess.Popen(list(command), text=True, cwd=ROOT, env=os.environ | (env or {}), **pipes)

    def wait_until_ready(self) -> None:
        self._process.stdout.readline()

    def take_turn(self, steps: int) -> Turn:
        """With --turns, have it run one step and then so many."""
        print(steps, file=self._process.stdin, flush=True)
        if not select.select([self._process.stdout], [], [], SECONDS)[0]:
            self._process.terminate()
            raise TimeoutError(f"{steps} steps took over {SECONDS} s: {self._process.args}")
        first_ms, step_ms = (1000 * float(seconds) for seconds in self._process.stdout.readline().split())
        return Turn(step_ms, (first_ms + steps * step_ms) / (1 + steps))

    def run(self) -> dict:
        """Return what it printed, and its `stderr`."""
        printed, _ = self._process.communicate("\n", timeout=SECONDS)
        with self._errors as errors:
            errors.seek(0)
            said = errors.read()
        assert self._process.returncode == 0, said
        return json.loads(printed.splitlines()[-1]) | {"stderr": said}
