"""Targets that have to be compiled first: CUDA source, PTX, and fatbins with no cubin for the GPU asked for."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ikp_wb import native
from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.containers.extent import Extent
from ikp_wb.disasm.containers.image import Image, Kind, Unit
from ikp_wb.disasm.containers.scan import Contents, scan_file
from ikp_wb.disasm.errors import BadInputError, DisasmError
from ikp_wb.disasm.ptx.summary import ptx_target
from ikp_wb.disasm.textfile import decode_text
from ikp_wb.disasm.toolchain.compile import Compiled, assemble_ptx, compile_source, flags_name_arch
from ikp_wb.workbench.model.warning import AboutFunctions
from ikp_wb.workbench.support.parallel import map_in_order
from ikp_wb.workbench.targets.index import index_cubins
from ikp_wb.workbench.targets.module import Module, Opened, Workspace

DEFAULT_ARCH = Arch(90)
_OLDEST_FOR_CUDA_13 = Arch(75)
_NAMED_FUNCTION = re.compile(r"(?<=function ')[\w$]+(?=')|(?<=for entry )(?!function )[\w$]+")  # As ptxas names it.
_MAX_NOTES = 20
_AFFORDABLE_PTX_BYTES = 8_000_000  # About a minute of one core. Beside its cubins, cuFFT has 400 MB.
_ALL_PTX = "IKP_WB_ALL_PTX"


def build_source(path: Path, origin: str, workspace: Workspace) -> Contents:
    """Compile CUDA source, and return the cubins that it became."""
    if not workspace.may_compile:
        raise BadInputError(f"{origin} is source, and compiling is off", "Open what it builds, or pass --allow-run.")
    arch = None if flags_name_arch(workspace.compiler_flags) else workspace.arch or DEFAULT_ARCH
    headers = Path(native.__file__).parent / "include"
    compiled = compile_source(path, arch, workspace.compiler_flags, [headers])
    contents = scan_file(_keep(compiled, origin, workspace), workspace.scratch)
    if arch and not workspace.arch:
        contents.warnings.append(f"{origin} was compiled for {arch}; --arch chooses another architecture")
    contents.warnings += _notes(compiled, origin)
    return contents


def affordable(units: Sequence[Unit], workspace: Workspace, *, has_cubins: bool) -> Sequence[Unit]:
    """Return the units to assemble: all, those that -k names, or none if there are cubins to show instead."""
    if _ptx_bytes(units, workspace.arch) <= _AFFORDABLE_PTX_BYTES or os.environ.get(_ALL_PTX):
        return units
    named = [unit for unit in units if workspace.wanted and _mentions(unit, workspace.wanted)]
    if has_cubins and _ptx_bytes(named, workspace.arch) > _AFFORDABLE_PTX_BYTES:
        named = []
    return named if named or has_cubins else units


def left_out_warning(units: Sequence[Unit], kept: int, origin: str, workspace: Workspace) -> str:
    return (
        f"{origin} holds {_ptx_bytes(units, workspace.arch) / 1e6:,.0f} MB of PTX with no cubin, which is slow to "
        f"assemble, so {len(units) - kept:,} of those {len(units):,} modules are left out; "
        f"-k with a kernel's symbol assembles its module, and {_ALL_PTX}=1 all"
    )


def _ptx_bytes(units: Sequence[Unit], wanted: Arch | None) -> int:
    return sum(ptx.size for unit in units for ptx, _ in _choose(unit, wanted))


def _mentions(unit: Unit, text: str) -> bool:
    with suppress(BadInputError):
        return any(text in decode_text(image.read()) for image in unit if image.kind is Kind.PTX)
    return True  # Assembling it reports its fault.


def assemble_units(units: Sequence[Unit], workspace: Workspace) -> tuple[Opened, list[DisasmError]]:
    """Assemble each unit's best PTX for the architecture asked for, or else all of it for its own `.target`."""
    jobs = [job for unit in units for job in _choose(unit, workspace.arch)]
    modules: list[Module] = []
    faults: list[DisasmError] = []
    warnings: list[str] = []
    results = map_in_order(lambda job: _assemble(*job, workspace), jobs, workspace.jobs)
    for done, ((ptx, _), result) in enumerate(zip(jobs, results, strict=True), 1):
        workspace.progress("Assembling PTX", done, len(jobs))
        if isinstance(result, DisasmError):
            faults.append(result)
            continue
        built, unread = index_cubins([Image.plain(Kind.CUBIN, _keep(result, ptx.origin, workspace))], workspace)
        modules += [replace(module, ptx=ptx) for module in built if module.functions]
        warnings += _notes(result, ptx.origin)
        faults += unread
    if jitted := sorted({str(module.arch) for module in modules if module.ptx and module.ptx.arch}):
        warnings.append(
            f"PTX was assembled here for {', '.join(jitted)}, for lack of a cubin; a driver may compile it differently"
        )
    return Opened(modules, warnings), faults


def target_of(ptx: Image) -> Arch | None:
    return ptx.arch or ptx_target(decode_text(ptx.read()))


def _choose(unit: Unit, wanted: Arch | None) -> Iterator[tuple[Image, Arch]]:
    # PTX with no `.target` goes to ptxas all the same, which says what is wrong with it.
    targets = [(image, target_of(image) or _OLDEST_FOR_CUDA_13) for image in unit if image.kind is Kind.PTX]
    if wanted is None:
        yield from targets
        return
    for image, target in sorted(targets, key=lambda pair: pair[1], reverse=True):
        if arch := target.assembled_for(wanted):
            yield image, arch
            return


def _assemble(ptx: Image, arch: Arch, workspace: Workspace) -> Compiled | DisasmError:
    try:
        return assemble_ptx(decode_text(ptx.read()), ptx.origin, arch, workspace.compiler_flags, workspace.cache)
    except BadInputError as error:
        too_old = workspace.arch is None and arch < _OLDEST_FOR_CUDA_13
        return _assemble(ptx, _OLDEST_FOR_CUDA_13, workspace) if too_old else error
    except DisasmError as error:
        return error


def _keep(compiled: Compiled, origin: str, workspace: Workspace) -> Extent:
    return Extent.of_file(workspace.scratch.write(compiled.data), origin)


def _notes(compiled: Compiled, origin: str) -> Iterator[str]:
    notes = [" ".join(line.split()) for line in compiled.log.split("\n") if line.strip()]
    yield from (_about_its_function(f"{origin}: {note}") for note in notes[:_MAX_NOTES])
    if len(notes) > _MAX_NOTES:
        yield f"{origin}: and {len(notes) - _MAX_NOTES} more lines from the compiler"


def _about_its_function(note: str) -> str:
    named = _NAMED_FUNCTION.search(note)
    return AboutFunctions(note[: named.start()], {named[0]: named[0]}, note[named.end() :]) if named else note
