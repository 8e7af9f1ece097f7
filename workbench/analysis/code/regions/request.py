"""What the user says about regions on the command line: `--region` and `--labels`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from msgspec import Struct

from ikp_wb.workbench.errors import UsageError

_RANGE = re.compile(r"([^=]+)=(.+):(\d{1,9})(?:-(\d{1,9}))?")
_LABEL = re.compile(r"\s*(\d{1,9})\s*:\s*(\S.*?)\s*")


class LineRange(Struct, frozen=True):
    name: str
    file: str  # The path in the line info, or its last parts.
    first: int
    last: int

    def matches(self, path: str, found_at: str | None) -> bool:
        """Return whether it names the file that was compiled as `path` and now lies at `found_at`."""
        parts = tuple(part for part in PurePosixPath(self.file).parts if part != "..")
        return any(PurePosixPath(known).parts[-len(parts) :] == parts for known in (path, found_at) if known)


@dataclass(frozen=True, slots=True)
class RegionRequest:
    ranges: tuple[LineRange, ...] = ()
    labels: Mapping[int, str] = field(default_factory=dict)  # Names for IKP's region numbers.

    @classmethod
    def parse(cls, regions: Iterable[str] = (), labels: str | Mapping[int, str] | None = None) -> "RegionRequest":
        named = dict(map(_label, filter(str.strip, labels.split(",")))) if isinstance(labels, str) else labels
        return cls(tuple(map(_line_range, regions)), dict(named or {}))

    def label(self, number: int) -> str:
        return self.labels.get(number, str(number))


def _line_range(text: str) -> LineRange:
    match = _RANGE.fullmatch(text)
    if match is None:
        raise UsageError(f"--region {text} is not NAME=FILE:FIRST-LAST", "For example: --region load=gemm.cu:40-52")
    first, last = int(match[3]), int(match[4] or match[3])
    if not 1 <= first <= last:
        raise UsageError(f"--region {text} holds no line", "Lines count from 1, and FIRST comes before LAST.")
    return LineRange(match[1], match[2], first, last)


def _label(text: str) -> tuple[int, str]:
    match = _LABEL.fullmatch(text)
    if match is None:
        raise UsageError(f"--labels: {text} is not NUMBER:NAME", "For example: --labels 1:total,2:load")
    return int(match[1]), match[2]
