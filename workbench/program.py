"""An open target with its profiles: the way from a path to each function's analysis."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ikp_wb.disasm.errors import DisasmError
from ikp_wb.disasm.function import Function, parse_function
from ikp_wb.disasm.toolchain.nvdisasm import Nvdisasm
from ikp_wb.workbench.analysis.code.attribution import parse_frame
from ikp_wb.workbench.analysis.code.regions import RegionRequest
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.groups import of_group
from ikp_wb.workbench.errors import USER_ERRORS, BuildMismatchError, UsageError
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.measurements import NOT_MEASURED
from ikp_wb.workbench.model.warning import AboutFunctions, narrowed
from ikp_wb.workbench.results import Failure, Outcome, Results
from ikp_wb.workbench.support.parallel import map_in_order
from ikp_wb.workbench.targets.batches import Batch, disassemble, map_batches, plan_batches
from ikp_wb.workbench.targets.entries import select
from ikp_wb.workbench.targets.options import Options
from ikp_wb.workbench.targets.sources import SourceFinder, parse_source_map
from ikp_wb.workbench.targets.target import Target, read_target

if TYPE_CHECKING:
    from ikp_wb.workbench.analysis.run.times import RunTimes
    from ikp_wb.workbench.join.overlay import Overlay
    from ikp_wb.workbench.model.profile import Profile

__all__ = ["Failure", "Options", "Program", "open_program"]

Result = TypeVar("Result")

_SMALL_CUBIN_BYTES = 30_000 * 16  # Of code, which nvdisasm prints in about twice the time that it takes to start.


def open_program(path: str | os.PathLike[str], options: Options | None = None) -> "Program":
    """Open any TARGET. Nothing is disassembled yet, but for what it takes to check a profile that carries no code."""
    options = options or Options()
    return Program(read_target(path, options), options)


class Program:
    def __init__(self, target: Target, options: Options) -> None:
        self.path = target.path
        self.entries = target.entries
        self.warnings = target.warnings  # Of opening it. Those of analysing it come with the `Results`.
        self.unread = target.unread  # Why each part that may hold functions could not be read.
        self.options = options
        self._is_folder = target.staged.is_dir()
        self._tool = Nvdisasm(options.nvdisasm, target.cache)
        self._asked_of: Counter[object] = Counter()
        self._request = RegionRequest.parse(options.regions, options.labels)
        self._frames = parse_frame(options.frame)
        profiles = _load_profiles(options)
        self._overlay = self._lay_over(target.profile, profiles)
        self.warnings += self._overlay.warnings if self._overlay else ()
        self.warnings = self._chosen_warnings(options.only or options.wanted)
        every = [*filter(None, [target.profile]), *profiles]
        embedded = {name: text for profile in every for name, text in (profile.sources or {}).items()}
        near = [target.staged if self._is_folder else target.staged.parent, Path()]
        # A target that is source code is shown whatever its name, since the user named it.
        named = os.path.normpath(target.staged.absolute())
        itself = [] if self._is_folder else [(named, named)]
        self._finder = SourceFinder(
            [*parse_source_map(options.source_map), *itself], near, embedded, options.source_roots
        )

    def select(self, pattern: str | None = None) -> tuple[Entry, ...]:
        """Return the functions that `-k` means: all of them, without a pattern."""
        return select(self.entries, pattern)

    def warnings_about(self, entries: Iterable[Entry]) -> tuple[str, ...]:
        """Return the warnings, but for those that are only about other functions."""
        return narrowed(self.warnings, {entry.name for entry in entries})

    def is_measured(self, entry: Entry) -> bool:
        return self._overlay is not None and self._overlay.covers(entry)

    def is_timed(self, entry: Entry) -> bool:
        """Whether the function's regions were timed."""
        return self._overlay is not None and bool(self._overlay.unchecked(entry).timelines)

    @cached_property
    def run(self) -> "RunTimes | None":
        """Where the GPU's time went. None if no profile has times or samples."""
        if self._overlay is None:
            return None
        from ikp_wb.workbench.analysis.run.joined import times_of

        return times_of(self._overlay, self.entries)

    def entry_of(self, name: str, cubin: str | None) -> Entry | None:
        """Return the function that the run calls `name`, if the target holds it."""
        return self._overlay.entry_of(name, cubin) if self._overlay else None

    def busiest(self, entries: Sequence[Entry]) -> list[Entry]:
        """Return the measured ones among `entries`: most time first, then most samples, then most executed."""
        shares = self.run.shares if self.run else {}
        return sorted(self._overlay.busiest(entries), key=lambda entry: -shares.get(entry, 0)) if self._overlay else []

    def analyze(self, entry: Entry, group: int | None = None) -> FunctionAnalysis:
        """Disassemble one function, and only that one. `group` narrows it to its Nth launch shape, by time."""
        return self._analysis(entry, self._tool.listings(entry.cubin(), [entry.name])[entry.name], group)

    def expect_more(self, entry: Entry) -> None:
        """For a caller that may go through the functions one by one, and would start nvdisasm for each.

        At the second function of a small cubin, all of that cubin is disassembled into the cache.
        """
        self._asked_of[entry.cubin] += 1
        if self._asked_of[entry.cubin] == 2:
            functions = (cubin := entry.cubin()).functions
            if sum(info.size for info in functions.values()) <= _SMALL_CUBIN_BYTES:
                with suppress(DisasmError):  # Whoever analyses the function at fault is told.
                    self._tool.listings(cubin, list(functions))

    def analyze_all(self, entries: Iterable[Entry] | None = None) -> Results[FunctionAnalysis]:
        """Yield each function's analysis in turn, disassembling on every core."""
        batches = self._plan(entries)
        listings = map_in_order(partial(disassemble, tool=self._tool), batches, self.options.jobs)
        outcomes = (
            (self._attempt(lambda analysis: analysis, *pair) for pair in zip(batch, texts, strict=True))
            for batch, texts in zip(batches, listings, strict=True)
        )
        return Results(batches, outcomes, self.options.progress, self.warnings)

    def analyze_here(self, entries: Iterable[Entry]) -> list[FunctionAnalysis | Failure]:
        """Return each function's analysis or failure, with no workers of its own: for use inside one."""
        return [
            self._attempt(lambda analysis: analysis, *pair)[0]
            for batch in plan_batches(list(entries), jobs=1)
            for pair in zip(batch, disassemble(batch, self._tool), strict=True)
        ]

    def map(self, entries: Iterable[Entry] | None, render: Callable[[FunctionAnalysis], Result]) -> Results[Result]:
        """Yield `render(analysis)` for each function in turn, worked out on every core. Results must be picklable."""

        def work(batch: Batch) -> list[Outcome[Result]]:
            return [self._attempt(render, *pair) for pair in zip(batch, disassemble(batch, self._tool), strict=True)]

        batches = self._plan(entries)
        return Results(batches, map_batches(work, batches, self.options.jobs), self.options.progress, self.warnings)

    def _chosen_warnings(self, pattern: str | None) -> tuple[str, ...]:
        if pattern and any(isinstance(warning, AboutFunctions) for warning in self.warnings):
            with suppress(UsageError):  # Whoever selects by the pattern reports that it matches nothing.
                return self.warnings_about(self.select(pattern))
        return self.warnings

    def _plan(self, entries: Iterable[Entry] | None) -> list[Batch]:
        self._tool.require()
        return plan_batches(self.entries if entries is None else list(entries), self.options.jobs)

    def _attempt(
        self, render: Callable[[FunctionAnalysis], Result], entry: Entry, listing: str | DisasmError
    ) -> Outcome[Result]:
        if isinstance(listing, DisasmError):
            return Failure(str(listing), listing.hint), ()
        try:
            analysis = self._analysis(entry, listing)
            return render(analysis), analysis.warnings
        except BuildMismatchError:
            raise
        except USER_ERRORS as error:
            return Failure(str(error), error.hint), ()
        except Exception as error:
            if os.environ.get("IKP_WB_DEBUG"):
                raise
            if entry.cubin().is_listing:  # nvdisasm never prints an instruction that lacks an operand; people do.
                return Failure(f"its listing has an instruction that ikp-wb cannot follow ({error!r})", None), ()
            return Failure(f"internal error: {error!r}", "This is a bug in ikp-wb; IKP_WB_DEBUG=1 shows where."), ()

    def _analysis(self, entry: Entry, listing: str, group: int | None = None) -> FunctionAnalysis:
        code = parse_function(entry.cubin(), entry.name, listing, self._tool, cache(partial(self._original_ptx, entry)))
        measured = self._overlay.measurements(entry, code) if self._overlay else NOT_MEASURED
        if self.run and self.run.run.is_whole:
            measured = replace(measured, run_share=self.run.shares.get(entry))
        if group is None and self.options.group and entry in self.select(self.options.wanted):
            group = self.options.group
        if group is not None:
            measured = of_group(entry, measured, group)
        if measured.shapes:
            from ikp_wb.workbench.captures.tested import read_tested

            measured = replace(measured, tested=read_tested(entry))
        return FunctionAnalysis(entry, code, measured, self._finder, self._request, self._frames)

    def _original_ptx(self, entry: Entry) -> str:
        """Return the PTX that came with the cubin or, for a recorded or captured Triton kernel, its cache's."""
        from ikp_wb.workbench.targets.triton_cache import TritonCaches

        caches = TritonCaches(self._finder.embedded, self._finder.may_read)
        return entry.ptx_text() or (caches.ptx(entry.cubin()) or b"").decode(errors="replace")

    def _load_code(self, entries: Sequence[Entry]) -> Iterator[Function]:
        batches = self._plan(entries)
        listings = map_in_order(partial(disassemble, tool=self._tool), batches, self.options.jobs)
        for batch, texts in zip(batches, listings, strict=True):
            for entry, listing in zip(batch, texts, strict=True):
                if isinstance(listing, DisasmError):
                    raise listing
                yield parse_function(entry.cubin(), entry.name, listing, self._tool)

    def _lay_over(self, own: "Profile | None", given: list["Profile"]) -> "Overlay | None":
        if own is None and not given:
            return None
        from ikp_wb.workbench.join.overlay import Overlay

        try:
            return Overlay([own, *given] if own else given, self.entries, self._load_code)
        except BuildMismatchError as error:
            if own is None or not self._is_folder:
                raise
            # Nobody asked for a profile that merely lies in the folder, so it is no reason to refuse the code.
            overlay = self._lay_over(None, given)
            self.warnings += (f"the profiles in {self.path} are left out: {error}",)
            return overlay


def _load_profiles(options: Options) -> list["Profile"]:
    if not options.profiles:
        return []
    from ikp_wb.workbench.importers.load import load_profile

    return [load_profile(path, options.rank) for path in options.profiles]
