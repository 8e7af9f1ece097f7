"""A target's functions from the ELF alone: nothing here disassembles, or imports an analysis."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.containers.extent import Extent
from ikp_wb.disasm.containers.kinds import FileKind
from ikp_wb.disasm.containers.scan import CODE_KINDS, sniff
from ikp_wb.disasm.toolchain.cache import Cache
from ikp_wb.workbench.errors import USER_ERRORS, UsageError
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.support.cache_dir import cache_dir
from ikp_wb.workbench.targets.entries import entries_of
from ikp_wb.workbench.targets.module import Module, Workspace
from ikp_wb.workbench.targets.open import NoCodeError, open_target
from ikp_wb.workbench.targets.options import Options
from ikp_wb.workbench.targets.recorded import open_recorded
from ikp_wb.workbench.version import __version__

if TYPE_CHECKING:
    from ikp_wb.workbench.model.profile import Profile


@dataclass(frozen=True, slots=True)
class Target:
    path: Path
    entries: tuple[Entry, ...]
    warnings: tuple[str, ...]
    profile: "Profile | None"  # The measurements that the target itself holds.
    cache: Cache


def read_target(path: str | os.PathLike[str], options: Options) -> Target:
    path = Path(path)
    cache = Cache(cache_dir() / "store", __version__)
    arch = Arch.parse(options.arch) if options.arch else None
    only = None if options.profiles else options.only  # A profile is checked against every function.
    wanted = options.wanted or options.only
    workspace = Workspace(arch, tuple(options.compiler_flags), options.jobs, options.progress, cache, only, wanted)
    modules, profile = (open_target(path, workspace), None) if _is_only_code(path) else _open(path, options, workspace)
    entries = entries_of(modules, str(path), cache)
    return Target(path, entries, tuple(dict.fromkeys(workspace.warnings)), profile, cache)


def read_targets(paths: Iterable[Path], options: Options) -> tuple[list[Entry], list[str]]:
    """Return the functions of all, and their warnings. As in `*.o`, some may hold no code, so long as one does."""
    entries: list[Entry] = []
    warnings: list[str] = []
    empty = None
    for path in dict.fromkeys(paths):
        try:
            target = read_target(path, options)
        except NoCodeError as error:
            empty = empty or error
            warnings.append(str(error))
        else:
            entries += target.entries
            warnings += target.warnings
    if empty and not entries:
        raise empty
    return entries, warnings


def _is_only_code(path: Path) -> bool:
    """Whether the profile readers can be left unimported. A zip file may be a wheel or a recording."""
    return path.is_fifo() or (path.is_file() and sniff(Extent.of_file(path, str(path))) in CODE_KINDS - {FileKind.ZIP})


def _open(path: Path, options: Options, workspace: Workspace) -> tuple[list[Module], "Profile | None"]:
    from ikp_wb.workbench.importers.load import is_profile, load_profile
    from ikp_wb.workbench.recording import is_recording

    if not is_profile(path):
        return open_target(path, workspace), None
    workspace = replace(workspace, only=None)
    if is_recording(path) or not path.is_dir():
        profile = load_profile(path, options.rank)
        if not profile.cubins:
            reason = "".join(f" ({warning})" for warning in profile.warnings[:1])
            hint = f"Open the binary that ran, with --profile {path}"
            raise UsageError(f"{path} is a profile with no code in it{reason}", hint)
        return open_recorded(profile, str(path), workspace), profile
    try:
        profile = load_profile(path, options.rank)
    except USER_ERRORS as error:
        workspace.warnings.append(f"the profiles in {path} are left out: {error}")
        return open_target(path, workspace), None
    try:
        return open_target(path, workspace), profile
    except NoCodeError:
        if not profile.cubins:
            raise
        return open_recorded(profile, str(path), workspace), profile
