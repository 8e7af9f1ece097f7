"""What every view says first about a function: its resources, and how its figures are known."""

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.measurements import Measurements, Provenance
from ikp_wb.workbench.model.metrics import SAMPLES
from ikp_wb.workbench.support.figures import format_count, plural


def resources(analysis: FunctionAnalysis) -> list[str]:
    info = analysis.code.info
    dynamic = analysis.occupancy and analysis.occupancy.dynamic_shared_bytes
    return [
        analysis.entry.arch,
        *(["device function"] if info.kind == "device" else []),
        *([plural(info.registers, "register")] if info.registers is not None else []),
        f"{info.stack_bytes:,} B stack",
        *([f"{info.shared_bytes:,} B shared"] if info.is_shared_known and (info.shared_bytes or not dynamic) else []),
        *([f"{dynamic:,} B dynamic shared"] if dynamic else []),
        plural(len(analysis.code.instructions), "instruction"),
    ]


def provenance(measured: Measurements) -> list[str]:
    """Return one phrase for the counts and one for the samples, where there are any."""
    phrases = []
    if measured.counts:
        phrases.append(f"counts: {'exact' if measured.counts.exact else 'not exact'} ({_how(measured.counts)})")
    if measured.samples:
        lost = "" if measured.samples.exact else ", some lost"
        phrases.append(f"samples: {format_count(measured.total(SAMPLES))}{lost} ({_how(measured.samples)})")
    return phrases


def caveats(measured: Measurements) -> list[str]:
    return [source.caveat for source in (measured.counts, measured.samples) if source and source.caveat]


def _how(source: Provenance) -> str:
    launches = [plural(source.launches, "launch", "launches")] if source.launches else []
    return ", ".join([source.tool, *launches, *([] if source.verified else ["unverified"])])
