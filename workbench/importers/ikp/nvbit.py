"""The files that IKP's NVBit tool writes for each launch: pc2region, hotspots, and the code that ran."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import Struct

from ikp_wb.disasm.names.spelling import symbols_named
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.importers.documents import (
    Address,
    AddressText,
    Count,
    expecting,
    offset_of,
    parse,
    read_bytes,
    read_text,
)
from ikp_wb.workbench.importers.ikp.mem_trace import is_mem_trace, read_mem_trace
from ikp_wb.workbench.join.block_counts import RAISE_THE_CAP
from ikp_wb.workbench.model.accesses import Trace
from ikp_wb.workbench.model.measurements import Measurements, Provenance
from ikp_wb.workbench.model.metrics import DIVERGENT, EXECUTED, NOT_TAKEN, TAKEN
from ikp_wb.workbench.model.profile import Profile, ProfiledFunction
from ikp_wb.workbench.model.tally import Tally, with_caveat

_DEFAULT_EVENT_CAP = 1 << 20
_DEFAULT_WARP_CAP = 1 << 18
_EVERY = str(0xFFFFFFFF)
_FILTERS = {"sample_cta": "one block", "sample_warp": "one warp of each block", "target_region": "one region"}

# The rest of the name is the launch's tag: the kernel, then the launch's number.
LAUNCH_FILE = re.compile(
    r"(?:(?:pc2region|hotspots|region_stats)_(?P<json>.+)\.json|sass_all_(?P<sass>.+)\.sass|summary_(?P<txt>.+)\.txt"
    r"|mem_trace_(?P<jsonl>.+)\.jsonl)"
)
_SASS_LINE = re.compile(r"\s*(?:/\*0x(?P<offset>[0-9a-f]+)\*/(?P<text>[^;]*)|// function_name(_mangled)?=(?P<name>.*))")
_PROVENANCE = Provenance("IKP NVBit", launches=1)
_OLDER_KEYS = {
    "function": "function_name",
    "executed_count": "total_exec_count",
    "start_pc": "entry_pc",
    "num_instrs": "n_instrs",
    "pc": "pc_offset",
    "taken": "taken_warp",
    "fallthrough": "fallthrough_warp",
}
_OLDER_KEY = re.compile(rf'"({"|".join(_OLDER_KEYS)})"(?=\s*:)')


class _Record(Struct, kw_only=True):
    function_name_mangled: str | None = None
    function_name: str | None = None

    def name(self, kernel: str | None) -> str:
        if (name := self.function_name_mangled or self.function_name or kernel) is None:
            raise ValueError("a record has no 'function_name', and the file no 'kernel'")
        return " ".join(name.split())


class _Event(_Record):
    pc_offset: Address
    total_exec_count: Count
    regions: list[Count] | None = None
    region_exec_counts: list[Count] = []
    dominant_region: Count | None = None


class _Block(_Record):
    entry_pc: Address
    n_instrs: Count
    exec_count: Count


class _Branch(_Record):
    pc_offset: Address
    taken_warp: Count
    fallthrough_warp: Count
    exec_count: Count | None = None


class _Document(Struct):
    kernel: str | None = None
    pc2region: list[_Event] | None = None
    bb_entries: list[_Block] | None = None
    branch_sites: list[_Branch] | None = None
    regions: object = None  # Only region_stats has it.
    marker_mismatch_count: Count = 0


@dataclass(slots=True)
class _Launch:
    """What one launch's files hold, by function name."""

    events: dict[str, Measurements] = field(default_factory=dict)
    hotspots: dict[str, ProfiledFunction] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    cut_at: int | None = None  # How many events pc2region kept, if it stopped early.

    @property
    def has_blocks(self) -> bool:
        return any(function.counted_blocks for function in self.hotspots.values())


