"""Opening a TARGET, whatever it is, or saying what it holds instead of code."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ikp_wb.disasm.containers.extent import Extent
from ikp_wb.disasm.containers.image import Image, Kind, Unit
from ikp_wb.disasm.containers.kinds import TARGETS, WAYS_FORWARD, FileKind
from ikp_wb.disasm.containers.scan import CODE_KINDS, Contents, scan_file, scan_folder, sniff
from ikp_wb.disasm.containers.staging import Staged
from ikp_wb.disasm.errors import BadInputError, DisasmError
from ikp_wb.workbench.targets.folder import unread_metadata, with_metadata, without_copies
from ikp_wb.workbench.targets.index import index_cubins
from ikp_wb.workbench.targets.module import Module, Opened, Workspace


class NoCodeError(BadInputError):
    """A target holds no function for the architecture asked for, in the parts that can be read."""

    unread: tuple[str, ...] = ()  # Why the others cannot.


def open_target(staged: Staged, workspace: Workspace, *, with_listings: bool = True) -> Opened:
    """Return the cubins with code for the architecture asked for. Finding none is an error."""
    path = staged.path
    if path.is_dir():
        opened = open_contents(_folder_contents(staged, workspace, with_listings), staged.origin, workspace)
        modules: Sequence[Module] = list(without_copies(with_metadata(opened.modules, path)))
    else:
        opened = open_contents(_file_contents(staged, workspace), staged.origin, workspace)
        modules = with_metadata(opened.modules, path.parent) if len(opened.modules) == 1 else opened.modules
    return Opened(modules, [*opened.warnings, *unread_metadata(modules)], opened.unread)


def _file_contents(staged: Staged, workspace: Workspace) -> Contents:
    origin = staged.origin
    if not staged.path.exists():
        raise BadInputError(f"{origin} does not exist")
    if not staged.path.is_file():
        raise BadInputError(f"{origin} is not a file, a pipe or a folder")
    extent = Extent.of_file(staged.path, origin)
    kind = sniff(extent)
    if kind is FileKind.TEXT:
        from ikp_wb.workbench.targets.text_files import text_contents

        return text_contents(extent, workspace)
    if kind not in CODE_KINDS:
        raise BadInputError(f"{origin} is {kind.value}", WAYS_FORWARD.get(kind, TARGETS))
    contents = scan_file(extent, workspace.scratch)
    if workspace.compiler_flags and kind is FileKind.CUBIN:
        contents.warnings.append(f"{origin} is already compiled, so the flags after -- were not used")
    return contents


def _folder_contents(staged: Staged, workspace: Workspace, with_listings: bool) -> Contents:
    """Listings beside binaries only repeat them, so they are read where there is nothing else."""
    contents = scan_folder(staged, workspace.scratch)
    if contents.units or contents.unread or not with_listings:
        return contents
    from ikp_wb.workbench.targets.text_files import listings_below

    return listings_below(staged, workspace)


def open_contents(contents: Contents, origin: str, workspace: Workspace) -> Opened:
    units = contents.units
    unit_of = {image: unit for unit in units for image in unit if image.kind is Kind.CUBIN}
    images = [image for image in unit_of if _may_be_wanted(image, workspace)]
    read, unread = index_cubins(images, workspace)
    faults: list[DisasmError] = [*unread]
    modules = [_with_ptx(m, unit_of[m.image]) for m in read if m.functions and workspace.wants(m.arch)]
    opened = Opened(modules, contents.warnings, contents.unread)
    # As the driver does, fall back on PTX where there is no cubin to run.
    with_ptx = [unit for unit in units if any(image.kind is Kind.PTX for image in unit)]
    fall_back = workspace.arch is not None and not modules and not faults
    if unbuilt := [unit for unit in with_ptx if fall_back or not any(image in unit_of for image in unit)]:
        from ikp_wb.workbench.targets.build import affordable, assemble_units, left_out_warning

        chosen = affordable(unbuilt, workspace, has_cubins=bool(modules))
        if len(chosen) < len(unbuilt):
            opened += Opened(warnings=[left_out_warning(unbuilt, len(chosen), origin, workspace)])
        built, failed = assemble_units(chosen, workspace)
        opened += built
        faults += failed
    if faults and not opened.modules:
        raise faults[0]
    unknown = (i for unit in units for i in unit if i.kind is Kind.OTHER and _may_be_wanted(i, workspace))
    opened += Opened(
        warnings=list(_only_lto(units)), unread=[*map(str, faults), *map(_unknown, unknown), *_only_tile_ir(units)]
    )
    if not opened.modules:
        error = _nothing_to_analyse(contents, read, origin, workspace)
        error.unread = tuple(opened.unread)
        raise error
    return opened


def _only_tile_ir(units: Sequence[Unit]) -> Iterator[str]:
    """Unlike LTO IR, it needs no link to run: the driver compiles it."""
    for unit in units:
        if all(image.kind is Kind.TILE for image in unit):
            yield f"{unit[0].origin} is Tile IR with no cubin; build it for a real architecture, as with -arch=sm_100"


def _only_lto(units: Sequence[Unit]) -> Iterator[str]:
    if origins := [unit[0].origin for unit in units if all(image.kind is Kind.LTO for image in unit)]:
        others = f" and {len(origins) - 1:,} more" if len(origins) > 1 else ""
        yield f"left out, as LTO IR that is not yet machine code: {origins[0]}{others}"


def _may_be_wanted(image: Image, workspace: Workspace) -> bool:
    """An entry's header is trusted for the number. The suffix is checked once the cubin is read."""
    return not (workspace.arch and image.arch and image.arch.sm != workspace.arch.sm)


