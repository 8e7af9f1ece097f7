"""Scores the findings on recorded pairs of a slow kernel and its fix. It needs no GPU.

    python -m benchmarks.findings [FOLDER...]

Each folder has a pairs.csv, with these columns. The default folders are those of samples/pairs.

    pair, recording, kernel   a name, a file in the folder, and -k's pattern for the slow kernel
    causes                    the rules that name the fix, with spaces between; empty for a kernel at a limit
    slow_us, fixed_us         the two kernels' times, without a profiler
    ncu_saving                optional: Nsight Compute's largest estimate for the slow kernel, from 0 to 1
"""

import csv
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median

import ikp_wb
from ikp_wb.workbench.model.finding import Finding
from ikp_wb.workbench.support.figures import format_share

PAIRS = Path(__file__).parent.parent / "samples/pairs"


@dataclass(frozen=True)
class Pair:
    name: str
    causes: tuple[str, ...]
    saved: float
    findings: Sequence[Finding]
    ncu_saving: float | None

    @property
    def rank(self) -> int | None:
        """The place of the first finding that names the cause, from 1."""
        return next((place for place, each in enumerate(self.findings, 1) if each.rule in self.causes), None)

    @property
    def predicted(self) -> float:
        """What that finding promises. A cause that is missed, or has no saving, promises nothing."""
        saving = self.findings[self.rank - 1].saving if self.rank else None
        return saving.share if saving else 0

    @property
    def is_in_range(self) -> bool:
        saving = self.findings[self.rank - 1].saving if self.rank else None
        return saving is not None and saving.low <= self.saved <= saving.high

    @property
    def most_promised(self) -> float:
        return max((each.saving.share for each in self.findings if each.saving), default=0)


@dataclass(frozen=True)
class Score:
    pairs: int
    first: int
    top_three: int
    in_range: int
    error: float  # The median, in share of time saved.
    constant_error: float  # Of the best constant guess, which is the median saving.
    ncu_error: float | None
    promised_at_limits: float | None


@cache
def _opened(recording: Path) -> "ikp_wb.Target":
    return ikp_wb.open(recording, jobs=1)


def _findings(recording: Path, pattern: str) -> Sequence[Finding]:
    return _opened(recording)[pattern].findings


def read_pairs(folder: Path, findings: Callable[[Path, str], Sequence[Finding]] = _findings) -> list[Pair]:
    with (folder / "pairs.csv").open(encoding="utf-8-sig", newline="") as stream:
        return [
            Pair(
                row["pair"],
                tuple(row["causes"].split()),
                1 - float(row["fixed_us"]) / float(row["slow_us"]),
                findings(folder / row["recording"], row["kernel"]),
                float(row["ncu_saving"]) if row.get("ncu_saving") else None,
            )
            for row in csv.DictReader(stream)
        ]


def score(kernels: Sequence[Pair]) -> Score:
    pairs = [each for each in kernels if each.causes]
    guess = median(pair.saved for pair in pairs)
    ncu_errors = [abs(pair.ncu_saving - pair.saved) for pair in pairs if pair.ncu_saving is not None]
    return Score(
        len(pairs),
        sum(pair.rank == 1 for pair in pairs),
        sum(pair.rank in (1, 2, 3) for pair in pairs),
        sum(pair.is_in_range for pair in pairs),
        median(abs(pair.predicted - pair.saved) for pair in pairs),
        median(abs(guess - pair.saved) for pair in pairs),
        median(ncu_errors) if ncu_errors else None,
        max((each.most_promised for each in kernels if not each.causes), default=None),
    )


def summary_row(name: str, result: Score) -> str:
    errors = (result.error, result.constant_error, result.ncu_error)
    points = ["-" if error is None else f"{100 * error:.0f}" for error in errors]
    counts = map(str, (result.pairs, result.first, result.top_three, result.in_range))
    return _row(name, *counts, *points, format_share(result.promised_at_limits))


def _details(kernels: Sequence[Pair]) -> Iterator[str]:
    yield from _header("pair", "cause", "its rank", "first finding", "saved", "predicted", "Nsight Compute")
    for pair in kernels:
        first = pair.findings[0].rule if pair.findings else "-"
        shares = pair.saved, pair.predicted if pair.causes else pair.most_promised, pair.ncu_saving
        cause = " or ".join(pair.causes) or "at a limit"
        yield _row(pair.name, cause, str(pair.rank or "-"), first, *map(format_share, shares))


def _header(*names: str) -> list[str]:
    return [_row(*names), _row(*["---"] * len(names))]


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def main(arguments: Sequence[str]) -> None:
    folders = list(map(Path, arguments)) or sorted(path.parent for path in PAIRS.glob("*/pairs.csv"))
    sets = {folder.name: read_pairs(folder) for folder in folders}
    for name, kernels in sets.items():
        print(name, "", *_details(kernels), "", sep="\n")
    counts = "pairs", "cause first", "in the first three", "in range"
    errors = "median error, points", "a constant guess's", "Nsight Compute's"
    print(*_header("set", *counts, *errors, "most promised at a limit"), sep="\n")
    for name, kernels in sets.items():
        print(summary_row(name, score(kernels)))


if __name__ == "__main__":
    main(sys.argv[1:])