def read_ikp_nvbit(paths: Iterable[Path]) -> Profile:
    """Read every launch that one of the files belongs to, with that launch's other files where they lie beside it."""
    functions: list[ProfiledFunction] = []
    cubins: dict[str, bytes] = {}
    warnings: list[str] = []
    cut_off: defaultdict[tuple[int, bool], list[Path]] = defaultdict(list)
    paths = list(paths)
    for (folder, tag), path in {(path.parent, _tag_of(path) or path.name): path for path in paths}.items():
        digest = None
        if (cubin := folder / f"cubin_{tag}.cubin").is_file():
            data = read_bytes(cubin)
            digest = hashlib.sha256(data).hexdigest()
            cubins[digest] = data
        trace = next(filter(is_mem_trace, (path, folder / f"mem_trace_{tag}.jsonl")), None)
        launch = _Launch() if trace == path and not _tag_of(path) else _read_launch(path, tag, has_trace=bool(trace))
        listings = _read_listings(folder / f"sass_all_{tag}.sass")
        summary = _read_summary(folder / f"summary_{tag}.txt")
        counted = _count(launch, path, _filter_of(summary))
        if trace:
            counted = _with_trace(counted, read_mem_trace(trace, _trace_filter_of(summary)), summary.get("kernel", ""))
        names = {function.name for function in counted}
        # Functions that were not counted are still evidence of the build.
        counted += [ProfiledFunction(name, Measurements()) for name in listings if name not in names]
        functions += [
            replace(function, cubin_digest=digest, sass=None if digest else listings.get(function.name))
            for function in counted
        ]
        warnings += launch.warnings
        if launch.cut_at:
            events = folder / f"pc2region_{tag}.json" if _tag_of(path) else path
            cut_off[launch.cut_at, launch.has_blocks].append(events)
    warnings += [_cut_off_warning(files, *how) for how, files in cut_off.items()]
    return Profile(str(paths[0]), tuple(functions), cubins, tuple(dict.fromkeys(warnings)))


def _cut_off_warning(files: Sequence[Path], cap: int, has_blocks: bool) -> str:
    which = f"{files[0]} was" if len(files) == 1 else f"{len(files)} pc2region files in {files[0].parent} were"
    instead = "the block counts of hotspots stand in" if has_blocks else f"those counts are left out: {RAISE_THE_CAP}"
    return f"{which} cut off (truncated) at IKP's cap of {cap:,} events; {instead}"


def _tag_of(path: Path) -> str | None:
    match = LAUNCH_FILE.fullmatch(path.name)
    return match and (match["json"] or match["sass"] or match["txt"] or match["jsonl"])


def _read_launch(path: Path, tag: str, *, has_trace: bool) -> _Launch:
    launch = _Launch()
    siblings = [path.with_name(f"{kind}_{tag}.json") for kind in ("pc2region", "hotspots", "region_stats")]
    for source in filter(Path.is_file, siblings if _tag_of(path) else [path]):
        text = _OLDER_KEY.sub(lambda key: f'"{_OLDER_KEYS[key[1]]}"', read_text(source))
        with expecting(source, "IKP NVBit file"):
            document = parse(text, _Document)
            if document.pc2region is not None:
                launch.events = _read_events(document.pc2region, document.kernel)
            elif document.bb_entries is not None or document.branch_sites is not None:
                launch.hotspots = _read_hotspots(document)
            elif document.regions is None:
                # The oldest layout says which region each offset is in, and not how often.
                hits = {offset_of(key): {region: 0} for key, region in parse(text, dict[AddressText, Count]).items()}
                launch.events = {re.sub(r"_\d+$", "", tag) if _tag_of(path) else "": Measurements(region_hits=hits)}
            if mismatches := document.marker_mismatch_count:
                launch.warnings.append(f"{source}: IKP saw {mismatches:,} region ends that did not match their begin")
    if not (launch.events or launch.hotspots or has_trace):
        launch.warnings.append(f"{path} holds no counts by instruction: run IKP with IKP_NVBIT_MODE=pcmap")
    launch.cut_at = _cut_off_at(launch)
    return launch


def _read_events(events: Iterable[_Event], kernel: str | None) -> dict[str, Measurements]:
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    for event in events:
        tally, offset = tallies[event.name(kernel)], offset_of(event.pc_offset)
        tally.add(EXECUTED, offset, event.total_exec_count)
        if event.regions is not None:
            for region, hits in zip(event.regions, event.region_exec_counts, strict=True):
                tally.add_hits(offset, region, hits)
        elif event.dominant_region is not None:
            tally.add_hits(offset, event.dominant_region, event.total_exec_count)
    return {name: tally.measurements(_PROVENANCE) for name, tally in tallies.items()}


def _read_hotspots(document: _Document) -> dict[str, ProfiledFunction]:
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    executed: defaultdict[str, dict[Offset, int]] = defaultdict(dict)
    blocks: defaultdict[str, dict[Offset, int]] = defaultdict(dict)
    for block in document.bb_entries or ():
        name, start = block.name(document.kernel), offset_of(block.entry_pc)
        blocks[name][start], executed[name][start] = block.n_instrs, block.exec_count
    for branch in document.branch_sites or ():
        name, offset = branch.name(document.kernel), offset_of(branch.pc_offset)
        tallies[name].add(TAKEN, offset, branch.taken_warp)
        tallies[name].add(NOT_TAKEN, offset, branch.fallthrough_warp)
        if branch.exec_count is not None:
            executed[name][offset] = branch.exec_count
            # An issue that splits the warp is counted as both taken and not taken.
            tallies[name].add(
                DIVERGENT, offset, max(0, branch.taken_warp + branch.fallthrough_warp - branch.exec_count)
            )
    for name in blocks:
        for offset, count in executed[name].items():
            tallies[name].add(EXECUTED, offset, count)
    return {
        name: ProfiledFunction(name, tally.measurements(_PROVENANCE), counted_blocks=blocks.get(name))
        for name, tally in tallies.items()
    }