def _unknown(image: Image) -> str:
    return f"{image.origin} is a fatbin entry of an unknown kind: it is damaged, or from a newer toolkit"


def _with_ptx(module: Module, unit: Unit) -> Module:
    """Attach the PTX stored beside a cubin, if it is for the same architecture: PTX for another may differ by #if."""
    beside = (image for image in unit if image.kind is Kind.PTX and image.arch in (module.arch, None))
    return replace(module, ptx=ptx) if (ptx := next(beside, None)) else module


def _nothing_to_analyse(contents: Contents, read: Sequence[Module], origin: str, workspace: Workspace) -> NoCodeError:
    from ikp_wb.workbench.targets.build import target_of

    arch_of = {module.image: module.arch for module in read}
    images = [image for unit in contents.units for image in unit]
    kinds = Counter(image.kind for image in images)
    if not images:
        damaged = f" that can be read ({contents.unread[0]})" if contents.unread else ""
        return NoCodeError(f"{origin} holds no cubin, fatbin or PTX{damaged}", _cache_hint(Path(origin)))
    holdings = []
    for kind, count in kinds.items():
        archs = {target_of(i) if kind is Kind.PTX else arch_of.get(i, i.arch) for i in images if i.kind is kind}
        noun = "cubins" if kind is Kind.CUBIN and count > 1 else "a cubin" if kind is Kind.CUBIN else kind.value
        holdings.append(f"{noun} for {', '.join(map(str, known))}" if (known := sorted(filter(None, archs))) else noun)
    held = " and ".join(holdings)
    if Kind.LTO in kinds and not any(module.functions for module in read):
        return NoCodeError(f"{origin} holds {held}, and no machine code to analyse", WAYS_FORWARD[FileKind.LTO])
    if set(kinds) == {Kind.TILE}:
        return NoCodeError(f"{origin} holds {held}, and no machine code to analyse", WAYS_FORWARD[FileKind.TILE_IR])
    if Kind.OTHER in kinds and not read:
        return NoCodeError(f"{origin} holds {held}", "If it is not damaged, `cuobjdump -xelf all` may extract it.")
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
