"""Which record of the baseline a function answers to."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from msgspec.structs import replace

from ikp_wb.disasm.names.display import qualified_name
from ikp_wb.workbench.check.baseline import Record


def match_records(current: Sequence[Record], known: Sequence[Record]) -> tuple[list[Record | None], list[Record]]:
    """Return each function's known record, and those that are left. Of several with one name, like goes with like."""
    keys: tuple[Callable[[Record], Hashable], ...] = (
        lambda record: record,
        lambda record: (record.name, record.arch, record.variant),
        lambda record: (record.name, _family(record)),
        # Only its name changed. Its registers alone would not say so.
        lambda record: replace(record, name="") if record.loop_spills or record.findings else record,
        lambda record: (qualified_name(record.name), _family(record)),  # Its parameters did.
        lambda record: (qualified_name(record.name).partition("<")[0], _family(record)),  # Its template arguments did.
    )
    found: list[Record | None] = [None] * len(current)
    left = list(known)
    for key in keys:
        waiting: defaultdict[Hashable, list[Record]] = defaultdict(list)
        for record in sorted(left, key=_weight):
            waiting[key(record)].append(record)
        unmatched = [index for index, record in enumerate(found) if record is None]
        for index in sorted(unmatched, key=lambda index: _weight(current[index]), reverse=True):
            if candidates := waiting.get(key(current[index])):
                found[index] = candidates.pop()
        left = [record for records in waiting.values() for record in records]
    return found, left


def _family(record: Record) -> str:
    """Return sm_90 for sm_90a too."""
    return record.arch.rstrip("af")


def _weight(record: Record) -> tuple[int, int]:
    return sum(loop.reloads + loop.stores for loop in record.loop_spills), record.registers or 0
