"""A target's functions from the ELF alone: nothing here disassembles, or imports an analysis."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.containers.extent import Extent
from ikp_wb.disasm.containers.kinds import FileKind
from ikp_wb.disasm.containers.scan import CODE_KINDS, sniff
from ikp_wb.disasm.containers.staging import Staged, stage
from ikp_wb.disasm.toolchain.cache import Cache
from ikp_wb.workbench.errors import USER_ERRORS, UsageError
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.support.cache_dir import cache_dir
from ikp_wb.workbench.targets.entries import entries_of
from ikp_wb.workbench.targets.module import Opened, Workspace
from ikp_wb.workbench.targets.open import NoCodeError, open_target
from ikp_wb.workbench.targets.options import Options
from ikp_wb.workbench.version import __version__

if TYPE_CHECKING:
    from ikp_wb.workbench.model.profile import Profile

_FAULTS_NAMED = 20


class Target(Struct, frozen=True):
    path: Path
    entries: tuple[Entry, ...]
    warnings: tuple[str, ...]
    profile: "Profile | None"  # The measurements that the target itself holds.
    cache: Cache
    staged: Path  # The file or folder that was read: `path`, unless that is a pipe or an archive.
    unread: tuple[str, ...]  # Why each part that may hold functions could not be read.


class ProfileOnlyError(UsageError):
    """The target is a profile that carries no code. What it measured may be worth showing all the same."""

    def __init__(self, profile: "Profile") -> None:
        reason = "".join(f" ({warning})" for warning in profile.warnings[:1])
        hint = f"Open the binary that ran, with --profile {profile.origin}"
        super().__init__(f"{profile.origin} is a profile with no code in it{reason}", hint)
        self.profile = profile


def read_target(path: str | os.PathLike[str], options: Options) -> Target:
    path = Path(path)
    cache = Cache(cache_dir() / "store", __version__)
    arch = Arch.parse(options.arch) if options.arch else None
    only = None if options.profiles else options.only  # A profile is checked against every function.
    wanted = options.wanted or options.only
    workspace = Workspace(
        arch, tuple(options.compiler_flags), options.jobs, options.progress, cache, only, wanted, options.may_compile
    )
    staged = stage(path, workspace.scratch)
    with staged.rewording():
        is_code = _is_only_code(staged.path)
        opened, profile = (open_target(staged, workspace), None) if is_code else _open(staged, options, workspace)
    entries = entries_of(opened.modules, str(path), workspace)
    unread = (*staged.unread, *opened.unread)
    warnings = tuple(dict.fromkeys(map(staged.reworded, (*opened.warnings, *_skipped(unread)))))
    return Target(path, entries, warnings, profile, cache, staged.path, unread)


def _skipped(unread: Sequence[str]) -> Iterator[str]:
    yield from (f"skipped: {fault}" for fault in unread[:_FAULTS_NAMED])
    if len(unread) > _FAULTS_NAMED:
        yield f"and {len(unread) - _FAULTS_NAMED:,} more were skipped"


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
    return path.is_file() and sniff(Extent.of_file(path, str(path))) in CODE_KINDS - {FileKind.ZIP}


def _open(staged: Staged, options: Options, workspace: Workspace) -> tuple[Opened, "Profile | None"]:
    from ikp_wb.workbench.importers.load import is_profile, read_staged
    from ikp_wb.workbench.recording import is_recording
    from ikp_wb.workbench.targets.recorded import carries_code

    path = staged.path
    if not is_profile(path):
        return open_target(staged, workspace), None
    workspace = replace(workspace, only=None)
    if is_recording(path) or not path.is_dir():
        return _open_profile(read_staged(staged, options.rank), workspace)
    try:
        profile = read_staged(staged, options.rank)
    except USER_ERRORS as error:
        left_out = Opened(warnings=[f"the profiles in {path} are left out: {error}"])
        return left_out + open_target(staged, workspace), None
    try:
        return open_target(staged, workspace, with_listings=not profile.cubins), profile
    except NoCodeError as error:
        if not profile.run and not carries_code(profile):
            raise
        unread = error.unread
    opened, profile = _open_profile(profile, workspace)
    # With no binary, the folder's listings are all that is known of the kernels that were not profiled.
    with suppress(NoCodeError):
        opened += open_target(staged, workspace) if profile.cubins and not unread else Opened()
    return opened + Opened(unread=unread), profile


def _open_profile(profile: "Profile", workspace: Workspace) -> tuple[Opened, "Profile"]:
    """Return the code that a profile carries. One of a whole run is worth opening with none."""
    from ikp_wb.workbench.targets.recorded import carries_code, open_recorded

    if carries_code(profile):
        return open_recorded(profile, profile.origin, workspace), profile
    if not profile.run:
        raise ProfileOnlyError(profile)
    hint = f"for their code, open the binary that ran, with --profile {profile.origin}"
    return Opened(warnings=[f"{profile.origin} has only the kernels' times: {hint}"]), replace(profile, functions=())
