"""Which function of the target a profiled function was measured on, by the strongest evidence that it carries."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.errors import DisasmError
from ikp_wb.disasm.function import Function
from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.join.fit import has_only_launches, launch_misfits, misfit
from ikp_wb.workbench.join.name_index import NameIndex
from ikp_wb.workbench.join.sass_text import first_difference
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.profile import Callee, Profile, ProfiledFunction

CodeLoader = Callable[[Sequence[Entry]], Iterable[Function]]


@dataclass(frozen=True, slots=True)
class Match:
    """With no entries and no difference, the target does not hold the function."""

    function: ProfiledFunction
    entries: tuple[Entry, ...] = ()  # Several where the target holds the same code more than once.
    verified: bool = False
    difference: str | None = None  # Why the target's function of that name is other code.
    ambiguous: bool = False  # Different functions fit equally well.


class Matcher:
    def __init__(self, entries: Sequence[Entry], load_code: CodeLoader) -> None:
        self._entries = entries
        self._load_code = load_code
        self._code: dict[Entry, Function] = {}
        self._carried: dict[str, Cubin] = {}
        self._differences: dict[tuple[str, str], str | None] = {}
        self.names = NameIndex(entries)

    def code(self, entry: Entry) -> Function:
        self._disassemble([entry])
        return self._code[entry]

    def match_all(self, profile: Profile, functions: Sequence[ProfiledFunction]) -> list[Match]:
        """Return a match for each function, and for each callee that a matched one holds."""
        candidates = [self._candidates(function) for function in functions]
        self._disassemble(
            entry
            for function, (entries, _) in zip(functions, candidates, strict=True)
            if not function.cubin_digest or function.callees or function.counted_blocks or function.may_be_cut_off
            if not has_only_launches(function)
            for entry in entries
        )
        matches = [
            self._match(profile, function, *found) for function, found in zip(functions, candidates, strict=True)
        ]
        return matches + [
            self._match_callee(profile, callee, match.entries[0])
            for match in matches
            if match.entries
            for callee in match.function.callees
        ]

    def _candidates(self, function: ProfiledFunction) -> tuple[Sequence[Entry], bool]:
        """Return the functions that it may be, and whether the name alone says that it is one of them."""
        if function.name and (named := self.names.named(function.name)):
            return named, True
        if function.name.startswith("_Z"):
            return (), False
        loose = self.names.namesakes(function.name) if function.name else self._entries
        if function.sass:
            return _of_its_size(function, loose), False
        kernels = [entry for entry in loose if entry.info.kind == "kernel"]
        return (kernels if len({entry.name for entry in kernels}) == 1 and "<" not in function.name else ()), False

    def _match(self, profile: Profile, function: ProfiledFunction, entries: Sequence[Entry], named: bool) -> Match:
        if not entries:
            return Match(function)
        if own := [entry for entry in entries if function.cubin_digest in profile.cubins and _is_in(entry, function)]:
            carried: Cubin | None = own[0].cubin()
        else:
            carried = self._carried_cubin(profile, function.cubin_digest) if function.cubin_digest else None
        # A listing with no encodings has no bytes to compare.
        held = [e for e in entries if carried and e.name in carried.function_names and e.cubin().is_encoded(e.name)]
        if carried and held:
            differences = {entry: self._compare_cubins(carried, entry) for entry in in_own_cubin(function, held)}
        elif function.sass:
            differences = {entry: first_difference(function.sass, self.code(entry)) for entry in entries}
        elif has_only_launches(function):
            differences = launch_misfits(function, entries)
        else:
            differences = {entry: misfit(function, self.code(entry)) for entry in entries}
        fitting = tuple(entry for entry, difference in differences.items() if difference is None)
        if not fitting:
            # In a fatbin, the build for the profile's own architecture gives the most telling reason.
            nearest = min(differences, key=lambda entry: carried is not None and entry.cubin().sm != carried.sm)
            return Match(function, difference=f"{nearest.display_name}: {differences[nearest]}" if named else None)
        if len({(entry.name, entry.cubin().code(entry.name)) for entry in fitting}) > 1:
            return Match(function, ambiguous=True)
        return Match(function, fitting, verified=bool(function.sass or held))

    def _match_callee(self, profile: Profile, callee: Callee, kernel: Entry) -> Match:
        code = self.code(kernel)
        site = callee.call_site
        if site in code.index_of and site is not None and (name := code.at(site).callee):
            named = [entry for entry in self.names.named(name) if entry.cubin().digest == kernel.cubin().digest]
            if named:
                self._disassemble(self._beside(kernel, code.cubin.references[kernel.name]))
                return self._match(profile, callee.function, named, named=True)
        helpers = [name for name, info in code.cubin.functions.items() if info.kind == "device"]
        alike = _of_its_size(callee.function, self._beside(kernel, helpers))
        self._disassemble(alike)
        match = self._match(profile, callee.function, alike, named=False)
        # With no text, it is still a function of the very cubin that the report carries, and the only one that fits.
        return replace(match, verified=match.verified or kernel.cubin().digest in profile.cubins)

    def _beside(self, kernel: Entry, names: Iterable[str]) -> list[Entry]:
        digest = kernel.cubin().digest
        return [entry for name in names for entry in self.names.named(name) if entry.cubin().digest == digest]

    def _compare_cubins(self, carried: Cubin, entry: Entry) -> str | None:
        """Return how the entry, or any other function that both cubins hold, differs."""
        target = entry.cubin()
        if carried.digest == target.digest:
            return None
        if carried.sm != target.sm:
            return f"it was profiled as {carried.arch}, and the target is {target.arch}"
        if own := _code_difference(carried, target, entry.name):
            return own
        key = carried.digest, target.digest
        if key not in self._differences:
            others = ((name, _code_difference(carried, target, name)) for name in carried.functions)
            self._differences[key] = next((f"in {name}, built with it, {how}" for name, how in others if how), None)
        return self._differences[key]

    def _carried_cubin(self, profile: Profile, digest: str) -> Cubin | None:
        if digest not in self._carried and digest in profile.cubins:
            try:
                self._carried[digest] = Cubin(profile.cubins[digest], f"the cubin in {profile.origin}")
            except DisasmError as error:
                raise ProfileError(str(error)) from error
        return self._carried.get(digest)

    def _disassemble(self, entries: Iterable[Entry]) -> None:
        if missing := [entry for entry in dict.fromkeys(entries) if entry not in self._code]:
            self._code.update(zip(missing, self._load_code(missing), strict=True))


def in_own_cubin(function: ProfiledFunction, entries: Sequence[Entry]) -> Sequence[Entry]:
    """Return the entries in the very cubin that the function ran from, or all of them if none is."""
    return [entry for entry in entries if function.cubin_digest and _is_in(entry, function)] or entries


def _is_in(entry: Entry, function: ProfiledFunction) -> bool:
    return entry.cubin().digest == function.cubin_digest


def _of_its_size(function: ProfiledFunction, entries: Iterable[Entry]) -> list[Entry]:
    """Return the entries as long as the function's listing, which includes the padding."""
    last = max(function.sass or (), default=function.last_offset or 0)
    slack = 16 if function.sass else 256  # Counts may leave the padding out.
    return [entry for entry in entries if 0 < entry.info.size - last <= slack]


def _code_difference(carried: Cubin, target: Cubin, name: str) -> str | None:
    if name not in target.functions:
        return None
    theirs, ours = carried.code(name), target.code(name)
    if theirs == ours:
        return None
    step = target.instruction_bytes
    at = next(at for at in range(0, len(ours) + step, step) if theirs[at : at + step] != ours[at : at + step])
    return f"the code differs from offset {at:#x} on"
