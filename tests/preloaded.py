"""The command in a fork of an interpreter that has imported it, since the imports are most of a short run.

Run as a script, this file is that interpreter. A fork runs `ikp_wb.__main__`, and ends as any Python does.
"""

import atexit
import gc
import json
import os
import runpy
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

_MODULES = ("cli", "workbench.build_diff", "workbench.check.gate", "workbench.reports.render")


class Preloaded:
    def __init__(self, environment):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._server = subprocess.Popen([sys.executable, "-P", __file__], env=environment, text=True, **pipes)
        atexit.register(self._server.communicate)

    def run(self, arguments, cwd):
        with tempfile.TemporaryDirectory() as folder:
            outputs = [f"{folder}/stdout", f"{folder}/stderr"]
            print(json.dumps([arguments, str(Path(cwd).absolute()), *outputs]), file=self._server.stdin, flush=True)
            status = int(self._server.stdout.readline())
            return subprocess.CompletedProcess(arguments, status, *(Path(path).read_text() for path in outputs))


def _serve():
    """Return only in a fork, with its request."""
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    sys.exit()


def _main():
    for module in _MODULES:
        import_module(f"ikp_wb.{module}")
    gc.freeze()
    sys.argv[1:], cwd, *outputs = _serve()
    os.chdir(cwd)
    for number, path in enumerate([os.devnull, *outputs]):
        with Path(path).open("wb" if number else "rb") as file:
            os.dup2(file.fileno(), number)
    runpy.run_module("ikp_wb", run_name="__main__")


if __name__ == "__main__":
    _main()
