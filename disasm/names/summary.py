"""Choosing the few words that stand for a template's long arguments.

Instances with the same subjects form a group, and all of a group show the same columns, so they can be read side by
side. First come the words that say what an instance computes and those that tell it from the others; then more, while
there is room. A group whose columns do not fit is split, since fewer instances differ in fewer ways.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, count, islice, zip_longest
from operator import ne
from typing import NamedTuple

from ikp_wb.disasm.names.words import Kind, Words, brief, leading_words, words_of

HASH_WIDTH = len("#12345")
_FEW_INSTANCES = 8
_MOST_FLAGS_SPELLED = 3  # More are written 1 and 0.
_MOST_VALUES_READABLE = 24  # Among more, a number without the name of its template means nothing.
_TELLING_ORDER = (Kind.TYPE, Kind.TILE, Kind.TUNING, Kind.DETAIL, Kind.VALUE, Kind.LAMBDA)

Subjects = tuple[str, ...]
Place = tuple[Kind, int]  # The nth word of one kind.


class Column(NamedTuple):
    """The word at one place, in each instance of a group. It is empty in an instance that has none there."""

    kind: Kind
    position: int
    words: tuple[str, ...]

    @property
    def width(self) -> int:
        longest = max(map(len, self.words))
        return longest + len(",") if longest else 0

    def briefly(self) -> "Column":
        return Column(self.kind, self.position, tuple(map(brief, self.words)))


class Group:
    def __init__(self, members: dict[str, Words]) -> None:
        self.members = members
        self._rows = list(zip(*members.values(), strict=True))
        values = self._rows[Kind.VALUE][0]
        # Beside a tile, the other numbers are those of layouts.
        self.has_readable_values = len(values) <= _MOST_VALUES_READABLE and not self._rows[Kind.TILE][0]
        self._has_many_flags = values.count("true") + values.count("false") > _MOST_FLAGS_SPELLED

    def columns(self, kind: Kind) -> Iterator[Column]:
        for position, words in enumerate(zip_longest(*self._rows[kind], fillvalue="")):
            yield self._column(kind, position, words)

    def varying_columns(self, kind: Kind) -> Iterator[Column]:
        for position, words in enumerate(zip_longest(*self._rows[kind], fillvalue="")):
            if words.count(words[0]) < len(words):
                yield self._column(kind, position, words)

    def at(self, places: Iterable[Place]) -> list[Column]:
        return [
            self._column(kind, position, words)
            for kind, position in places
            for words in islice(zip_longest(*self._rows[kind], fillvalue=""), position, position + 1)
        ]

    def _column(self, kind: Kind, position: int, words: tuple[str, ...]) -> Column:
        column = Column(kind, position, words)
        return column.briefly() if self._has_many_flags and kind == Kind.VALUE else column

    def split_by(self, column: Column) -> list["Group"]:
        parts: defaultdict[str, dict[str, Words]] = defaultdict(dict)
        for (name, words), word in zip(self.members.items(), column.words, strict=True):
            parts[word][name] = words
        return list(map(Group, parts.values()))

    def spelled(self, columns: Iterable[Column]) -> dict[str, str]:
        rows = zip(*(column.words for column in sorted(columns)), ["…"] * len(self.members), strict=True)
        return {name: ",".join(filter(None, row)) for name, row in zip(self.members, rows, strict=True)}


def summarise(instances: Mapping[str, str], room: int) -> dict[str, str]:
    """Map each instance, given with its arguments, to at most `room` characters of whole words, ending in `…`.

    Where the words that tell instances apart do not fit, room is left for a hash.
    """
    groups: defaultdict[Subjects, dict[str, Words]] = defaultdict(dict)
    for name, arguments in instances.items():
        words = words_of(arguments)
        groups[tuple(words[Kind.SUBJECT])][name] = words
    # A subject that many instances all begin with, such as their traits class, says little about any of them.
    first_matters = len(instances) <= _FEW_INSTANCES or len({subjects[:1] for subjects in groups}) > 1
    summaries: dict[str, str] = {}
    for subjects, positions in _telling_subjects(groups).items():
        places = [(Kind.SUBJECT, position) for position in ([0] if first_matters else []) + positions]
        places += [(Kind.TYPE, 0), (Kind.TILE, 0)]
        summaries.update(_summarise_group(Group(groups[subjects]), list(dict.fromkeys(places)), room - len("…")))
    return summaries


def _summarise_group(group: Group, places: list[Place], room: int) -> dict[str, str]:
    """Show the words at `places`, and those that tell the group's members apart."""
    given = group.at(places)
    needed = given + _telling_columns(group, given)
    spare = 0 if _distinct_rows(needed) == len(group.members) else HASH_WIDTH
    if _width(needed) + spare <= room:
        return group.spelled(_fill(needed, _wanted(group, needed), room - spare))
    briefly = [column.briefly() for column in needed]
    if _width(briefly) + spare <= room:
        return group.spelled(_fill(briefly, map(Column.briefly, _wanted(group, needed)), room - spare))
    # What is shown anyway costs nothing to split by. After that, the column that tells most for its width.
    varying = [column for column in briefly[: len(given)] if len(set(column.words)) > 1]
    if not varying and _width(briefly[: len(given)]) < room:
        varying = sorted(briefly[len(given) :], key=lambda column: column.width / (len(set(column.words)) - 1 or 0.1))
    if varying and len(parts := group.split_by(varying[0])) > 1:
        places = list(dict.fromkeys([*places, (varying[0].kind, varying[0].position)]))
        return {name: text for part in parts for name, text in _summarise_group(part, places, room).items()}
    room -= HASH_WIDTH
    return group.spelled(_fill([], _with_shorter_subject(briefly, room), room))


