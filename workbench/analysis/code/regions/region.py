"""A region, and the regions of one function."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from ikp_wb.disasm.flow.spin_waits import SpinWait
from ikp_wb.disasm.sass.instruction import Offset

Path = tuple[str, ...]  # Names of regions, outermost first.
Paths = frozenset[Path]  # Every way in which an instruction may be reached; more than one makes it uncertain.
OUTSIDE: Paths = frozenset({()})


class Origin(StrEnum):
    MARKER = "marker"
    COMMENT = "comment"
    OPTION = "option"
    IKP_CALL = "ikp-call"
    IKP_TRACE = "ikp-trace"
    ROLE = "role"
    LOOP = "loop"
    INLINED = "inlined"


@dataclass(frozen=True, slots=True, eq=False)
class Region:
    name: str  # Distinct within the function.
    origin: Origin
    parent: str | None
    depth: int  # 0 with no parent.
    offsets: frozenset[Offset] = field(repr=False)  # What is certainly in it, its children's included.
    own: frozenset[Offset] = field(repr=False)  # The same, without its children's.
    possible: frozenset[Offset] = field(default=frozenset(), repr=False)  # What may or may not be in it.
    # Of the issues of `possible`, how many an NVBit run saw inside the region.
    settled_executed: int | None = None
    number: int | None = None  # IKP's, whatever --labels calls it.
    wait: SpinWait | None = field(default=None, repr=False)  # Of a loop that only waits.

    @property
    def start(self) -> Offset:
        return min(self.offsets or self.possible)


class Regions:
    """Each family lists a parent before its children. The automatic ones are found when first asked for."""

    def __init__(
        self,
        user: Sequence[Region],
        paths: Mapping[Offset, Paths],
        warnings: Sequence[str],
        automatic: Mapping[Origin, Callable[[], Sequence[Region]]],
    ) -> None:
        self.user = tuple(user)
        self.warnings = tuple(warnings)
        self._paths = paths
        self._automatic = automatic
        self._names = {way: _certain_and_possible(way) for way in {OUTSIDE, *paths.values()}}

    @cached_property
    def roles(self) -> tuple[Region, ...]:
        return tuple(self._automatic[Origin.ROLE]())

    @cached_property
    def loops(self) -> tuple[Region, ...]:
        """One for each of `Function.loops`, in the same order."""
        return tuple(self._automatic[Origin.LOOP]())

    @cached_property
    def inlined(self) -> tuple[Region, ...]:
        return tuple(self._automatic[Origin.INLINED]())

    def __iter__(self) -> Iterator[Region]:
        return iter((*self.user, *self.roles, *self.loops, *self.inlined))

    def __getitem__(self, name: str) -> Region:
        for region in self:
            if region.name == name:
                return region
        raise KeyError(name)

    def at(self, offset: Offset) -> Path:
        """Return the user's regions that an instruction is certainly in, outermost first."""
        return self._names[self._paths.get(offset, OUTSIDE)][0]

    def possible_at(self, offset: Offset) -> tuple[str, ...]:
        """Return the user's regions that it may or may not be in."""
        return self._names[self._paths.get(offset, OUTSIDE)][1]


def _certain_and_possible(paths: Paths) -> tuple[Path, tuple[str, ...]]:
    ordered = sorted(paths)
    certain = tuple(name for name in ordered[0] if all(name in path for path in ordered))
    return certain, tuple(dict.fromkeys(name for path in ordered for name in path if name not in certain))


def nest(paths: Mapping[Offset, Paths], origin_of: Callable[[str], Origin]) -> list[Region]:
    """Return the regions that `paths` name. A region's parent is the innermost that is around it on every path."""
    by_paths: defaultdict[Paths, list[Offset]] = defaultdict(list)
    for offset, ways in paths.items():
        by_paths[ways].append(offset)
    certain: defaultdict[str, set[Offset]] = defaultdict(set)
    possible: defaultdict[str, set[Offset]] = defaultdict(set)
    around: dict[str, Path] = {}
    for ways, offsets in by_paths.items():
        for names, members in zip(_certain_and_possible(ways), (certain, possible), strict=True):
            for name in names:
                members[name].update(offsets)
        for path in sorted(ways):
            for depth, name in enumerate(path):
                around[name] = tuple(outer for outer in around.get(name, path) if outer in path[:depth])
    children: defaultdict[str | None, list[str]] = defaultdict(list)
    for name in sorted(around, key=lambda name: (min(certain[name] or possible[name]), name), reverse=True):
        children[around[name][-1] if around[name] else None].append(name)
    regions = []
    pending: list[tuple[str, str | None, int]] = [(name, None, 0) for name in children[None]]
    while pending:
        name, parent, depth = pending.pop()
        offsets_in = frozenset(certain[name])
        own = offsets_in.difference(*(certain[child] for child in children[name]))
        regions.append(Region(name, origin_of(name), parent, depth, offsets_in, own, frozenset(possible[name])))
        pending += [(child, name, depth + 1) for child in children[name]]
    return regions
