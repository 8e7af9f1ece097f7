"""Which function of the old build is which of the new."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache

from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.names.arguments import changed_arguments
from ikp_wb.disasm.names.display import demangle_all, qualified_name
from ikp_wb.workbench.analysis.diff.align import best_matches
from ikp_wb.workbench.analysis.diff.change import relative
from ikp_wb.workbench.analysis.diff.data import fingerprint
from ikp_wb.workbench.analysis.diff.names import stable_name
from ikp_wb.workbench.analysis.diff.resources import CHOSEN_SETTINGS, SPECIALISED
from ikp_wb.workbench.model.entry import Entry

EntryPair = tuple[Entry | None, Entry | None]

_Key = Callable[[Entry], Hashable]
_Choice = Callable[[Sequence[Entry], Sequence[Entry]], Iterable[tuple[Entry, Entry]]]  # Pairs, the old first.
_MOST_INSTANCE_PAIRS = 400
_LABEL = re.compile(r" \[.*\]$")


def match_entries(olds: Sequence[Entry], news: Sequence[Entry]) -> list[EntryPair]:
    """Return every function once, in the new order and then the old, paired by the surest key that fits."""
    demangle_all(entry.name for entry in (*olds, *news))  # At once, which is faster than one by one.
    name = cache(stable_name)
    code = cache(lambda entry: fingerprint(entry.cubin(), entry.name))

    def variant(entry: Entry) -> tuple[object, ...]:
        return name(entry.name), *_settings(entry), *_specialised(entry)

    pairs = _Pairs(olds, news)
    for arch in _arch_keys(olds, news):
        pairs.arch = arch
        pairs.by(lambda entry: name(entry.name))
        # One name can stand for several: Triton's variants, or a kernel in two translation units.
        pairs.by(lambda entry: (*variant(entry), _label(entry)))
        pairs.by(lambda entry: (name(entry.name), entry.info.size), then=code, choose=_closest)
        pairs.by(lambda entry: (*variant(entry), *map(entry.metadata.get, ("aligned", "shared"))), choose=_if_even)
        pairs.by(variant, choose=_closest)
        pairs.by(lambda entry: (name(entry.name), *_specialised(entry)), choose=_closest)
        pairs.by(lambda entry: (name(entry.name), *_settings(entry)), choose=_closest)
        pairs.by(lambda entry: name(entry.name), choose=_closest)
    for arch in _arch_keys(olds, news):
        pairs.arch = arch
        pairs.by(lambda entry: qualified_name(name(entry.name)))  # Its parameters changed.
        pairs.by(lambda entry: entry.info.size, then=code)  # Only its name did.
        pairs.by(lambda entry: qualified_name(name(entry.name)).partition("<")[0], choose=_nearest_instances)
    old_of = pairs.old_of if len(olds) > 1 or len(news) > 1 else dict(zip(news, olds, strict=False))
    paired = set(old_of.values())
    return [*((old_of.get(new), new) for new in news), *((old, None) for old in olds if old not in paired)]


def _arch_keys(olds: Sequence[Entry], news: Sequence[Entry]) -> list[_Key]:
    """With one architecture a side, those two are compared. Otherwise each is compared with itself, or its `a` twin."""
    if len({entry.arch for entry in olds}) <= 1 and len({entry.arch for entry in news}) <= 1:
        return [lambda _entry: None]
    return [lambda entry: entry.arch, lambda entry: Arch.parse(entry.arch).sm]


def _label(entry: Entry) -> str:
    return label[0] if (label := _LABEL.search(entry.display_name)) else ""


def _settings(entry: Entry) -> list[object]:
    """What the user chose of a Triton variant. Inductor adds the block sizes, in capitals."""
    blocks = sorted((key, value) for key, value in entry.metadata.items() if key.isupper())
    return [*map(entry.metadata.get, CHOSEN_SETTINGS), *blocks]


def _specialised(entry: Entry) -> list[object]:
    return [*map(entry.metadata.get, SPECIALISED)]


def _nearest_instances(olds: Sequence[Entry], news: Sequence[Entry]) -> Iterable[tuple[Entry, Entry]]:
    """Pair instances of one template whose arguments changed, where each is nearer to the other than to any third."""
    if len(olds) * len(news) > _MOST_INSTANCE_PAIRS:
        return []
    apart = {
        (old, new): len(changed_arguments(stable_name(old.name), stable_name(new.name))) for old in olds for new in news
    }

    def is_nearest(old: Entry, new: Entry) -> bool:
        rivals = [*((old, other) for other in news), *((other, new) for other in olds)]
        return all(apart[rival] > apart[old, new] for rival in rivals if rival != (old, new))

    return [pair for pair in apart if is_nearest(*pair)]


def _if_alone(olds: Sequence[Entry], news: Sequence[Entry]) -> Iterable[tuple[Entry, Entry]]:
    return [(olds[0], news[0])] if len(olds) == len(news) == 1 else []


def _if_even(olds: Sequence[Entry], news: Sequence[Entry]) -> Iterable[tuple[Entry, Entry]]:
    return _closest(olds, news) if len(olds) == len(news) else []


def _closest(olds: Sequence[Entry], news: Sequence[Entry]) -> Iterable[tuple[Entry, Entry]]:
    """Translation units keep their order. A Triton cache is in the order of its hashes, so like goes with like."""
    if not all(entry.metadata for entry in (*olds, *news)):
        return zip(olds, news, strict=False)

    def figures(entry: Entry) -> tuple[int, int]:
        return entry.info.size, entry.info.registers or 0

    def likeness(old: Entry, new: Entry) -> float:
        return 2 * len(olds) + 1 - sum(map(relative, figures(old), figures(new)))  # One pair more outweighs the rest.

    return best_matches(sorted(olds, key=figures), sorted(news, key=figures), likeness)


class _Pairs:
    def __init__(self, olds: Sequence[Entry], news: Sequence[Entry]) -> None:
        self._olds, self._news = olds, news
        self.arch: _Key = lambda entry: entry.arch
        self.old_of: dict[Entry, Entry] = {}

    def by(self, key: _Key, *, then: _Key | None = None, choose: _Choice = _if_alone) -> None:
        """Let `choose` pair the functions that share a key. `then` is a second, costly key."""
        groups = _grouped(self._olds, self._news, lambda entry: (self.arch(entry), key(entry)))
        if then:
            groups = [finer for group in groups for finer in _grouped(*group, then)]
        self.old_of.update((new, old) for group in groups for old, new in choose(*group))
        paired = set(self.old_of.values())
        self._olds = [entry for entry in self._olds if entry not in paired]
        self._news = [entry for entry in self._news if entry not in self.old_of]


def _grouped(olds: Sequence[Entry], news: Sequence[Entry], key: _Key) -> list[tuple[list[Entry], list[Entry]]]:
    """Return the functions of each key that both sides have."""
    groups: dict[Hashable, tuple[list[Entry], list[Entry]]] = {}
    for side, entries in enumerate((olds, news) if olds and news else ()):
        for entry in entries:
            groups.setdefault(key(entry), ([], []))[side].append(entry)
    return [group for group in groups.values() if all(group)]