def _with_shorter_subject(columns: list[Column], room: int) -> list[Column]:
    """Let a subject that would crowd out the type, or not fit at all, give up its last words."""
    if not columns or columns[0].kind != Kind.SUBJECT:
        return columns
    first, *rest = columns
    spare = _width([column for column in rest if column.kind == Kind.TYPE][:1])
    word = leading_words(first.words[0], room - spare - len(","))
    return [first._replace(words=(word,) * len(first.words)), *rest]


def _wanted(group: Group, shown: Sequence[Column]) -> Iterator[Column]:
    """Yield what else is worth showing, the best first."""
    yield from group.columns(Kind.TUNING)
    yield from islice(group.columns(Kind.SUBJECT), 2)
    types = [column.words for column in shown if column.kind == Kind.TYPE]
    for column in group.columns(Kind.TYPE):
        if column.words not in types and all(all(map(ne, column.words, other)) for other in types):
            types.append(column.words)
            yield column
    if group.has_readable_values:
        yield from group.columns(Kind.VALUE)
        yield from islice(group.columns(Kind.SUBJECT), 2, None)


def _fill(shown: list[Column], wanted: Iterable[Column], room: int) -> list[Column]:
    """Add columns while they fit. After a value that does not, no later one is added: they are read by position."""
    room -= _width(shown)
    for column in wanted:
        if column in shown:
            continue
        if (width := column.width) <= room:
            shown.append(column)
            room -= width
        elif column.kind == Kind.VALUE:
            break
    return shown


def _width(columns: Iterable[Column]) -> int:
    return sum(column.width for column in columns)


def _distinct_rows(columns: Iterable[Column]) -> int:
    return len(set(zip(*(column.words for column in columns), strict=True))) or 1


def _telling_columns(group: Group, given: list[Column]) -> list[Column]:
    """Keep each column that separates instances which the columns before it do not."""
    # Each instance has the number of the first that the columns so far do not tell it from.
    alike = _first_alike(zip([""] * len(group.members), *(column.words for column in given), strict=True))
    distinct = len(set(alike))
    kept: list[Column] = []
    for column in chain.from_iterable(map(group.varying_columns, _TELLING_ORDER)):
        if distinct == len(group.members):
            break
        if (finer := len(set(zip(alike, column.words, strict=True)))) > distinct:
            kept.append(column)
            alike, distinct = _first_alike(zip(alike, column.words, strict=True)), finer
    return kept


def _first_alike(rows: Iterable[Hashable]) -> list[int]:
    first: dict[Hashable, int] = {}
    return list(map(first.setdefault, rows, count()))


def _telling_subjects(groups: Iterable[Subjects]) -> dict[Subjects, list[int]]:
    """Return the positions at which each group parts from the others that began as it does."""
    telling: dict[Subjects, list[int]] = {subjects: [] for subjects in groups}
    alike, position = [list(telling)], 0
    while alike := [members for members in alike if len(members) > 1]:
        parted: list[list[Subjects]] = []
        for members in alike:
            by_word = defaultdict(list)
            for subjects in members:
                by_word[subjects[position : position + 1]].append(subjects)
            if len(by_word) > 1:
                for subjects in members:
                    telling[subjects].append(position)
            parted += by_word.values()
        alike, position = parted, position + 1
    return telling
