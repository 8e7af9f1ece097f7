"""Nsight Compute's .ncu-rep, read with NVIDIA's own reader, which needs no GPU."""

import pickle
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.names.display import demangle
from ikp_wb.workbench.errors import MissingExtraError, ProfileError
from ikp_wb.workbench.importers.documents import read_bytes
from ikp_wb.workbench.importers.ncu.container import embedded_cubins, is_cut_short
from ikp_wb.workbench.importers.ncu.launches import Contents
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.profile import Profile

_COMMAND = "ncu --section SourceCounters --section LaunchStats"
_READER = """
import sys
sys.path[:] = sys.argv[2:]
from ikp_wb.workbench.importers.ncu.launches import answer
answer(sys.argv[1])
"""


def read_ncu_rep(path: Path) -> Profile:
    data = read_bytes(path)
    if is_cut_short(data):
        raise ProfileError(f"{path} is cut short", "Copy it again, or profile again.")
    cubins = list(embedded_cubins(data, str(path)))
    launched, sources = _read_apart(path, cubins)
    kernels = [kernel for kernel in launched if _has_figures(kernel.measurements)]
    if not kernels:
        raise ProfileError(f"{path} holds no kernel launch that can be read", f"Profile again with: {_COMMAND}")
    warnings = [f"{path}: {kernel.name}: {lost}" for kernel in kernels if (lost := _caveat_of(kernel.measurements))]
    if failed := dict.fromkeys(demangle(each.name) for each in launched if not _has_figures(each.measurements)):
        warnings.append(f"{path} has no figures for a launch of {', '.join(failed)}: profiling it may have failed")
    if not any(kernel.measurements.values for kernel in kernels):
        held = "only kernel totals, and " if any(kernel.measurements.counters for kernel in kernels) else ""
        warnings.append(f"{path} has {held}no figures by instruction: profile with {_COMMAND}")
    return Profile(
        origin=str(path),
        functions=tuple(replace(kernel, cubin_digest=_only_holder(kernel.name, cubins)) for kernel in kernels),
        cubins={cubin.digest: bytes(cubin.data) for cubin in cubins},
        warnings=tuple(warnings),
        sources=sources,
    )


def _read_apart(path: Path, cubins: Sequence[Cubin]) -> Contents:
    """Run NVIDIA's reader in an interpreter of its own: some damage makes it abort, and a fork is not always safe."""
    if find_spec("ncu_report") is None:
        raise MissingExtraError(f"reading {path}", "ncu")
    sizes = defaultdict(list)
    for info in (info for cubin in cubins for info in cubin.functions.values()):
        sizes[info.name].append(info.size)
    command = [sys.executable, "-c", _READER, str(path), *sys.path]
    done = subprocess.run(command, input=pickle.dumps(sizes), capture_output=True, check=False)
    if done.returncode:
        hint = "If a newer Nsight Compute wrote it: pip install --upgrade ncu-report"
        cause = RuntimeError(done.stderr.decode(errors="replace"))
        raise ProfileError(f"{path} is cut short or damaged: Nsight Compute's reader refuses it", hint) from cause
    contents: Contents = pickle.loads(done.stdout)
    return contents


def _has_figures(measured: Measurements) -> bool:
    return bool(measured.values or measured.shapes or measured.counters or measured.durations_ns)


def _caveat_of(measured: Measurements) -> str | None:
    return measured.samples.caveat if measured.samples else None


def _only_holder(name: str, cubins: Sequence[Cubin]) -> str | None:
    """Return the digest of the one cubin with this kernel. Among several, only the SASS text tells which ran."""
    holders = [cubin.digest for cubin in cubins if name in cubin.functions]
    return holders[0] if len(holders) == 1 else None
