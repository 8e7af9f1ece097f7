"""Getting a capture's own addresses back in a new process, and moving pointers where one is taken."""

import ctypes
import mmap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from cuda.bindings import driver as cuda
from numpy.typing import NDArray

from ikp_wb.workbench.experiments.layout import RESERVATION, WORD, Span, merged
from ikp_wb.workbench.experiments.worker.driver import attempt, call

_MAP_NORESERVE, _MAP_FIXED_NOREPLACE = 0x4000, 0x100000
_DRIVERS_OWN = 1 << 44  # Below this the driver has fixed ranges, and does not start without them.


@dataclass(frozen=True, slots=True)
class Move:
    start: int
    end: int
    to: int


def moved_address(address: int, moves: Sequence[Move]) -> int:
    return next((move.to + address - move.start for move in moves if move.start <= address < move.end), address)


def with_pointers_moved(data: bytes, address: int, moves: Sequence[Move]) -> NDArray[np.uint8]:
    """Return the bytes that were at `address`, with each aligned word that points into a move made to follow it."""
    result = np.frombuffer(data, np.uint8)
    if not moves:
        return result
    skipped = min(-address % WORD, len(data))
    aligned = slice(skipped, skipped + (len(data) - skipped) // WORD * WORD)
    low, high = np.uint64(min(move.start for move in moves)), np.uint64(max(move.end for move in moves))
    words = result[aligned].view(np.uint64)
    if not len(near := np.flatnonzero((words >= low) & (words < high))):
        return result
    original, result = words[near], result.copy()
    words = result[aligned].view(np.uint64)
    # The first move that fits a word wins, as in `moved_address`.
    for move in reversed(moves):
        inside = (original >= np.uint64(move.start)) & (original < np.uint64(move.end))
        words[near[inside]] = original[inside] - np.uint64(move.start) + np.uint64(move.to)
    return result


@contextmanager
def kept_free(spans: Sequence[Span]) -> Iterator[None]:
    """Keep the driver, as it starts, from taking these addresses for itself."""
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long)
    libc.munmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t)
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE | _MAP_FIXED_NOREPLACE
    wanted = [(start, end - start) for start, end in merged(spans, RESERVATION) if start >= _DRIVERS_OWN]
    held = [(libc.mmap(start, size, 0, flags, -1, 0), size) for start, size in wanted]
    try:
        yield
    finally:
        for start, size in held:
            if start != ctypes.c_void_p(-1).value:
                libc.munmap(start, size)


def reserve(spans: Sequence[Span]) -> list[Move]:
    """Reserve the addresses for as long as the process lives. Return those for which the driver gave others."""
    moves = []
    for start, end in merged(spans, RESERVATION):
        granted = attempt("cuMemAddressReserve", end - start, 0, start, 0)
        if granted is not None and int(granted) == start:
            continue
        if granted is not None:
            call("cuMemAddressFree", granted, end - start)
        moves.append(Move(start, end, int(call("cuMemAddressReserve", end - start, RESERVATION, 0, 0))))
    return moves


def map_memory(address: int, size: int, *, on_host: bool) -> None:
    """Put memory at reserved addresses, until `cuMemUnmap`."""
    places = cuda.CUmemLocationType
    properties = cuda.CUmemAllocationProp()
    properties.type = cuda.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = places.CU_MEM_LOCATION_TYPE_HOST_NUMA if on_host else places.CU_MEM_LOCATION_TYPE_DEVICE
    handle = call("cuMemCreate", size, properties, 0)
    try:
        call("cuMemMap", address, size, 0, handle, 0)
    finally:
        call("cuMemRelease", handle)
    # The driver copies between two places on the host with the CPU, which then needs access too.
    for place in {places.CU_MEM_LOCATION_TYPE_DEVICE, properties.location.type}:
        access = cuda.CUmemAccessDesc()
        access.location.type = place
        access.flags = cuda.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        call("cuMemSetAccess", address, size, [access], 1)
