"""Timing commands, weighing their memory, and the rows that report both."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parent.parent
IKP_WB = (sys.executable, "-m", "ikp_wb")
HEADING = "| work | ours | beside | its | ratio | target | peak memory | holds |\n" + "| --- " * 8 + "|"

Command = Sequence[str | Path]

_POLL_SECONDS = 0.02


@dataclass(frozen=True, slots=True)
class Row:
    work: str
    ours: float
    beside: str
    theirs: float
    unit: str = "s"
    max_ratio: float | None = None
    max_excess: float | None = None  # In `unit`, for a target that is a difference.
    peak_mb: float | None = None
    max_peak_mb: float | None = None

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def holds(self) -> bool:
        bounds = (
            (self.ratio, self.max_ratio),
            (self.ours - self.theirs, self.max_excess),
            (self.peak_mb or 0, self.max_peak_mb),
        )
        return all(limit is None or figure <= limit for figure, limit in bounds)

    def __str__(self) -> str:
        limits = ("{:g}x", self.max_ratio), ("+{:g} " + self.unit, self.max_excess), ("{:g} MB", self.max_peak_mb)
        target = ", ".join(form.format(limit) for form, limit in limits if limit)
        cells = (
            self.work,
            f"{self.ours:.3g} {self.unit}",
            self.beside,
            f"{self.theirs:.3g} {self.unit}",
            f"{self.ratio:.2f}x",
            target or "-",
            "-" if self.peak_mb is None else f"{self.peak_mb:.0f} MB",
            ("yes" if self.holds else "NO") if target else "-",
        )
        return f"| {' | '.join(cells)} |"


def report(rows: Iterable[Row]) -> int:
    """Print the table as its rows come, and return the exit status: 1 if a figure misses its target."""
    print(HEADING)
    missed = False
    for row in rows:
        print(row, flush=True)
        missed |= not row.holds
    return int(missed)


@dataclass(frozen=True, slots=True)
class Bench:
    scratch: Path  # Emptied after each module.
    repeats: int

    def compare(
        self,
        work: str,
        ours: Command,
        beside: Command,
        *,
        label: str,
        cached: bool = False,
        max_ratio: float | None = None,
        max_excess: float | None = None,
        max_peak_mb: float | None = None,
    ) -> Row:
        """Time both commands in turns, so that both meet the same machine, and report their medians.

        A first run warms the page cache and gives the memory. Unless `cached`, ikp-wb's cache is emptied before each.
        """
        peak = self.peak_mb(ours)
        pairs = [(self.seconds(ours, cached=cached), self.seconds(beside, cached=True)) for _ in range(self.repeats)]
        our_time, their_time = map(median, zip(*pairs, strict=True))
        return Row(work, our_time, label, their_time, "s", max_ratio, max_excess, None if cached else peak, max_peak_mb)

    def seconds(self, command: Command, *, cached: bool = False) -> float:
        if not cached:
            self._empty_cache()
        started = time.perf_counter()
        self._finish(self._start(command))
        return time.perf_counter() - started

    def peak_mb(self, command: Command) -> float:
        """Return the most that a command and all its children held at once, with an empty cache."""
        self._empty_cache()
        process, peak = self._start(command), 0
        while process.poll() is None:
            family = list(_family(process.pid))
            # Shares of pages, so that what forked workers have in common counts once; and the kernel's own
            # high-water mark of each process, which sees a spike between two looks.
            together = sum(_kilobytes(pid, "smaps_rollup", "Pss") for pid in family)
            peak = max(peak, together, *(_kilobytes(pid, "status", "VmHWM") for pid in family))
            time.sleep(_POLL_SECONDS)
        self._finish(process)
        return peak * 1024 / 1e6

    def _empty_cache(self) -> None:
        shutil.rmtree(self.scratch / "cache", ignore_errors=True)

    def _start(self, command: Command) -> subprocess.Popen[bytes]:
        environment = {**os.environ, "IKP_WB_CACHE": str(self.scratch / "cache")}
        with (self.scratch / "stdout").open("wb") as output, (self.scratch / "stderr").open("wb") as errors:
            return subprocess.Popen(command, stdout=output, stderr=errors, env=environment, cwd=ROOT)

    def _finish(self, process: subprocess.Popen[bytes]) -> None:
        if process.wait() != 0:
            raise RuntimeError(f"{process.args!r} failed:\n{(self.scratch / 'stderr').read_text()[-2000:]}")


def _family(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                yield from _family(int(child))


def _kilobytes(pid: int, file: str, field: str) -> int:
    with suppress(OSError):
        if found := re.search(rf"^{field}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE):
            return int(found[1])
    return 0
