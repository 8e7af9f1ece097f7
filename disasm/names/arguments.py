"""The template arguments in which two instances of one template differ."""

from collections.abc import Iterator
from typing import NamedTuple

from ikp_wb.disasm.names.display import without_scopes
from ikp_wb.disasm.names.signature import split, split_list
from ikp_wb.disasm.names.summary import summarise
from ikp_wb.disasm.names.words import in_plain_terms

_ARGUMENT_WIDTH = 48
_MAX_DEPTH = 40


class ChangedArgument(NamedTuple):
    template: str  # The innermost template that has it.
    position: int  # From 1.
    old: str
    new: str


def changed_arguments(old: str, new: str) -> list[ChangedArgument]:
    """Compare two declarations. A change that other arguments repeat, as derived types do, is given once."""
    before, after = split(old), split(new)
    if before.base != after.base:
        return []
    changes: dict[tuple[str, str], ChangedArgument] = {}
    for change in _compare(before.identifier, in_plain_terms(before.arguments), in_plain_terms(after.arguments), 0):
        changes.setdefault((change.old, change.new), change)
    return list(changes.values())


def _compare(template: str, old: str, new: str, depth: int) -> Iterator[ChangedArgument]:
    olds, news = split_list(old), split_list(new)
    missing = len(news) - len(olds)
    pairs = zip([*olds, *["none"] * missing], [*news, *["none"] * -missing], strict=True)
    for position, (was, now) in enumerate(pairs, 1):
        if was == now:
            continue
        before, after = split(was), split(now)
        # `C<128>` and the like hold one value, which is better placed by the template around them.
        holds_several = "," in before.arguments + after.arguments
        if holds_several and before.base == after.base and before.arguments != after.arguments and depth < _MAX_DEPTH:
            yield from _compare(before.identifier, before.arguments, after.arguments, depth + 1)
        else:
            yield ChangedArgument(template, position, *_briefly(was, now))


def _briefly(old: str, new: str) -> tuple[str, str]:
    bare = without_scopes(old), without_scopes(new)
    was, now = (old, new) if bare[0] == bare[1] else bare
    if max(len(was), len(now)) <= _ARGUMENT_WIDTH:
        return was, now
    summaries = summarise({"old": old, "new": new}, _ARGUMENT_WIDTH)
    return summaries["old"], summaries["new"]
