"""The JSON files of IKP's three CUPTI collectors. They carry no code, so the join can only check that they fit."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.importers.documents import Address, Count, expecting, offset_of, parse, read_text
from ikp_wb.workbench.model.measurements import LaunchShape, Provenance
from ikp_wb.workbench.model.metrics import EXECUTED, SASS_METRICS, THREAD_EXECUTED, THREAD_EXECUTED_TRUE
from ikp_wb.workbench.model.profile import Profile, ProfiledFunction
from ikp_wb.workbench.model.stalls import stall_reason
from ikp_wb.workbench.model.tally import Tally, with_caveat

_RECORDS = {"ikp_cupti_pcsamp": "pc_records", "ikp_cupti_sassmetrics": "records", "ikp_cupti_instrexec": "records"}
TOOLS = tuple(_RECORDS)
_PERIODS = range(5, 32)
_EXECUTIONS = (EXECUTED, THREAD_EXECUTED, THREAD_EXECUTED_TRUE)


class _Reason(Struct):
    index: Count
    name: str


class _Reasons(Struct):
    entries: list[_Reason]


class _Stall(Struct, rename="camel"):
    reason_index: Count
    samples: Count


class _Record(Struct, rename="camel"):
    function_name: str
    pc_offset: Address
    cubin_crc: int = 0
    stall: list[_Stall] = []  # From the sampler.
    metrics: dict[str, Count] = {}  # From SASS metrics.
    executed: Count | None = None  # This and the next two, from the counter of executions.
    threads_executed: Count | None = None
    not_pred_off_threads_executed: Count | None = None


class _Range(Struct):
    dropped_samples: Count = 0
    hardware_buffer_full: bool | float = False


class _Launch(Struct):
    kernel_name: str = ""
    selected: bool = True
    grid: tuple[Count, Count, Count] | None = None
    block: tuple[Count, Count, Count] | None = None
    shared_mem_bytes: Count = 0


class _Document(Struct):
    tool: str
    records: list[_Record] | None = None
    pc_records: list[_Record] | None = None
    stall_reason_table: list[_Reason] = []
    stall_reason_tables: list[_Reasons] = []
    sampling_period: Count = 0  # As a power of two.
    ranges: list[_Range] | None = None
    invocations: list[_Launch] | None = None
    warnings: list[str] | None = None


def read_ikp_cupti(path: Path) -> Profile:
    with expecting(path, "IKP CUPTI file"):
        document = parse(read_text(path), _Document)
        if document.tool not in TOOLS:
            raise ProfileError(f"{path} is from {document.tool}, which measures nothing by instruction")
        tallies = _tallies(document)
    warnings = [f"{path}: IKP reported: {text}" for text in document.warnings or () if not _is_notice(text)]
    period = 1 << document.sampling_period if document.sampling_period in _PERIODS else None
    provenance = Provenance("IKP CUPTI", period_cycles=period)
    if loss := _sample_loss(document.ranges or []):
        provenance = with_caveat(provenance, loss)
        warnings.append(f"{path}: {loss}")
    shapes = defaultdict(list)
    for launch in document.invocations or ():
        if launch.selected and launch.grid and launch.block:
            shapes[launch.kernel_name].append(LaunchShape(launch.grid, launch.block, launch.shared_mem_bytes, 1))
    if not tallies:
        warnings.append(f"{path} is valid but holds no records: IKP's collector measured nothing")
    functions = []
    for (name, module), tally in tallies.items():
        launches = sum(shape.launches for shape in shapes[name]) or None
        measurements = tally.measurements(replace(provenance, launches=launches), shapes[name])
        functions.append(ProfiledFunction(name, measurements, module=module))
    if functions and not any(function.measurements.values for function in functions):
        warnings.append(f"{path} has records, but none of a metric or a stall reason that ikp-wb reads")
    return Profile(str(path), tuple(functions), {}, tuple(warnings))


def _tallies(document: _Document) -> dict[tuple[str, int], Tally]:
    """By function name and the checksum of its cubin, since names repeat across cubins."""
    records: list[_Record] | None = getattr(document, _RECORDS[document.tool])
    if records is None:
        raise ValueError(f"it has no '{_RECORDS[document.tool]}'")
    tables = [document.stall_reason_table, *(table.entries for table in document.stall_reason_tables)]
    reasons = {row.index: stall_reason(row.name) for table in tables for row in table}
    names = dict.fromkeys(name for record in records for name in record.metrics)
    measured = {name: metric for name in names if (metric := SASS_METRICS.get(name.removesuffix(".sum")))}
    tallies: defaultdict[tuple[str, int], Tally] = defaultdict(lambda: Tally(measured.values()))
    for record in records:
        tally, offset = tallies[record.function_name, record.cubin_crc], offset_of(record.pc_offset)
        for stall in record.stall:
            if stall.reason_index not in reasons:
                raise ValueError(f"stall reason {stall.reason_index} is not in its table")
            if reason := reasons[stall.reason_index]:
                tally.add_stall(offset, reason, stall.samples)
        counts = {measured[name]: value for name, value in record.metrics.items() if name in measured}
        executions = record.executed, record.threads_executed, record.not_pred_off_threads_executed
        counts |= {metric: count for metric, count in zip(_EXECUTIONS, executions, strict=True) if count is not None}
        for metric, count in counts.items():
            tally.add(metric, offset, count)
    return tallies


def _is_notice(warning: str) -> bool:
    """IKP lists its own overhead among its warnings; that says nothing about the figures."""
    return "per_launch_sync enabled" in warning


def _sample_loss(ranges: list[_Range]) -> str | None:
    losses = []
    if dropped := sum(part.dropped_samples for part in ranges):
        losses.append(f"{dropped:,} samples were dropped")
    if any(part.hardware_buffer_full for part in ranges):
        losses.append("the sampling buffer filled, so later samples were lost")
    return "; ".join(losses) or None
