"""Ranking names by a few typed letters, fast enough for a library's tens of thousands."""

import re
from collections.abc import Sequence


def rank(query: str, names: Sequence[str], symbols: Sequence[str]) -> list[int]:
    """Return the indexes of the case-folded names that hold the letters of every word in order, the best first.

    A word found whole beats one that is scattered, and a tight scatter a wide one. Equals keep their order.
    A short name leaves template arguments out, so a whole word is looked for in its symbol too.
    """
    gaps = dict.fromkeys(range(len(names)), 0)
    for word in query.casefold().split():
        # Each step stops at the first letter that fits, so no name makes the match backtrack.
        scattered = re.compile("".join(f"[^{letter}]*+({letter})" for letter in map(re.escape, word)))
        for index in list(gaps):
            name = names[index]
            if word in name:
                gaps[index] += not name.startswith(word)
            elif word in symbols[index]:
                gaps[index] += 2
            elif match := scattered.match(name):
                gaps[index] += match.end() - match.start(1)
            else:
                del gaps[index]
    return sorted(gaps, key=gaps.__getitem__)
