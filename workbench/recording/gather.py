"""From spools to a recording: sum the records, and tie each figure to the cubin that it was taken from."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.model.metrics import SASS_METRICS
from ikp_wb.workbench.model.stalls import UNLISTED, stall_reason
from ikp_wb.workbench.recording.cubin_store import CubinStore
from ikp_wb.workbench.recording.decode import Count, decode
from ikp_wb.workbench.recording.model import (
    COUNTED,
    FORMAT,
    Attachment,
    Device,
    Launches,
    Problem,
    Process,
    Recording,
    Run,
    Sampling,
)
from ikp_wb.workbench.recording.spool import HEADER, SUFFIX, Payload, read_records
from ikp_wb.workbench.recording.sums import FunctionSum, add_functions

RUN_FILE = "ikp-wb-run.json"
_OUR_KERNELS = "ikp_wb_"

Fields = dict[str, Any]


def gather_folder(folder: Path) -> Recording:
    """Return what the spools in a run's folder hold so far."""
    try:
        run = decode(Run, json.loads((folder / RUN_FILE).read_bytes()))
    except (OSError, ValueError):
        run = None
    return replace(gather_spools(sorted(folder.glob(f"*{SUFFIX}"))), run=run)


def gather_spools(paths: Sequence[Path]) -> Recording:
    """Return a process for each spool, in order of rank and then of starting."""
    processes: list[tuple[Count, Process]] = []
    cubins: dict[str, bytes] = {}
    for path in paths:
        with path.open("rb") as file:
            spool = _Spool(path.name)
            spool.read(read_records(file))
            process, code = spool.result()
        processes.append((spool.header.started_ms, process))
        cubins.update(code)
    processes.sort(key=lambda pair: (pair[1].rank is None, pair[1].rank, pair[0]))
    return Recording(None, tuple(process for _, process in processes), cubins)


@dataclass(frozen=True, slots=True)
class _Header:
    format: Count = FORMAT
    collector: str = "unknown"
    pid: Count | None = None
    rank: Count | None = None
    started_ms: Count = 0


@dataclass(slots=True)
class _Kernel:
    name: str
    device: Count
    context: int
    selected: bool
    collective: bool
    cubin_key: int | None = None


@dataclass(frozen=True, slots=True)
class _Rows:
    """A record of counts or samples. Each list is flat, with three numbers to a row."""

    cubin: int
    function: str
    rows: tuple[Count, ...]
    metrics: tuple[str, ...] = ()
    region_hits: tuple[Count, ...] = ()


@dataclass(slots=True)
class _Sampler:
    totals: Sampling
    reasons: Mapping[Count, str] = field(default_factory=dict)


def _triples(numbers: Sequence[int]) -> list[tuple[int, int, int]]:
    return list(zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True))


