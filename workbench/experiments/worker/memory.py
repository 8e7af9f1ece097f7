"""A capture's memory on the GPU, three times over: where kernels work, as it was before, and as it should be after."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ikp_wb.workbench.captures.model import Capture, Moment
from ikp_wb.workbench.experiments.layout import WORD, Area, Buffer, Layout
from ikp_wb.workbench.experiments.outputs import Difference
from ikp_wb.workbench.experiments.worker.addresses import Move, map_memory, moved_address, with_pointers_moved
from ikp_wb.workbench.experiments.worker.driver import PAGE, Device, allocate, call, copy, download, upload

_PAGES_AT_ONCE = 256


@dataclass(slots=True)
class _Copies:
    area: Area
    live: int
    before: int
    expected: int
    written: range = range(0)  # The bytes from the first page that the launch changes to the last.


class Memory:
    def __init__(
        self,
        gpu: Device,
        capture: Capture,
        layout: Layout,
        moved_areas: Sequence[Move],
        moved_variables: Sequence[Move],
    ) -> None:
        self._gpu = gpu
        self.layout = layout
        self._flags = allocate(max((area.size for area in layout.areas), default=0) // PAGE + 1)
        self._areas = [_make(area, moved_areas) for area in layout.areas]
        moves = [*moved_variables, *moved_areas]
        self._load(capture, "before", moves)
        for each in self._areas:
            copy(each.expected, each.before, each.area.size)
        self._load(capture, "after", moves)
        self.changed_bytes = 0
        self.find_changes()

    def _load(self, capture: Capture, moment: Moment, moves: Sequence[Move]) -> None:
        for block, data in capture.memory(moment):
            index, offset = self.layout.place(block.address)
            copies = self._areas[index]
            start = copies.before if moment == "before" else copies.expected
            upload(start + offset, with_pointers_moved(data, block.address, moves))

    def free(self) -> None:
        call("cuMemFree", self._flags)
        for each in self._areas:
            call("cuMemFree", each.before)
            call("cuMemFree", each.expected)
            if each.area.kind == "variables":
                call("cuMemFree", each.live)
            else:
                call("cuMemUnmap", each.live, each.area.size)

    @property
    def variables(self) -> int:
        """Where the variables are packed. A build's own are copied from here before a launch, and back after it."""
        return self._areas[0].live

    @property
    def written_variables(self) -> range:
        return self._areas[0].written

    def _pages(self, first: int, second: int, start: int, end: int) -> NDArray[np.intp]:
        return self._gpu.differing_pages(first + start, second + start, end - start, self._flags)

    def find_changes(self) -> None:
        self.changed_bytes = 0
        for each in self._areas:
            pages = self._pages(each.before, each.expected, 0, each.area.size)
            self.changed_bytes += len(pages) * PAGE
            if len(pages):
                each.written = range(int(pages[0]) * PAGE, min((int(pages[-1]) + 1) * PAGE, each.area.size))

    def restore(self, *, only_written: bool = False) -> None:
        for each in self._areas:
            if span := each.written if only_written else range(each.area.size):
                copy(each.live + span.start, each.before + span.start, len(span))

    def expect_as_is(self) -> None:
        for each in self._areas:
            copy(each.expected, each.live, each.area.size)
        self.find_changes()

    def differences(self) -> Iterator[Difference]:
        """Yield how the memory is not as expected. Only the pages that differ leave the GPU."""
        for number, each in enumerate(self._areas):
            pages = self._pages(each.live, each.expected, 0, each.area.size)
            for buffer in self.layout.buffers if len(pages) else ():
                own = pages[(pages >= buffer.start // PAGE) & (pages * PAGE < buffer.end)]
                if buffer.area == number and len(own) and (difference := _difference(each, buffer, own)):
                    yield difference

    def is_unchanged(self, buffer: Buffer) -> bool:
        each = self._areas[buffer.area]
        return not len(self._pages(each.before, each.expected, buffer.start, buffer.end))

    def is_as_before(self, buffer: Buffer) -> bool:
        each = self._areas[buffer.area]
        return not len(self._pages(each.live, each.before, buffer.start, buffer.end))

    def flip(self, buffer: Buffer, *, boldly: bool) -> None:
        self._gpu.flip(self._areas[buffer.area].live + buffer.start, buffer.end - buffer.start, boldly=boldly)

    def start_from(self, buffer: Buffer, *, as_is: bool) -> None:
        """Have later launches find the buffer as it is now, or else as it is expected."""
        each = self._areas[buffer.area]
        source = each.live if as_is else each.expected
        copy(each.before + buffer.start, source + buffer.start, buffer.end - buffer.start)


def _make(area: Area, moves: Sequence[Move]) -> _Copies:
    if area.kind == "variables":
        live = allocate(area.size)
    else:
        live = moved_address(area.address, moves)
        map_memory(live, area.size, on_host=area.kind == "host")
    copies = _Copies(area, live, allocate(area.size), allocate(area.size))
    call("cuMemsetD8", copies.before, 0, area.size)
    return copies


def _difference(copies: _Copies, buffer: Buffer, pages: NDArray[np.intp]) -> Difference | None:
    indices, expected_words, actual_words = [], [], []
    for first, end in _runs(pages):
        start, stop = max(first * PAGE, buffer.start), min(end * PAGE, buffer.end)
        expected = download(copies.expected + start, stop - start).view(np.uint64)
        actual = download(copies.live + start, stop - start).view(np.uint64)
        differing = np.flatnonzero(expected != actual)
        indices.append(differing + (start - buffer.start) // WORD)
        expected_words.append(expected[differing])
        actual_words.append(actual[differing])
    if not any(map(len, indices)):
        return None
    return Difference(buffer, np.concatenate(indices), np.concatenate(expected_words), np.concatenate(actual_words))


def _runs(pages: NDArray[np.intp]) -> Iterator[tuple[int, int]]:
    for run in np.split(pages, np.flatnonzero(np.diff(pages) > 1) + 1):
        end = int(run[-1]) + 1
        yield from ((first, min(first + _PAGES_AT_ONCE, end)) for first in range(int(run[0]), end, _PAGES_AT_ONCE))
