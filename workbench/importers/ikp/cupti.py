"""The JSON files of IKP's three CUPTI collectors. They carry no code, so the join can only check that they fit."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.importers.documents import Record, count_in, count_of, expecting, offset_in, read_json, text_in
from ikp_wb.workbench.model.measurements import LaunchShape, Provenance
from ikp_wb.workbench.model.metrics import EXECUTED, SASS_METRICS, THREAD_EXECUTED, THREAD_EXECUTED_TRUE
from ikp_wb.workbench.model.profile import Profile, ProfiledFunction
from ikp_wb.workbench.model.stalls import stall_reason
from ikp_wb.workbench.model.tally import Tally, with_caveat

# By function name and the checksum of its cubin: offsets restart in every function, and names repeat across cubins.
_Tallies = defaultdict[tuple[str, int], Tally]

_PERIODS = range(5, 32)
_EXECUTION_KEYS = {
    "executed": EXECUTED,
    "threadsExecuted": THREAD_EXECUTED,
    "notPredOffThreadsExecuted": THREAD_EXECUTED_TRUE,
}


def read_ikp_cupti(path: Path) -> Profile:
    document = read_json(path)
    with expecting(path, "IKP CUPTI file"):
        if (read := _READERS.get(document["tool"])) is None:
            raise ProfileError(f"{path} is from {document['tool']}, which measures nothing by instruction")
        tallies: _Tallies = defaultdict(Tally)
        read(document, tallies)
        warnings = [f"{path}: IKP reported: {text}" for text in document.get("warnings") or () if not _is_notice(text)]
        # CUPTI takes the period as a power of two.
        exponent = count_of(document.get("sampling_period", 0))
        provenance = Provenance("IKP CUPTI", period_cycles=1 << exponent if exponent in _PERIODS else None)
        if loss := _sample_loss(document):
            provenance = with_caveat(provenance, loss)
            warnings.append(f"{path}: {loss}")
        shapes = _shapes(document)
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


def _tally_of(record: Record, tallies: _Tallies) -> Tally:
    return tallies[text_in(record, "functionName"), count_of(record.get("cubinCrc", 0))]


def _read_samples(document: Record, tallies: _Tallies) -> None:
    tables = [document.get("stall_reason_table", ()), *(t["entries"] for t in document.get("stall_reason_tables", ()))]
    reasons = {count_in(row, "index"): stall_reason(text_in(row, "name")) for table in tables for row in table}
    for record in document["pc_records"]:
        tally, offset = _tally_of(record, tallies), offset_in(record, "pcOffset")
        for stall in record["stall"]:
            if (index := count_in(stall, "reasonIndex")) not in reasons:
                raise ValueError(f"stall reason {index} is not in its table")
            if reason := reasons[index]:
                tally.add_stall(offset, reason, count_in(stall, "samples"))


def _read_sass_metrics(document: Record, tallies: _Tallies) -> None:
    measured = set()
    for record in document["records"]:
        tally, offset = _tally_of(record, tallies), offset_in(record, "pcOffset")
        for name, value in record["metrics"].items():
            if metric := SASS_METRICS.get(name.removesuffix(".sum")):
                measured.add(metric)
                tally.add(metric, offset, count_of(value))
    for tally in tallies.values():
        for metric in measured:
            tally.declare(metric)


def _read_executions(document: Record, tallies: _Tallies) -> None:
    for record in document["records"]:
        tally, offset = _tally_of(record, tallies), offset_in(record, "pcOffset")
        for key, metric in _EXECUTION_KEYS.items():
            if key in record:
                tally.add(metric, offset, count_in(record, key))


_READERS: dict[str, Callable[[Record, _Tallies], None]] = {
    "ikp_cupti_pcsamp": _read_samples,
    "ikp_cupti_sassmetrics": _read_sass_metrics,
    "ikp_cupti_instrexec": _read_executions,
}
TOOLS = tuple(_READERS)


def _is_notice(warning: str) -> bool:
    """IKP lists its own overhead among its warnings; that says nothing about the figures."""
    return "per_launch_sync enabled" in warning


def _sample_loss(document: Record) -> str | None:
    ranges = document.get("ranges") or ()
    losses = []
    if dropped := sum(count_of(part.get("dropped_samples", 0)) for part in ranges):
        losses.append(f"{dropped:,} samples were dropped")
    if any(part.get("hardware_buffer_full") for part in ranges):
        losses.append("the sampling buffer filled, so later samples were lost")
    return "; ".join(losses) or None


def _shapes(document: Record) -> defaultdict[str, list[LaunchShape]]:
    shapes = defaultdict(list)
    for launch in document.get("invocations") or ():
        if launch.get("selected", True) and "grid" in launch:
            (gx, gy, gz), (bx, by, bz) = map(count_of, launch["grid"]), map(count_of, launch["block"])
            shared = count_of(launch.get("shared_mem_bytes", 0))
            shapes[launch["kernel_name"]].append(LaunchShape((gx, gy, gz), (bx, by, bz), shared, 1))
    return shapes
