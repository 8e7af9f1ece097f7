"""A fake driver, so that capture and replay run with no GPU. See driver.cpp."""

import os
import subprocess
from pathlib import Path

from ikp_wb.native.build import SOURCES
from ikp_wb.native.toolkit import find_compiler, find_cupti
from ikp_wb.workbench.experiments.snapshots import capture_settings
from ikp_wb.workbench.model.durations import Durations
from ikp_wb.workbench.recording.model import (
    Attachment,
    Device,
    Launches,
    LaunchGroup,
    Process,
    RecordedFunction,
    Recording,
)
from ikp_wb.workbench.recording.spool import read_records

HERE = Path(__file__).parent
_DEVICE = Device(0, "a fake GPU", 13000, 90, *[1] * 8)


def _compile(*arguments):
    includes = [f"-isystem{folder}" for folder in find_cupti().includes]
    subprocess.run([*find_compiler(), "-std=c++17", f"-I{SOURCES}", *includes, *arguments], check=True)


def build_driver(folder):
    """Return the folder, for LD_LIBRARY_PATH."""
    _compile("-shared", "-fPIC", HERE / "driver.cpp", "-o", folder / "libcuda.so.1")
    return folder


def build_program(folder):
    _compile(HERE / "program.cpp", "-o", folder / "program", "-ldl", "-pthread")
    return folder / "program"


def collect(program, folder, cubin, kernel, launches=((4, 1000),), *, max_bytes=1 << 30, guessing=1, launch=None):
    """Make the (blocks, nanoseconds) launches under the capturing instrument, and return what a collector would."""
    (folder / "code.cubin").write_bytes(cubin)
    settings = {**capture_settings(1, max_bytes, guessing, launch), "SPOOL": str(folder)}
    variables = {f"IKP_WB_{name}": value for name, value in settings.items()}
    command = [program, folder / "code.cubin", kernel, *(f"{blocks}:{time}" for blocks, time in launches)]
    subprocess.run(command, env={**os.environ, **variables}, check=True)
    with next(folder.glob("*.spool")).open("rb") as spool:
        records = [(fields.pop("kind"), fields, payload.read()) for fields, payload in read_records(spool)]
    groups = []
    for blocks in dict.fromkeys(blocks for blocks, _ in launches):
        times = [time for own, time in launches if own == blocks]
        groups.append(LaunchGroup((blocks, 1, 1), (256, 1, 1), 0, len(times), Durations.of(times)))
    shapes = tuple(Launches("direct", group.grid, group.block, 0, group.launches) for group in groups)
    function = RecordedFunction(kernel, "digest", shapes, groups=tuple(groups))
    attachments = tuple(Attachment(*record, kernel, "digest", _DEVICE) for record in records)
    process = Process("CUPTI", None, 1, None, True, functions=(function,), attachments=attachments)
    return Recording(None, (process,), {"digest": cubin})