class _Spool:
    """One spool's state as its records are read. The method `_on_KIND` takes the records of that kind."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.header = _Header()
        self.library: str | None = None
        self.complete = False
        self.store = CubinStore()
        self.module_keys: dict[int, int] = {}
        self.devices: dict[int, Device] = {}
        self.kernels: dict[int, _Kernel] = {}
        self.launched: defaultdict[int, FunctionSum] = defaultdict(FunctionSum)
        self.measured: defaultdict[tuple[int, str], FunctionSum] = defaultdict(FunctionSum)
        self.samplers: dict[int, _Sampler] = {}
        self.sampled_contexts: set[int] = set()
        self.problems: dict[Problem, None] = {}
        self.attached: list[tuple[str, Fields, bytes, _Kernel | None]] = []

    def read(self, records: Iterator[tuple[Fields, Payload]]) -> None:
        """Take in records up to the first damaged one."""
        try:
            for record, payload in records:
                self._take(record.pop("kind"), record, payload)
        except (ValueError, LookupError, TypeError) as error:
            self.complete = False
            self.problems[Problem("spool", "DAMAGED_SPOOL", f"{self.name}: {error}")] = None

    def _take(self, kind: str, record: Fields, payload: Payload) -> None:
        handler: Callable[[Fields], None] | None = getattr(self, f"_on_{kind}", None)
        if handler:
            handler(record)
        elif kind == HEADER:
            self.header = decode(_Header, record)
            if self.header.format > FORMAT:
                raise ProfileError(f"{self.name} has format {self.header.format}", "Upgrade ikp-wb to open it")
        elif kind == "cubin":
            self.store.add(decode(int, record["key"]), payload)
        else:
            kernel = self.kernels[record.pop("kernel")] if "kernel" in record else None
            self.attached.append((kind, record, payload.read(), kernel))

    def _on_library(self, record: Fields) -> None:
        self.library = decode(str, record["version"])

    def _on_end(self, _record: Fields) -> None:
        self.complete = True

    def _on_problem(self, record: Fields) -> None:
        self.problems[decode(Problem, record)] = None

    def _on_device(self, record: Fields) -> None:
        device = decode(Device, record)
        self.devices[device.index] = device

    def _on_module(self, record: Fields) -> None:
        self.module_keys[record["id"]] = decode(int, record["cubin"])

    def _on_kernel(self, record: Fields) -> None:
        self.kernels[record["id"]] = decode(_Kernel, record)

    def _on_located(self, record: Fields) -> None:
        self.kernels[record["kernel"]].cubin_key = self.module_keys[record["module"]]

    def _on_launches(self, record: Fields) -> None:
        launches, kernel = decode(Launches, record), self.kernels[record["kernel"]]
        total = self.launched[record["kernel"]]
        # Sampling pauses for a counted launch, which runs patched code.
        plain, sampling = launches.route != COUNTED, kernel.context in self.sampled_contexts
        total.add_launches(replace(launches, unsampled=plain and not sampling))
        total.sampled |= plain and sampling
        total.selected, total.collective = kernel.selected, kernel.collective

    def _on_counts(self, record: Fields) -> None:
        counts, kernel = decode(_Rows, record), self.kernels[record["kernel"]]
        keys = [SASS_METRICS[name].key if name in SASS_METRICS else name for name in counts.metrics]
        rows = [(offset, keys[column], value) for offset, column, value in _triples(counts.rows)]
        hits = _triples(counts.region_hits)
        if counts.function == kernel.name and kernel.cubin_key is None:
            kernel.cubin_key = counts.cubin
        # Should two cubins share the short key, the launched kernel's is the one that ran.
        launched = kernel.cubin_key if kernel.cubin_key in self.store.candidates(counts.cubin) else None
        total = self.measured[counts.cubin if launched is None else launched, counts.function]
        total.begin_counts(keys, 1)
        for offset, key, value in rows:
            if key in total.counts:
                total.counts[key][offset] += value
        for offset, region, value in hits:
            total.region_hits[offset][region] += value

    def _on_sampler(self, record: Fields) -> None:
        names = [stall_reason(decode(str, name)) or UNLISTED for name in record["reasons"]]
        reasons = dict(zip(record["reason_ids"], names, strict=True))
        self.samplers[record["id"]] = _Sampler(decode(Sampling, record), reasons)
        self.sampled_contexts.add(record["context"])

    def _on_samples(self, record: Fields) -> None:
        samples, reasons = decode(_Rows, record), self.samplers[record["sampler"]].reasons
        rows = [
            (offset, reasons[reason], value) for offset, reason, value in _triples(samples.rows) if reason in reasons
        ]
        total = self.measured[samples.cubin, samples.function]
        total.sampled = True
        for offset, reason, value in rows:
            total.stalls[offset][reason] += value

    def _on_sampled(self, record: Fields) -> None:
        sampler = self.samplers[record["sampler"]]
        keys = ("taken", "dropped", "elsewhere", "overflows")
        sums = {key: getattr(sampler.totals, key) + decode(Count, record[key]) for key in keys}
        sampler.totals = replace(sampler.totals, **sums)

    def result(self) -> tuple[Process, Mapping[str, bytes]]:
        """Return the process, and the cubins that hold what it ran."""
        parts: list[tuple[tuple[int | None, str], FunctionSum]] = [
            ((self.kernels[number].cubin_key, self.kernels[number].name), total)
            for number, total in self.launched.items()
        ]
        parts += self.measured.items()
        timed = [(kernel.cubin_key, kernel.name) for *_, kernel in self.attached if kernel]
        digests = self.store.resolve([*(place for place, _ in parts), *timed])
        functions = add_functions(
            total.total(name, digests[key, name]) for (key, name), total in parts if not name.startswith(_OUR_KERNELS)
        )
        rank = self.header.rank
        attachments = tuple(
            Attachment(kind, fields, data, k.name, digests[k.cubin_key, k.name], self.devices.get(k.device), rank)
            if k
            else Attachment(kind, fields, data, rank=rank)
            for kind, fields, data, k in self.attached
        )
        process = Process(
            self.header.collector,
            self.library,
            self.header.pid,
            rank,
            self.complete,
            tuple(self.devices.values()),
            tuple(sampler.totals for sampler in self.samplers.values()),
            tuple(self.problems),
            functions,
            attachments,
        )
        used = [*(function.cubin for function in functions), *(attachment.cubin for attachment in attachments)]
        return process, self.store.read(used)
