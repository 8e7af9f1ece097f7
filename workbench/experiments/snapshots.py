"""What the collector leaves of the launches that it captured, and choosing among them. See native/capture."""

import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Literal

import msgspec

from ikp_wb.workbench.captures.model import FORMAT, Block, Capture, Launch, Manifest, Moment, Origin, Region
from ikp_wb.workbench.recording.model import Attachment, LaunchGroup, Process, RecordedFunction, Recording
from ikp_wb.workbench.support.figures import format_amount
from ikp_wb.workbench.version import __version__

DEFAULT_MAX_BYTES = 4_000_000_000
_TAKEN, _REFUSED = "snapshot", "snapshot_refused"
# native/capture/regions.h has the same two lists.
_KINDS: tuple[Literal["device", "host", "managed", "variable"], ...] = ("device", "host", "managed", "variable")
_REACHED: tuple[Literal["parameter", "pointer", "module"], ...] = ("parameter", "pointer", "module")


def capture_settings(
    kernels: int, max_bytes: int, guessing_seconds: float, launch: int | None = None
) -> dict[str, str]:
    """Return the collector's settings, which native/capture/choice.h explains."""
    return {
        "CAPTURE": str(kernels),
        "CAPTURE_BYTES": str(max_bytes),
        "CAPTURE_GUESSING_MS": str(int(guessing_seconds * 1000)),
        "CAPTURE_LAUNCH": str(launch or 0),
    }


@dataclass(frozen=True, slots=True)
class Candidate:
    """One kernel's launches of one shape in one process, and what came of capturing one."""

    process: Process
    function: RecordedFunction
    group: LaunchGroup
    record: Attachment | None  # None if the collector did not try.

    @property
    def taken(self) -> bool:
        return self.record is not None and self.record.kind == _TAKEN

    @property
    def kernel(self) -> tuple[str, str | None]:
        return self.function.name, self.function.cubin

    @property
    def threads(self) -> int:
        return self.group.launches * prod(self.group.grid) * prod(self.group.block)

    @property
    def time_ns(self) -> float:
        durations = self.group.durations if self.group.durations.count else self.group.slowed
        return durations.total_ns / durations.count * self.group.launches if durations.count else 0

    @property
    def why_not_taken(self) -> str:
        if self.function.collective:
            return "it is a collective, which waits on other GPUs"
        if self.function.cubin is None:
            return "the collector could not tell which cubin it is in"
        if self.record is None:
            problems = [each.detail for each in self.process.problems if each.part == "capture"]
            return problems[0] if problems else "no launch of it could be paused once it was known to hold the time"
        code, detail = self.record.fields["code"], self.record.fields["detail"]
        if code == "TOO_LARGE":
            return f"it can reach {format_amount(int(detail), 'B')} of memory in use, which is past --max-size"
        return {
            "PEER_MEMORY": f"a parameter points to the memory of {detail}",
            "CANNOT_WRITE": f"its memory could not be written: {detail}",
            "DID_NOT_RUN": "the driver refused the launch, or the kernel faulted",
        }.get(code, f"{code} in {detail}")


def candidates(recording: Recording, folder: Path) -> list[Candidate]:
    """Return the launch groups of the kernels that -k selected, by their kernel's time and then their own."""
    found = []
    for process in recording.processes:
        records: dict[object, Attachment] = {}
        for each in process.attachments:
            key = each.function, each.cubin, tuple(each.fields.get("shape", ()))
            if each.kind == _REFUSED:
                records.setdefault(key, each)
            elif each.kind == _TAKEN and each.cubin and (folder / each.fields["file"]).exists():
                records[key] = each
        for function in process.functions:
            for group in function.groups if function.launches and (function.selected or function.collective) else ():
                key = function.name, function.cubin, (*group.grid, *group.block, group.shared_bytes)
                found.append(Candidate(process, function, group, records.get(key)))
    kernel_ns: defaultdict[object, float] = defaultdict(float)
    for candidate in found:
        kernel_ns[candidate.kernel] += candidate.time_ns
    # Where no times were taken, the most threads are the best guess.
    return sorted(found, key=lambda each: (-kernel_ns[each.kernel], -each.time_ns, -each.threads))


def without_snapshots(recording: Recording) -> Recording:
    """Return the recording without the records of captures, which hold the program's parameters."""
    processes = (
        replace(process, attachments=tuple(a for a in process.attachments if a.kind not in (_TAKEN, _REFUSED)))
        for process in recording.processes
    )
    return replace(recording, processes=tuple(processes))


class _Snapshot(msgspec.Struct):
    """Each list of numbers is flat."""

    file: str
    ordinal: int
    given: list[int]  # The grid, the block and the dynamic shared memory.
    attributes: list[int]
    function_attributes: list[int]
    regions: list[int]
    symbols: list[str]
    before: list[int]
    after: list[int]
    left_out_bytes: int
    saw_peer: bool


@dataclass(frozen=True, slots=True)
class _SnapshotStore:
    """The blocks lie one after another, with those of before the launch first."""

    path: Path
    after_at: int

    def read(self, moment: Moment, blocks: Sequence[Block]) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            file.seek(self.after_at if moment == "after" else 0)
            yield from (file.read(block.size) for block in blocks)


def capture_of(candidate: Candidate, recording: Recording, folder: Path) -> Capture:
    """Return a candidate that was taken. Its memory stays in the folder."""
    record = candidate.record
    assert record
    assert record.cubin
    snapshot = msgspec.convert(record.fields, _Snapshot)
    x, y, z, width, height, depth, shared_bytes = snapshot.given
    launch = Launch(
        (x, y, z),
        (width, height, depth),
        shared_bytes,
        record.payload,
        {number: struct.pack("<3I52x", *words) for number, *words in _rows(snapshot.attributes, 4)},
        {row[0]: row[1] for row in _rows(snapshot.function_attributes, 2)},
    )
    regions = (
        Region(address, size, _KINDS[kind], _REACHED[reached], symbol or None)
        for (address, size, kind, reached), symbol in zip(_rows(snapshot.regions, 4), snapshot.symbols, strict=True)
    )
    before, after = (tuple(Block(*row) for row in _rows(rows, 2)) for rows in (snapshot.before, snapshot.after))
    device = record.device
    manifest = Manifest(
        FORMAT,
        candidate.function.name,
        device.sm if device else 0,
        launch,
        tuple(sorted(regions, key=lambda region: region.address)),
        before,
        after,
        tuple(_left_out(snapshot)),
        Origin(
            __version__, recording.run.command if recording.run else (), device.name if device else "", snapshot.ordinal
        ),
    )
    store = _SnapshotStore(folder / snapshot.file, manifest.stored_bytes("before"))
    return Capture(manifest, recording.cubins[record.cubin], None, store)


def _left_out(snapshot: _Snapshot) -> Iterator[str]:
    if snapshot.left_out_bytes:
        yield f"{format_amount(snapshot.left_out_bytes, 'B')} that pointers in its memory lead to were past --max-size"
    if snapshot.saw_peer:
        yield "a pointer in its memory leads to another GPU"


def _rows(numbers: Sequence[int], width: int) -> list[Sequence[int]]:
    return [numbers[at : at + width] for at in range(0, len(numbers), width)]
