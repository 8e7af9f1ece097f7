"""The collector reads Python's frames from memory, without the GIL. Python's own traceback is the oracle.

OTHER_PYTHONS names further interpreters to try, apart by spaces.
"""

import os
import subprocess
import sys

import pytest

from tests.native.support import NEWEST, PROGRAMS, compile_against
from tests.support import ROOT

SCRIPT = """
import ctypes, sys, threading, traceback
print_frames = ctypes.CDLL(sys.argv[1]).print_frames  # ctypes lets the GIL go.

def größe():
    print_frames(); stack = traceback.extract_stack()
    for frame in reversed(stack):
        print(f"{frame.filename}:{frame.lineno} {frame.name}", file=sys.stderr)

class Layer:
    def __call__(self):
        yield sorted([1], key=lambda _: größe())

list(Layer()())
thread = threading.Thread(target=größe)
thread.start()
thread.join()
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("frames") / "frames.so"
    sources = PROGRAMS / "python_frames.cpp", ROOT / "native/run/python_stack.cpp", ROOT / "native/common/process.cpp"
    # The rest of process.cpp needs the whole collector, and is dropped.
    lean = "-fvisibility=hidden", "-ffunction-sections", "-Wl,--gc-sections"
    compile_against(NEWEST, "-shared", "-fPIC", *lean, *sources, "-o", path, "-ldl")
    return path


@pytest.mark.parametrize("python", [sys.executable, *os.environ.get("OTHER_PYTHONS", "").split()])
def test_frames_are_the_tracebacks(library, python, tmp_path):
    script = tmp_path / "训练.py"
    script.write_text(SCRIPT)
    done = subprocess.run([python, script, library], capture_output=True, text=True, check=True)
    # Python 3.12 marks each call from C with a frame, which its traceback leaves out, as does sites.py.
    assert [line for line in done.stdout.splitlines() if not line.startswith("<shim>")] == done.stderr.splitlines()
    assert done.stdout.startswith(f"{script}:6 größe\n")
