"""Comparing two 20,000-instruction kernels may add half to the time of analysing both."""

import os
import shlex
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import synthetic
from benchmarks.harness import IKP_WB, Bench, Row
from ikp_wb.workbench.build_diff import diff_programs
from ikp_wb.workbench.program import Options, open_program
from ikp_wb.workbench.reports.json.function import function_json
from ikp_wb.workbench.reports.text.diff import diff_json

_INSTRUCTIONS = 20_000
_TRIAL_STEPS = 200
_MARGIN = 1.03
_MAX_RATIO = 1.5


def run(bench: Bench) -> Iterator[Row]:
    os.environ["IKP_WB_CACHE"] = str(bench.scratch / "own-cache")
    for what, kernel in synthetic.KERNELS.items():
        steps, new_size = _TRIAL_STEPS, 0
        while new_size < _INSTRUCTIONS:
            steps = round(steps * _MARGIN * _INSTRUCTIONS / new_size) if new_size else steps
            # Another register cap moves the spills and renames most registers, which is the hardest case to match.
            new, new_size = _assembled(bench.scratch / "new", kernel(steps).replace(".maxnreg 32", ".maxnreg 36"))
        old, old_size = _assembled(bench.scratch / "old", kernel(steps))
        work = f"diff, {what}: {old_size:,} and {new_size:,} instructions"
        options = ["--format", "json", "-j", "1"]
        both = " && ".join(shlex.join([*IKP_WB, "analyze", str(path), *options]) for path in (old, new))
        command = (*IKP_WB, "diff", str(old), str(new), *options)
        yield bench.compare(
            work, command, ["sh", "-c", f"rm -rf $IKP_WB_CACHE; {both}"], label="analyze, twice", max_ratio=_MAX_RATIO
        )
        # This row has no target, so the better of two runs will do.
        pairs = [(_cpu_seconds(_diff, old, new), _cpu_seconds(_analyze, old, new)) for _ in range(2)]
        ours, theirs = map(min, zip(*pairs, strict=True))
        yield Row("the same, CPU time without start-up or nvdisasm", ours, "analyze, twice", theirs)


def _assembled(stem: Path, ptx: str) -> tuple[Path, int]:
    """Return the cubin of some PTX, and its length."""
    stem.with_suffix(".ptx").write_text(ptx)
    (entry,) = open_program(stem.with_suffix(".ptx")).entries
    stem.with_suffix(".cubin").write_bytes(entry.cubin().data)
    return stem.with_suffix(".cubin"), entry.instruction_count or 0


def _diff(old: Path, new: Path) -> None:
    diff_json(diff_programs(open_program(old, Options(jobs=1)), open_program(new, Options(jobs=1))))


def _analyze(*paths: Path) -> None:
    for path in paths:
        for analysis in open_program(path, Options(jobs=1)).analyze_all():
            function_json(analysis)


def _cpu_seconds(work: Callable[..., None], *paths: Path) -> float:
    started = time.process_time()
    work(*paths)
    return time.process_time() - started
