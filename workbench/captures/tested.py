"""Keeps what `try` measured in the cache, by the kernel's code, for the reports that follow."""

import hashlib
from collections.abc import Container, Sequence
from pathlib import Path

import msgspec

from ikp_wb.disasm.atomic import draft_of
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.tested import TestedRemedy
from ikp_wb.workbench.support.cache_dir import cache_dir

_MOST_KEPT = 200  # For one kernel.


def tested_folder() -> Path:
    return cache_dir() / "tested"


def read_tested(entry: Entry) -> tuple[TestedRemedy, ...]:
    """Like all in the cache, a file that is missing or damaged holds nothing."""
    try:
        return msgspec.json.decode(_path(entry).read_bytes(), type=tuple[TestedRemedy, ...])
    except (OSError, msgspec.DecodeError, UnicodeDecodeError):
        return ()


def keep_tested(entry: Entry, tests: Sequence[TestedRemedy], incorrect: Container[str]) -> None:
    """A variant that is tried again in the same way replaces its last result. One now `incorrect` loses them all."""
    earlier = read_tested(entry)
    standing = [each for each in earlier if each.variant not in incorrect]
    if not tests and len(standing) == len(earlier):
        return
    latest = {(each.finding, each.variant, each.gpu, each.shape, each.cache): each for each in (*standing, *tests)}
    tested_folder().mkdir(parents=True, exist_ok=True)
    with draft_of(_path(entry)) as draft:
        draft.write_bytes(msgspec.json.encode(list(latest.values())[-_MOST_KEPT:]))


def _path(entry: Entry) -> Path:
    key = ascii((entry.cubin().digest, entry.name)).encode()
    return tested_folder() / f"{hashlib.sha256(key).hexdigest()}.json"
