"""Which memory a replay maps, and how it is cut into the buffers that outputs are judged by."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from ikp_wb.workbench.captures.model import Manifest, Region

GRANULE = 2 << 20  # The driver maps memory in these.
RESERVATION = 32 << 20  # And grants addresses in these.
WORD = 8
# A region past this size is a pool. Of a pool, a replay maps what is in use, and this much after each parameter.
_POOL = 1 << 30
_VARIABLE_ALIGNMENT = 256

Span = tuple[int, int]  # A start and an end.


@dataclass(frozen=True, slots=True)
class Area:
    """Memory that is mapped in one piece. The variables, which each build keeps elsewhere, are packed into one."""

    kind: Literal["device", "host", "variables"]
    address: int  # As captured; 0 for the variables.
    size: int


@dataclass(frozen=True, slots=True)
class Buffer:
    """Part of an area, from one pointer or allocation to the next: the best guess at one array."""

    area: int
    start: int  # Bytes from the area's start, as is `end`. Both are whole words.
    end: int
    name: str
    pointed_to: bool  # It begins at a parameter, a variable or an allocation, and is no mere padding.
    parameter: int | None = None  # The number of the one that points to it, from 1.


@dataclass(frozen=True, slots=True)
class Layout:
    areas: tuple[Area, ...]  # By address.
    buffers: tuple[Buffer, ...]
    variables: tuple[tuple[Region, int], ...]  # Each with its offset in the first area.

    def place(self, address: int) -> tuple[int, int]:
        """Return the area that holds a captured address, and the offset in it."""
        for variable, offset in self.variables:
            if variable.address <= address < variable.end:
                return 0, offset + address - variable.address
        index = bisect_right(self.areas, address, key=lambda area: area.address) - 1
        return index, address - self.areas[index].address

    @property
    def spans(self) -> list[Span]:
        """The addresses that have to be the captured ones."""
        return [(area.address, area.address + area.size) for area in self.areas if area.kind != "variables"]


def merged(spans: Iterable[Span], unit: int) -> list[Span]:
    """Round the spans outward to whole units, and join those that then touch."""
    joined: list[Span] = []
    for start, end in sorted((start // unit * unit, _round_up(end, unit)) for start, end in spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def plan_layout(manifest: Manifest, parameter_offsets: Sequence[int]) -> Layout:
    variables, size = [], 0
    for region in manifest.regions:
        if region.kind == "variable":
            variables.append((region, size))
            size += _round_up(region.size, _VARIABLE_ALIGNMENT)
    areas = ([Area("variables", 0, size)] if variables else []) + _mapped_areas(manifest)
    layout = Layout(tuple(areas), (), tuple(variables))
    return Layout(layout.areas, tuple(_buffers(manifest, layout, parameter_offsets)), layout.variables)


def _mapped_areas(manifest: Manifest) -> list[Area]:
    on_device = [region for region in manifest.regions if region.kind in ("device", "managed")]
    device = merged((span for region in on_device for span in _needed(region, manifest)), GRANULE)
    host = merged(((region.address, region.end) for region in manifest.regions if region.kind == "host"), GRANULE)
    areas = [Area("device", start, end - start) for start, end in device]
    areas += [Area("host", start, end - start) for start, end in host]
    areas.sort(key=lambda area: area.address)
    if any(first.address + first.size > second.address for first, second in pairwise(areas)):
        # One granule cannot be in both places. On the device the results are right, if sooner.
        return [Area("device", start, end - start) for start, end in merged(device + host, GRANULE)]
    return areas


def _needed(region: Region, manifest: Manifest) -> list[Span]:
    if region.size <= _POOL:
        return [(region.address, region.end)]
    spans = [(block.address, block.address + block.size) for block in (*manifest.before, *manifest.after)]
    spans += [(word, word + _POOL) for word in manifest.launch.words]
    inside = (span for span in spans if region.address <= span[0] < region.end)
    return [(max(start, region.address), min(end, region.end)) for start, end in merged(inside, RESERVATION)]


def _buffers(manifest: Manifest, layout: Layout, parameter_offsets: Sequence[int]) -> Iterator[Buffer]:
    labels: list[dict[int, tuple[str | None, int | None]]] = [{0: (None, None)} for _ in layout.areas]

    def cut(address: int, name: str | None, parameter: int | None = None) -> None:
        area, offset = layout.place(address)
        if area >= 0 and offset < layout.areas[area].size:
            labels[area][offset // WORD * WORD] = name, parameter

    for region in manifest.regions:
        if region.kind != "variable":
            cut(_round_up(region.end, WORD), None)
    for region in manifest.regions:
        cut(
            region.address,
            f"the variable {region.symbol}" if region.symbol else f"the allocation at {region.address:#x}",
        )
    for index, word in reversed(list(enumerate(manifest.launch.words))):
        if (target := manifest.region_at(word)) and not target.symbol:
            cut(word, *_parameter_at(index * WORD, parameter_offsets))

    for number, (area, cuts) in enumerate(zip(layout.areas, labels, strict=True)):
        for start, end in pairwise([*sorted(cuts), area.size]):
            name, parameter = cuts[start]
            yield Buffer(number, start, end, name or f"the memory at {area.address + start:#x}", bool(name), parameter)


def _parameter_at(offset: int, parameter_offsets: Sequence[int]) -> tuple[str, int]:
    """Return the name of the buffer that the word at this offset points to, and its parameter's number."""
    number = max(bisect_right(parameter_offsets, offset), 1)
    within = offset - parameter_offsets[number - 1] if parameter_offsets else offset
    return f"the buffer of parameter {number}" + (f" (its pointer at byte {within})" if within else ""), number


def _round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit
