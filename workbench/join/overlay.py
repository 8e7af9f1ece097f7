"""Lays profiles over a target. A measurement is only ever shown on the code that it was taken from."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.names.display import demangle
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.errors import BuildMismatchError
from ikp_wb.workbench.join.block_counts import RAISE_THE_CAP, spread_block_counts, without_guessed_branches
from ikp_wb.workbench.join.fit import broken_flow
from ikp_wb.workbench.join.matching import CodeLoader, Match, Matcher, in_own_cubin
from ikp_wb.workbench.join.merge import merge_runs
from ikp_wb.workbench.join.sass_text import first_difference
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.measurements import NOT_MEASURED, Measurements
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES, TAKEN
from ikp_wb.workbench.model.profile import Profile, ProfiledFunction
from ikp_wb.workbench.model.run import ProcessRun, Run, RunKernel
from ikp_wb.workbench.model.tally import add_launches
from ikp_wb.workbench.model.warning import AboutFunctions

_HINT = "Profile this build again, or open the build that was profiled."
_IKP_MARKER = "ikp_nvbit_region_"
_NAMES_SHOWN = 3


class Overlay:
    """Raises BuildMismatchError for a profile of other code. `load_code` disassembles what bytes cannot verify."""

    def __init__(self, profiles: Iterable[Profile], entries: Sequence[Entry], load_code: CodeLoader) -> None:
        self._entries = entries
        self._matcher = Matcher(entries, load_code)
        self._warnings: list[str] = []
        self._runs: defaultdict[Entry, dict[str, list[Measurements]]] = defaultdict(dict)
        self._unchecked_text: dict[Entry, tuple[str, Mapping[Offset, str]]] = {}
        self._placed: dict[tuple[str, str | None], Entry] = {}  # By a profile's name for it, and its cubin.
        self._namesakes: set[tuple[str, str | None]] = set()  # Keys that stand for several builds, as an autotuner's.
        distinct = {profile.origin: profile for profile in profiles}.values()
        for profile in distinct:
            self._warnings += profile.warnings
            self._add(profile)
        self._measured = self._merge()
        self.run = self._leading_run([profile.run for profile in distinct if profile.run])
        self.warnings = tuple(dict.fromkeys(self._warnings))

    def covers(self, entry: Entry) -> bool:
        return entry in self._measured

    def unchecked(self, entry: Entry) -> Measurements:
        """Return an entry's figures with no disassembly: enough for its totals and times."""
        return self._measured.get(entry, NOT_MEASURED)

    def busiest(self, entries: Iterable[Entry]) -> list[Entry]:
        """Return those of the entries that were measured: the most samples first, then the most issues."""

        def cost(entry: Entry) -> list[int]:
            return [self._measured[entry].total(metric) or 0 for metric in (SAMPLES, EXECUTED)]

        return sorted(filter(self.covers, entries), key=cost, reverse=True)

    def entry_of(self, name: str, cubin: str | None) -> Entry | None:
        """Return the function of the target that a kernel of `run` is."""
        if (name, cubin) in self._namesakes:
            return None
        if placed := self._placed.get((name, cubin)):
            return placed
        named = self._matcher.names.named(name) if cubin else ()
        return next((entry for entry in named if entry.cubin().digest == cubin), None)

    def measurements(self, entry: Entry, code: Function) -> Measurements:
        # A report's cubin has matched byte for byte. That it is the report's own code is checked when it costs nothing.
        if entry in self._unchecked_text:
            origin, sass = self._unchecked_text[entry]
            if difference := first_difference(sass, code, opcodes_only=True):
                raise _refusal(origin, f"{entry.display_name}: {difference}")
        return self._measured.get(entry, NOT_MEASURED)

    def _leading_run(self, runs: Sequence[Run]) -> Run:
        """Runs are never mixed: take the first that was timed. Without a whole run, the measured kernels stand in."""
        if runs:
            return max(runs, key=lambda run: any(process.devices for process in run.processes))
        named = {entry: key for key, entry in self._placed.items() if entry.info.kind == "kernel"}
        kernels = tuple(RunKernel(name, self._measured[entry], cubin) for entry, (name, cubin) in named.items())
        tools = {known.tool for each in kernels for known in (each.measured.samples, each.measured.counts) if known}
        return Run(" and ".join(sorted(tools)), (ProcessRun(kernels),), is_whole=False)

    def _add(self, profile: Profile) -> None:
        builds: defaultdict[str, list[ProfiledFunction]] = defaultdict(list)
        timed = set()
        for function in profile.functions:
            if function.measurements.timelines and self._add_timelines(profile, function):
                timed.add(function.build or profile.origin)
            if function.measurements.values or not function.measurements.timelines:
                builds[function.build or profile.origin].append(function)
        matched = {build: self._matcher.match_all(profile, functions) for build, functions in builds.items()}
        refused = {build: reason for build, matches in matched.items() if (reason := _difference_in(matches))}
        accepted = {build: matches for build, matches in matched.items() if build not in refused}
        placed = [match for matches in accepted.values() for match in matches if match.entries]
        for build, reason in refused.items():
            beside_ours = any(match.verified for match in placed) or (placed and self._has_markers(builds[build]))
            if build not in timed and not beside_ours:
                raise _refusal(build, reason)
            kept = "; its times are kept, and are matched by name" if build in timed else ""
            self._warnings.append(
                f"the counts and samples of {build} are left out{kept}. It is another build: {reason}"
            )
        if not placed and not timed and profile.functions:
            raise _nothing_in_common(profile, [match for matches in accepted.values() for match in matches])
        for build, matches in accepted.items():
            self._place(build, matches)

    def _has_markers(self, functions: Iterable[ProfiledFunction]) -> bool:
        """Whether this is a build with markers: IKP's example gives NVBit one, and CUPTI the plain build."""
        ours = any(_IKP_MARKER in entry.name for entry in self._entries)
        return not ours and any(_IKP_MARKER in function.name for function in functions)

    def _add_timelines(self, profile: Profile, function: ProfiledFunction) -> bool:
        """Times belong to regions, not offsets, and come from a build of their own, so only the name has to match."""
        if function.name:
            entries = in_own_cubin(function, self._matcher.names.named(function.name))
        else:
            entries = [entry for entry in self._entries if entry.info.kind == "kernel"]
        times = Measurements(timelines=function.measurements.timelines, shapes=function.measurements.shapes)
        for entry in entries:
            self._runs[entry].setdefault(f"the times in {function.run or profile.origin}", []).append(times)
        return bool(entries)

    def _place(self, build: str, matches: Sequence[Match]) -> None:
        measured = [match for match in matches if _has_figures(match.function)]
        crowded = _crowded(measured)
        found = {match.function.name for match in measured if match.entries}
        ambiguous: dict[str, str | None] = {}
        absent: dict[str, str | None] = {}
        for match in measured:
            symbol, name = match.function.name, demangle(match.function.name) or "a function with no name"
            if match.ambiguous or any((match.function.run, entry) in crowded for entry in match.entries):
                fitting = self._matcher.names.named(symbol) or match.entries
                ambiguous[fitting[0].name if fitting else symbol] = name
            elif match.entries:
                self._attach(match.function.run or build, match)
            elif symbol not in found or not symbol:
                absent[symbol] = name
        if ambiguous:
            unsaid = f"{build} does not say which of several builds was measured, so its figures for "
            advice = " are left out; open the one cubin that ran, or pass --arch"
            self._warnings.append(AboutFunctions(unsaid, ambiguous, advice))
        if absent:
            self._warnings.append(AboutFunctions(f"{build} also measured ", absent, ", which the target does not hold"))

    def _attach(self, run: str, match: Match) -> None:
        function, first = match.function, match.entries[0]
        measured = replace(function.measurements, timelines=())
        if function.counted_blocks:
            measured = spread_block_counts(measured, function.counted_blocks, self._matcher.code(first))
        if measured.has(TAKEN) and measured.counts and measured.counts.tool == "IKP NVBit":
            measured = without_guessed_branches(measured, self._matcher.code(first))
        if function.may_be_cut_off and (flaw := broken_flow(measured.values[EXECUTED], self._matcher.code(first))):
            cause = f"were cut off at IKP's cap ({RAISE_THE_CAP})" + (
                "" if match.verified else ", or are another build's"
            )
            names = {first.name: first.display_name}
            self._warnings.append(
                AboutFunctions(f"{run}: the counts of ", names, f" {cause}, and are left out: {flaw}")
            )
            measured = Measurements(region_hits=measured.region_hits)
        measured = _marked(measured, match.verified)
        key = function.name or first.name, function.cubin_digest
        if self._placed.setdefault(key, first) is not first:
            self._namesakes.add(key)
        for entry in match.entries:
            self._runs[entry].setdefault(run, []).append(measured)
            if function.sass and function.cubin_digest:
                self._unchecked_text[entry] = run, function.sass

    def _merge(self) -> dict[Entry, Measurements]:
        measured = {}
        unverified: dict[str, None] = {}
        passed_over: defaultdict[str, dict[str, str | None]] = defaultdict(dict)
        for entry, launches in self._runs.items():
            runs = {run: add_launches(each) for run, each in launches.items()}
            merged = merge_runs(runs)
            measured[entry] = merged.measurements
            for run in sorted(merged.used):
                if not all(known.verified for known in (runs[run].counts, runs[run].samples) if known):
                    unverified[run] = None
            for run in sorted(merged.passed_over):
                passed_over[run][entry.name] = entry.display_name
        self._warnings += [
            f"{run} carries no code, so it is unverified: only its names, offsets and metrics fit this build"
            for run in unverified
        ]
        self._warnings += [
            AboutFunctions(
                "the counts of ", names, f" in {run} are not shown: another run's differ, and runs are never added"
            )
            for run, names in passed_over.items()
        ]
        return measured


