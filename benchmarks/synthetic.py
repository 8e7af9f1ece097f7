"""Inputs of any size, for checking that work grows no faster than they do."""

import json
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

_LIVE_VALUES = 40  # More than the kernel's 32 registers, so that it spills.


def _kernel(body: str) -> str:
    loads = "".join(f"ld.volatile.global.f32 %f{n}, [%at+{4 * n}];\n" for n in range(_LIVE_VALUES))
    stores = "".join(f"st.global.f32 [%at+{4 * n}], %f{n};\n" for n in range(_LIVE_VALUES))
    return f"""
.version 8.0
.target sm_90
.address_size 64
.visible .entry grown(.param .u64 data) .maxnreg 32 {{
.reg .f32 %f<{_LIVE_VALUES}>; .reg .b64 %at, %lane; .reg .b32 %tid_x, %trips; .reg .pred %p;
ld.param.u64 %at, [data];
mov.u32 %tid_x, %tid.x;
mul.wide.u32 %lane, %tid_x, 4096;
add.u64 %at, %at, %lane;
{loads}{body}{stores}ret;
}}
"""


def _work(step: int) -> str:
    made, first, second = (f"%f{(step * stride + stride) % _LIVE_VALUES}" for stride in (1, 7, 13))
    return f"fma.rn.f32 {made}, {first}, {second}, {made};\nst.volatile.global.f32 [%at+{4 * step}], {made};\n"


def straight_line(steps: int) -> str:
    """One block, which spills throughout."""
    return _kernel("".join(_work(step) for step in range(4 * steps)))


def branches(steps: int) -> str:
    """A chain of branches on which lanes disagree, each too long to be predicated."""
    return _kernel(
        "".join(
            f"setp.gt.f32 %p, %f{step % _LIVE_VALUES}, 0f00000000;\n@%p bra SKIP{step};\n"
            + "".join(_work(6 * step + n) for n in range(6))
            + f"SKIP{step}:\n"
            for step in range(steps)
        )
    )


def loops(steps: int) -> str:
    """A chain of loops whose trip counts differ by lane."""
    return _kernel(
        "".join(
            f'ld.volatile.global.u32 %trips, [%at+{4 * step}];\nLOOP{step}:\n.pragma "nounroll";\n{_work(step)}'
            f"sub.u32 %trips, %trips, 1;\nsetp.ne.u32 %p, %trips, 0;\n@%p bra LOOP{step};\n"
            for step in range(steps)
        )
    )


KERNELS: dict[str, Callable[[int], str]] = {"instructions": straight_line, "blocks": branches, "loops": loops}


def repeated_rows(samples: Path, times: int) -> str:
    """Return IKP's PC samples with every recorded row repeated, as a longer run would have them."""
    document = json.loads(samples.read_text())
    return json.dumps({**document, "pc_records": document["pc_records"] * times})


def repeated_export(export: Path, times: int, folder: Path) -> Path:
    """Return a copy of an Nsight Systems export in which its launches, calls and ranges happen again each second."""
    path = Path(shutil.copyfile(export, folder / f"{times}.sqlite"))
    steps = {"start": 10**9, "end": 10**9, "correlationId": 1000}
    with closing(sqlite3.connect(path)) as database, database:
        for table in ("CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_RUNTIME", "NVTX_EVENTS"):
            names = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            later = ", ".join(f'"{name}" + n * {steps[name]}' if name in steps else f'"{name}"' for name in names)
            rounds = f"WITH RECURSIVE rounds(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM rounds WHERE n + 1 < {times})"
            database.execute(f"INSERT INTO {table} {rounds} SELECT {later} FROM {table}, rounds")
    return path
