"""One process's spool: sum its records, and tie each figure to the cubin that it was taken from."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.model.metrics import SASS_METRICS
from ikp_wb.workbench.model.stalls import UNLISTED, stall_reason
from ikp_wb.workbench.recording.cubin_store import CubinStore, Place
from ikp_wb.workbench.recording.decode import Count, decode
from ikp_wb.workbench.recording.model import (
    COUNTED,
    FORMAT,
    Attachment,
    Device,
    Launches,
    LaunchGroup,
    Problem,
    Process,
    Recording,
    Sampling,
    StoredStretch,
)
from ikp_wb.workbench.recording.periods import thinned, thinned_totals
from ikp_wb.workbench.recording.sites import Locate, Stack, site_of
from ikp_wb.workbench.recording.spool import HEADER, Payload
from ikp_wb.workbench.recording.spooled_times import Fields, SpooledTimes
from ikp_wb.workbench.recording.stretch import SpooledStretch
from ikp_wb.workbench.recording.sums import FunctionSum, add_functions

_OUR_KERNELS = "ikp_wb_"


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
    group: int | None = None  # That of its last launch that an instrument took.


@dataclass(frozen=True, slots=True)
class _Range:
    id: Count
    parent: Count
    name: str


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
    reasons: Mapping[Count, str]
    stalls: defaultdict[Place, defaultdict[int, Counter[str]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(Counter))
    )


def _triples(numbers: Sequence[int]) -> list[tuple[int, int, int]]:
    return list(zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True))


def _add_totals(one: Sampling, other: Sampling) -> Sampling:
    keys = ("taken", "dropped", "elsewhere", "overflows")
    return replace(one, **{key: getattr(one, key) + getattr(other, key) for key in keys})


class SpooledProcess:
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
        self.groups: dict[int, tuple[int, LaunchGroup]] = {}  # Each with its kernel, and with no figures.
        self.stacks: dict[int, Stack] = {}
        self.paths: dict[int, tuple[str, ...]] = {}
        self.problems: dict[Problem, None] = {}
        self._on_restart({})

    def _on_restart(self, _record: Fields) -> None:
        """What was measured before this record is discarded. What the spool has defined stays."""
        self.problems = {problem: None for problem in self.problems if problem.part != "samples"}  # They begin anew.
        self.launched: defaultdict[int, FunctionSum] = defaultdict(FunctionSum)
        self.group_launches: Counter[int] = Counter()
        self.measured: defaultdict[Place, FunctionSum] = defaultdict(FunctionSum)
        self.samplers: dict[int, _Sampler] = {}
        self.sampled_contexts: set[int] = set()
        self.unsampled = 0
        self.attached: list[tuple[str, Fields, bytes, _Kernel | None]] = []
        self.times = SpooledTimes()
        self.stretch: tuple[SpooledStretch, Payload] | None = None

    def read(self, records: Iterator[tuple[Fields, Payload]]) -> None:
        """Take in records up to the first damaged one."""
        try:
            for record, payload in records:
                self._take(record.pop("kind"), record, payload)
        except (ValueError, LookupError, TypeError) as error:
            self.complete = False
            self.problems[Problem("spool", "DAMAGED_SPOOL", f"{self.name}: {error}")] = None

    def _take(self, kind: str, record: Fields, payload: Payload) -> None:
        handler: Callable[[Fields], None] | None = getattr(
            self, f"_on_{kind}", getattr(self.times, f"_on_{kind}", None)
        )
        if handler:
            handler(record)
        elif kind == HEADER:
            self.header = decode(_Header, record)
            if self.header.format > FORMAT:
                raise ProfileError(f"{self.name} has format {self.header.format}", "Upgrade ikp-wb to open it")
        elif kind == "cubin":
            self.store.add(decode(int, record["key"]), decode(int, record.get("checksum", 0)), payload)
        elif kind == "stretch":
            self.stretch = decode(SpooledStretch, record), payload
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

    def _on_group(self, record: Fields) -> None:
        if record["kernel"] not in self.kernels:
            raise ValueError(f"a group is of the unknown kernel {record['kernel']}")
        self.groups[record["id"]] = record["kernel"], decode(LaunchGroup, record)

    def _on_measuring(self, record: Fields) -> None:
        kernel, _ = self.groups[record["group"]]
        self.kernels[kernel].group = record["group"]

    def _on_stack(self, record: Fields) -> None:
        self.stacks[record["id"]] = decode(Stack, record)

    def _on_range(self, record: Fields) -> None:
        named = decode(_Range, record)
        self.paths[named.id] = (*self.paths.get(named.parent, ()), named.name)

    def _on_launches(self, record: Fields) -> None:
        """Format 1 has these, and no groups."""
        self._add_launches(record["kernel"], decode(Launches, record))

    def _on_launched(self, record: Fields) -> None:
        routes, unsampled = decode(tuple[str, ...], record["routes"]), decode(bool, record.get("unsampled", False))
        for number, route, count in _triples(decode(tuple[Count, ...], record["rows"])):
            kernel, group = self.groups[number]
            launches = Launches(routes[route], group.grid, group.block, group.shared_bytes, count, unsampled)
            self._add_launches(kernel, launches)
            self.group_launches[number] += count
            self.unsampled += count if unsampled else 0

    def _add_launches(self, number: int, launches: Launches) -> None:
        kernel = self.kernels[number]
        total = self.launched[number]
        # Sampling pauses for a counted launch, which runs patched code.
        plain = launches.route != COUNTED
        sampling = kernel.context in self.sampled_contexts and not launches.unsampled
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
        columns: dict[str, Counter[int]] = {key: Counter() for key in keys}
        for offset, key, value in rows:
            columns[key][offset] += value
        total.begin_counts(keys, 1)
        for key, column in total.counts.items():
            column.update(columns[key])
        if kernel.group is not None:
            own = {key: dict(sorted(column.items())) for key, column in columns.items()}
            total.groups.append(replace(self.groups[kernel.group][1], counted_launches=1, counts=own))
        for offset, region, value in hits:
            total.region_hits[offset][region] += value

    def _on_sampler(self, record: Fields) -> None:
        names = [stall_reason(decode(str, name)) or UNLISTED for name in record["reasons"]]
        reasons = dict(zip(record["reason_ids"], names, strict=True))
        totals = decode(Sampling, record)
        if not totals.period_cycles:
            raise ValueError("a sampler has no period")
        self.samplers[record["id"]] = _Sampler(totals, reasons)
        self.sampled_contexts.add(record["context"])

    def _on_samples(self, record: Fields) -> None:
        samples, reasons = decode(_Rows, record), self.samplers[record["sampler"]].reasons
        rows = [
            (offset, reasons[reason], value) for offset, reason, value in _triples(samples.rows) if reason in reasons
        ]
        stalls = self.samplers[record["sampler"]].stalls[samples.cubin, samples.function]
        for offset, reason, value in rows:
            stalls[offset][reason] += value

    def _on_sampled(self, record: Fields) -> None:
        sampler = self.samplers[record["sampler"]]
        more = decode(Sampling, record | {"device": 0, "period_cycles": 0})
        sampler.totals = _add_totals(sampler.totals, more)

    def _add_samples(self) -> tuple[Sampling, ...]:
        """Add the samples to their functions, and return each device's totals, all at the longest period."""
        period = max((sampler.totals.period_cycles for sampler in self.samplers.values()), default=0)
        devices: dict[int, Sampling] = {}
        for number, sampler in self.samplers.items():
            own = period if self.header.format > 1 else sampler.totals.period_cycles
            for place, stalls in sampler.stalls.items():
                self.measured[place].sampled = True
                for offset, reasons in thinned(stalls, own // sampler.totals.period_cycles).items():
                    self.measured[place].stalls[offset].update(reasons)
            totals = thinned_totals(sampler.totals, own)
            key = totals.device if self.header.format > 1 else number
            devices[key] = _add_totals(devices[key], totals) if key in devices else totals
        return tuple(devices.values())

    def _add_groups(self, locate: Locate | None) -> None:
        names = {kernel.name for kernel in self.kernels.values()}
        site = cache(lambda stack: site_of(self.stacks[stack], names, locate) if stack in self.stacks else None)
        for number, launches in self.group_launches.items():
            kernel, group = self.groups[number]
            group = self.times.timed(number, replace(group, launches=launches), self.paths, site)
            self.launched[kernel].groups.append(group)

    def _stretches(self, digests: Mapping[Place, str | None]) -> tuple[StoredStretch, ...]:
        if self.stretch is None:
            return ()
        kernels = {number: self.kernels[number] for number in self.launched}
        functions = {number: (each.name, digests[each.cubin_key, each.name]) for number, each in kernels.items()}
        layout, payload = self.stretch
        read = partial(layout.read, payload.read(), functions, self.paths)
        return (StoredStretch(self.header.pid, self.header.rank, read),)

    def result(self, locate: Locate | None) -> Recording:
        """Return a recording of this process alone, with the cubins that hold what it ran. Call it once."""
        sampling = self._add_samples()
        self._add_groups(locate)
        parts: list[tuple[Place, FunctionSum]] = [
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
            sampling,
            tuple(self.problems),
            functions,
            attachments,
            self.times.observation(self.unsampled),
            self.times.device_times(),
            self.times.transfers(),
            self.times.host_ranges(self.paths),
        )
        used = [*(function.cubin for function in functions), *(attachment.cubin for attachment in attachments)]
        return Recording(None, (process,), self.store.read(used), stretches=self._stretches(digests))