def _count(launch: _Launch, path: Path, filtered: str | None) -> list[ProfiledFunction]:
    """Return each function's best counts: pc2region's where they are whole, else the block counts of hotspots."""
    functions = []
    for name in dict.fromkeys([*launch.events, *launch.hotspots]):
        events = launch.events.get(name, Measurements())
        function = launch.hotspots.get(name, ProfiledFunction(name, Measurements()))
        measured = replace(function.measurements, region_hits=events.region_hits)
        if launch.cut_at is None and events.counts:
            measured = replace(measured, values={**measured.values, **events.values}, counts=events.counts)
            function = replace(function, counted_blocks=None, may_be_cut_off=function.counted_blocks is None)
        if measured.counts and (partial := filtered or _warp_cap(measured)):
            measured = replace(measured, counts=with_caveat(measured.counts, partial))
            launch.warnings.append(f"{path.parent}: {partial}")
        functions.append(replace(function, measurements=measured))
    return functions


def _cut_off_at(launch: _Launch) -> int | None:
    """Return how many events pc2region kept, if it stopped early. Nothing in the file says so."""
    kept = sum(events.total(EXECUTED) or 0 for events in launch.events.values())
    blocks = [(name, start) for name, function in launch.hotspots.items() for start in function.counted_blocks or ()]
    if not kept or not blocks:
        return kept if kept == _DEFAULT_EVENT_CAP else None
    short = any(
        launch.events.get(name, Measurements()).values.get(EXECUTED, {}).get(start, 0)
        < launch.hotspots[name].measurements.values[EXECUTED].get(start, 0)
        for name, start in blocks
    )
    return kept if short or kept == _DEFAULT_EVENT_CAP else None


def _warp_cap(measured: Measurements) -> str | None:
    if measured.at(EXECUTED, Offset(0)) != _DEFAULT_WARP_CAP:
        return None
    return f"IKP follows only the first {_DEFAULT_WARP_CAP:,} warps of a launch (IKP_NVBIT_MAX_WARPS)"


def _with_trace(functions: list[ProfiledFunction], trace: Trace, kernel: str) -> list[ProfiledFunction]:
    """The trace does not name its kernel. The summary does, but demangled."""
    if kernel:
        symbols = symbols_named(kernel, (each.name for each in functions), any_parameters=True)
        own = next((each for each in functions if each.name in (kernel, *symbols)), None)
    else:
        own = functions[0] if len(functions) == 1 else None
    if own is None:
        return [*functions, ProfiledFunction(kernel, Measurements(traced=trace))]
    traced = replace(own, measurements=replace(own.measurements, traced=trace))
    return [traced if each is own else each for each in functions]


def _read_summary(path: Path) -> dict[str, str]:
    return dict(re.findall(r"^(\w+)=(.*?)\s*$", read_text(path), re.MULTILINE)) if path.is_file() else {}


def _trace_filter_of(settings: Mapping[str, str]) -> str | None:
    every = settings.get("sample_mem_every_n", "1")
    return _filter_of(settings) or (None if every in ("0", "1") else f"IKP was set to trace 1 request in {every}")


def _filter_of(settings: Mapping[str, str]) -> str | None:
    """Return what the run was told to leave uncounted, if anything."""
    chosen = [what for key, what in _FILTERS.items() if settings.get(key, _EVERY) != _EVERY]
    return f"IKP was set to count only {' and '.join(chosen)}" if chosen else None


def _read_listings(path: Path) -> Mapping[str, Mapping[Offset, str]]:
    if not path.is_file():
        return {}
    listings: dict[str, dict[Offset, str]] = {}
    name = ""
    for match in filter(None, map(_SASS_LINE.match, read_text(path).split("\n"))):
        if match["offset"]:
            listings.setdefault(name, {})[Offset(int(match["offset"], 16))] = match["text"].strip()
        else:
            # The mangled name comes second, and is empty more often than not.
            name = match["name"].strip() or name
    return listings