def _has_figures(function: ProfiledFunction) -> bool:
    measured = function.measurements
    return bool(measured.values or measured.region_hits or measured.shapes or measured.counters or measured.traced)


def _difference_in(matches: Sequence[Match]) -> str | None:
    """Return the first function that differs. One name can be several builds, as under an autotuner: one must match."""
    found = {match.function.name for match in matches if match.function.name and (match.entries or match.ambiguous)}
    return next((match.difference for match in matches if match.difference and match.function.name not in found), None)


def _crowded(matches: Iterable[Match]) -> set[tuple[str, Entry]]:
    """Return the entries that functions of several cubins in one run fit, with no code to choose by."""
    modules: defaultdict[tuple[str, Entry], set[int | None]] = defaultdict(set)
    for match in matches:
        for entry in () if match.verified else match.entries:
            modules[match.function.run, entry].add(match.function.module)
    return {key for key, seen in modules.items() if len(seen) > 1}


def _refusal(origin: str, reason: str) -> BuildMismatchError:
    return BuildMismatchError(f"{origin} was taken from another build of {reason}", _HINT)


def _nothing_in_common(profile: Profile, matches: Sequence[Match]) -> BuildMismatchError:
    if ambiguous := [demangle(match.function.name) or "a function" for match in matches if match.ambiguous]:
        message = f"{profile.origin} fits several builds of {_listed(ambiguous)}, and does not say which was measured"
        return BuildMismatchError(message, "Open the one cubin that ran, or pass --arch.")
    if not any(function.name or function.sass for function in profile.functions):
        message = f"{profile.origin} does not name its kernel, and the target holds several"
        return BuildMismatchError(message, "Give the file its original name, as in pc2region_KERNEL_0.json.")
    names = _listed(demangle(function.name) or "a function with no name" for function in profile.functions)
    return BuildMismatchError(f"{profile.origin} was taken from another build: the target does not hold {names}", _HINT)


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _NAMES_SHOWN
    return ", ".join(distinct[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _marked(measured: Measurements, verified: bool) -> Measurements:
    """Say of the counts and samples, each launch shape's too, whether they are known to be of this code."""
    counts, samples = (known and replace(known, verified=verified) for known in (measured.counts, measured.samples))
    by_shape = {shape: _marked(own, verified) for shape, own in measured.by_shape.items()}
    return replace(measured, counts=counts, samples=samples, by_shape=by_shape)
