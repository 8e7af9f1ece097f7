"""A trial, a replay and a capture as plain text."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ikp_wb.workbench.experiments.checks import Fidelity, Reproduction
from ikp_wb.workbench.experiments.results import Trial, Variant, Verdict
from ikp_wb.workbench.experiments.statistics import CONFIDENCE
from ikp_wb.workbench.model.counters import Counters
from ikp_wb.workbench.queries.limits import UNIT_NAMES
from ikp_wb.workbench.reports.table import Column, Kind, Table, format_table
from ikp_wb.workbench.reports.wrapping import wrapped
from ikp_wb.workbench.support.figures import format_amount, format_duration, format_share, plural
from ikp_wb.workbench.support.text import printable

if TYPE_CHECKING:
    from ikp_wb.workbench.experiments.capturing import Captured
    from ikp_wb.workbench.experiments.replay import Replayed

_MOST_CHANGES = 4
_CACHES = {"cold": "the cache flushed before each", "warm": "the cache warm from the launch before"}
_COLUMNS = (
    Column("variant", Kind.TEXT),
    Column("registers"),
    Column("spill_bytes"),
    Column("occupancy", Kind.SHARE),
    Column("time"),
    Column("speed-up", Kind.TEXT),
    Column("verdict", Kind.TEXT),
)


def trial_text(trial: Trial, *, full: bool = False) -> Iterator[str]:
    yield printable(
        f"{trial.display_name} on {trial.gpu}" if trial.gpu else f"{trial.display_name}: built, and not run"
    )
    if trial.reproduction and trial.cache:
        yield from _reproduction(trial.reproduction)
        method = f"Launches alternate with the baseline's, with memory restored and {_CACHES[trial.cache]}."
        yield from wrapped(f"{method} A speed-up is a {CONFIDENCE:.0%} interval.", "", "")
    yield ""
    yield from format_table(Table(_COLUMNS, [_row(each) for each in (trial.baseline, *trial.variants)]))
    winner = trial.winner
    for variant in trial.variants:
        explained = variant.given or variant is winner or not trial.gpu or len(trial.variants) == 1
        if lines := list(_explanation(variant, None if full else _MOST_CHANGES if explained else 0)):
            yield from ("", printable(f"{variant.name}:"), *lines)
    yield ""
    yield from wrapped(_conclusion(trial), "", "")


def _row(variant: Variant) -> list[str | float | None]:
    time = format_duration(variant.time_ns) if variant.time_ns else None
    speedup = " to ".join(map(_times, variant.speedup)) if variant.speedup else ""
    figures = variant.registers, variant.spill_bytes, variant.occupancy
    return [variant.name, *figures, time, speedup, variant.verdict or ""]


def _times(ratio: float) -> str:
    return f"{ratio:.1f}x" if ratio >= 10 else f"{ratio:.2f}x"


def _explanation(variant: Variant, most_changes: int | None) -> Iterator[str]:
    for line in (variant.detail or "").splitlines():
        yield from wrapped(line, "  ", "    ")
    if most_changes == 0:
        return
    if variant.same_code:
        yield "  the same machine code as the baseline"
    for finding in variant.findings:
        if variant.verdict is Verdict.FASTER:
            yield from wrapped(
                f"saves {format_share(finding.saving.share)} [tested]: the remedy of {finding.id}", "  ", "    "
            )
    if variant.given and variant.verdict is Verdict.FASTER and not variant.findings:
        yield "  If it mends a finding, add --fixes FINDING_ID, and reports will show this saving."
    for change in variant.changes[:most_changes]:
        yield from wrapped(str(change), "  ", "    ")
    if hidden := len(variant.changes) - len(variant.changes[:most_changes]):
        yield f"  ... and {hidden:,} more (--full)"


def _conclusion(trial: Trial) -> str:
    if winner := trial.winner:
        assert winner.speedup
        keep = f" To keep it: {winner.keep}." if winner.keep else ""
        return f"Best: {winner.name}, at least {_times(winner.speedup[0])} as fast.{keep}"
    if not trial.variants:
        return "No register cap changes this kernel's code. To try an edit of your own, give it with --with."
    if trial.gpu:
        return "No variant is faster."
    return "Only a run can tell which is faster: `ikp-wb capture` a launch, and `try` that on a GPU."


def _reproduction(reproduction: Reproduction) -> Iterator[str]:
    yield {
        Fidelity.EXACT: "The replay gives the captured output, byte for byte.",
        Fidelity.VARIES: "The replay gives the captured output, but for what the kernel itself does not repeat:",
        Fidelity.DIFFERS: "The replay does NOT give the captured output:",
    }[reproduction.fidelity]
    for note in reproduction.notes:
        yield from wrapped(note, "  ", "    ")


def replay_text(replayed: "Replayed") -> Iterator[str]:
    yield printable(f"ikp-wb: wrote {replayed.path}: {replayed.display_name}")
    yield from _reproduction(replayed.reproduction)
    if check := replayed.check:
        verdict = "correct" if check.correct else "INCORRECT"
        yield from wrapped(
            f"The other build's output is {verdict}{f': {check.detail}' if check.detail else '.'}", "", "  "
        )
    if durations := replayed.durations:
        launches = plural(durations.count, "launch", "launches")
        median = format_duration(durations.quantile_ns(0.5))
        yield f"  time      {median}, the median of {launches}, {_CACHES[replayed.cache]}"
    counts = "exact counts" if replayed.counted else "no counts"
    yield f"  measured  {counts}, {plural(replayed.samples, 'sample') if replayed.samples else 'no samples'}"
    if replayed.counters:
        yield from _counters(replayed.counters)
    yield printable(f"Next: ikp-wb analyze {shlex.quote(str(replayed.path))}")


def _counters(counters: Counters) -> Iterator[str]:
    amounts = counters.dram_read_bytes, counters.dram_written_bytes
    read, written = ("-" if each is None else format_amount(each, "B") for each in amounts)
    yield f"  of peak   compute {format_share(counters.compute_share)}, memory {format_share(counters.memory_share)}"
    if busiest := [f"{UNIT_NAMES[load.unit]} {format_share(load.share_of_peak)}" for load in counters.loads[:3]]:
        yield f"  busiest   {', '.join(busiest)}"
    yield f"  DRAM      {read} read, {written} written"
    yield f"  hit rate  L1 {format_share(counters.l1_hit_rate)}, L2 {format_share(counters.l2_hit_rate)}"
    yield f"  achieved  {format_share(counters.achieved_occupancy)} occupancy"


def capture_text(captured: "Captured") -> Iterator[str]:
    manifest, path = captured.manifest, shlex.quote(str(captured.path))
    grid, block = ("x".join(map(str, sizes)) for sizes in (manifest.launch.grid, manifest.launch.block))
    launch = f"launch {manifest.origin.ordinal:,} of {captured.display_name}, grid {grid}, block {block}"
    yield printable(f"ikp-wb: wrote {captured.path} ({format_amount(captured.path.stat().st_size, 'B')}): {launch}")
    used, changed = (format_amount(manifest.stored_bytes(moment), "B") for moment in ("before", "after"))
    yield f"  It holds the program's data: {used} of memory that the kernel can reach, and {changed} that it changed."
    yield "  Only you can read the file. Share it as you would the data."
    yield printable(f"Next: ikp-wb try {path}, or ikp-wb replay {path}")
