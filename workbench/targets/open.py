"""Opening a TARGET, whatever it is, or saying what it holds instead of code."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ikp_wb.disasm import limits
from ikp_wb.disasm.containers.extent import Extent
from ikp_wb.disasm.containers.image import Image, Kind, Unit
from ikp_wb.disasm.containers.kinds import FileKind
from ikp_wb.disasm.containers.scan import CODE_KINDS, scan_file, scan_folder, sniff
from ikp_wb.disasm.errors import BadInputError, DisasmError
from ikp_wb.disasm.textfile import decode_text
from ikp_wb.workbench.targets.folder import with_metadata, without_copies
from ikp_wb.workbench.targets.index import index_cubins
from ikp_wb.workbench.targets.module import Module, Workspace

_SOURCE_SUFFIXES = (".cu", ".cuh")
_KERNEL = re.compile(r"\b__global__\s+[\w\s(),]{0,200}\bvoid\b|\bvoid\s+__global__\b")
_MAX_SOURCE_BYTES = 64 << 20
_MAX_WARNINGS = 20
_TARGETS = "A target is a cubin, fatbin, executable, library, wheel, PTX or .cu file, a folder or a recording."


class NoCodeError(BadInputError):
    """A target can be read, but holds no function for the architecture asked for."""


def open_target(path: Path, workspace: Workspace) -> list[Module]:
    """Return the cubins with code for the architecture asked for. Finding none is an error."""
    if path.is_dir():
        contents = scan_folder(path, workspace.scratch)
    else:
        contents = scan_file(_binary(path, workspace), workspace.scratch)
    _warn(contents.warnings, workspace)
    modules = _modules(contents.units, str(path), workspace)
    if path.is_dir():
        return list(without_copies(with_metadata(modules, path)))
    return with_metadata(modules, path.parent) if len(modules) == 1 else modules


def open_cubins(cubins: Iterable[bytes], origin: str, workspace: Workspace) -> list[Module]:
    """Return the same for cubins that a recording or a report carries."""
    files = [workspace.scratch.write(cubin) for cubin in cubins]
    labels = [origin] if len(files) == 1 else [f"{origin}#{number}" for number in range(1, len(files) + 1)]
    units = [(Image.plain(Kind.CUBIN, Extent.of_file(*file)),) for file in zip(files, labels, strict=True)]
    return _modules(units, origin, workspace)


def _binary(path: Path, workspace: Workspace) -> Extent:
    """Return the file itself, or what it compiles to."""
    extent = Extent.of_file(path if path.is_file() else _spooled(path, workspace), str(path))
    kind = sniff(extent)
    if kind is FileKind.TEXT and _is_source(extent):
        from ikp_wb.workbench.targets.build import build_source

        return build_source(extent.path, extent.origin, workspace)
    if kind is FileKind.TEXT:
        raise BadInputError(f"{path} is text, but neither PTX nor CUDA source", _TARGETS)
    if kind not in CODE_KINDS:
        raise BadInputError(f"{path} is {kind.value}", _TARGETS)
    if workspace.compiler_flags and kind is FileKind.CUBIN:
        workspace.warnings.append(f"{path} is already compiled, so the flags after -- were not used")
    return extent


def _spooled(path: Path, workspace: Workspace) -> Path:
    """Copy a pipe to a file, which can be read out of order."""
    if not path.exists():
        raise BadInputError(f"{path} does not exist")
    if not path.is_fifo():
        raise BadInputError(f"{path} is not a file, a pipe or a folder")
    copy = workspace.scratch.new_path()
    with path.open("rb") as pipe, copy.open("wb") as file:
        while chunk := pipe.read(1 << 20):
            file.write(chunk)
            limits.require_within(file.tell(), limits.MAX_MEMBER_BYTES, str(path), "bytes")
    return copy


def _is_source(extent: Extent) -> bool:
    if extent.path.suffix in _SOURCE_SUFFIXES:
        return True
    return extent.size <= _MAX_SOURCE_BYTES and _KERNEL.search(decode_text(extent.read())) is not None


def _modules(units: Sequence[Unit], origin: str, workspace: Workspace) -> list[Module]:
    # An entry's header is trusted for the number; the suffix is checked once the cubin is read.
    unit_of = {image: unit for unit in units for image in unit if image.kind is Kind.CUBIN}
    images = [image for image in unit_of if not (workspace.arch and image.arch and image.arch.sm != workspace.arch.sm)]
    read, unread = index_cubins(images, workspace)
    faults: list[DisasmError] = [*unread]
    modules = [_with_ptx(m, unit_of[m.image]) for m in read if m.functions and workspace.wants(m.arch)]
    # As the driver does, fall back on PTX where there is no cubin to run.
    with_ptx = [unit for unit in units if any(image.kind is Kind.PTX for image in unit)]
    fall_back = workspace.arch is not None and not modules and not faults
    if unbuilt := [unit for unit in with_ptx if fall_back or not any(image in unit_of for image in unit)]:
        from ikp_wb.workbench.targets.build import affordable, assemble_units

        built, failed = assemble_units(affordable(unbuilt, origin, workspace, has_cubins=bool(modules)), workspace)
        modules += [module for module in built if module.functions]
        faults += failed
    if not modules:
        raise faults[0] if faults else _nothing_to_analyse(units, read, origin, workspace)
    _warn([f"skipped: {fault}" for fault in faults], workspace)
    return modules


def _with_ptx(module: Module, unit: Unit) -> Module:
    """Attach the PTX stored beside a cubin, if it is for the same architecture: PTX for another may differ by #if."""
    beside = (image for image in unit if image.kind is Kind.PTX and image.arch in (module.arch, None))
    return replace(module, ptx=ptx) if (ptx := next(beside, None)) else module


def _warn(warnings: Sequence[str], workspace: Workspace) -> None:
    workspace.warnings.extend(warnings[:_MAX_WARNINGS])
    if len(warnings) > _MAX_WARNINGS:
        workspace.warnings.append(f"and {len(warnings) - _MAX_WARNINGS:,} more were skipped")


def _nothing_to_analyse(
    units: Sequence[Unit], read: Sequence[Module], origin: str, workspace: Workspace
) -> NoCodeError:
    from ikp_wb.workbench.targets.build import target_of

    arch_of = {module.image: module.arch for module in read}
    images = [image for unit in units for image in unit]
    kinds = Counter(image.kind for image in images)
    if not images:
        damaged = f" that can be read ({workspace.warnings[0]})" if workspace.warnings else ""
        return NoCodeError(f"{origin} holds no cubin, fatbin or PTX{damaged}", _cache_hint(Path(origin)))
    holdings = []
    for kind, count in kinds.items():
        archs = {target_of(i) if kind is Kind.PTX else arch_of.get(i, i.arch) for i in images if i.kind is kind}
        noun = "cubins" if kind is Kind.CUBIN and count > 1 else "a cubin" if kind is Kind.CUBIN else kind.value
        holdings.append(f"{noun} for {', '.join(map(str, known))}" if (known := sorted(filter(None, archs))) else noun)
    held = " and ".join(holdings)
    if Kind.LTO in kinds and not any(module.functions for module in read):
        return NoCodeError(
            f"{origin} holds {held}, and no machine code to analyse",
            "LTO IR becomes SASS at the device link (nvcc -dlto): open the linked executable or library.",
        )
    if workspace.arch and not any(workspace.wants(module.arch) for module in read):
        return NoCodeError(f"{origin} has no code for {workspace.arch}: it holds {held}")
    return NoCodeError(
        f"{origin} holds {held}, with no function in {'it' if len(images) == 1 else 'them'}",
        "A template kernel is compiled only where it is instantiated.",
    )


def _cache_hint(path: Path) -> str | None:
    if not path.is_dir():
        return None
    return "Triton keeps its cubins in TRITON_CACHE_DIR (~/.triton/cache), and Inductor in its cache's triton/ folder."
