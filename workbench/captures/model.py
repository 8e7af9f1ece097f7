"""What a capture holds. The names of these fields are the keys of format 1; see docs/reference/capture-format.md."""

import struct
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, Protocol

from ikp_wb.workbench.errors import WorkbenchError

FORMAT = 1
LARGEST_BLOCK = 8 << 20
_ADDRESS_LIMIT = 1 << 57
_LARGEST_PARAMETERS = 32 << 10
_ATTRIBUTE_BYTES = 64  # The size of a CUlaunchAttributeValue.
_COOPERATIVE, _CLUSTER = 2, 4  # Of CUlaunchAttributeID.

Dimensions = tuple[int, int, int]
Moment = Literal["before", "after"]


class CaptureError(WorkbenchError):
    """A launch cannot be captured, or a capture cannot be read or replayed."""


@dataclass(frozen=True, slots=True)
class Launch:
    grid: Dimensions
    block: Dimensions
    shared_bytes: int  # Dynamic.
    parameters: bytes  # Laid out as the kernel takes them.
    attributes: Mapping[int, bytes] = field(default_factory=dict)  # By CUlaunchAttributeID, as the driver takes them.
    function_attributes: Mapping[int, int] = field(default_factory=dict)  # By CUfunction_attribute.

    @property
    def cooperative(self) -> bool:
        return any(self.attributes.get(_COOPERATIVE, b"")[:4])

    @property
    def cluster(self) -> Dimensions | None:
        value = self.attributes.get(_CLUSTER)
        return struct.unpack_from("<3I", value) if value else None

    @property
    def words(self) -> tuple[int, ...]:
        """The parameters as aligned 64-bit words, any of which may be a pointer."""
        return struct.unpack_from(f"<{len(self.parameters) // 8}Q", self.parameters)


@dataclass(frozen=True, slots=True)
class Region:
    """An allocation, or a variable of the kernel's module, that the kernel can reach."""

    address: int
    size: int
    kind: Literal["device", "host", "managed", "variable"]
    reached: Literal["parameter", "pointer", "module"]  # "pointer" is one that was found in memory.
    symbol: str | None = None  # Of a variable.

    @property
    def end(self) -> int:
        return self.address + self.size


@dataclass(frozen=True, slots=True)
class Block:
    """A stretch of one region whose bytes are stored."""

    address: int
    size: int


@dataclass(frozen=True, slots=True)
class Origin:
    """Where the launch came from. None of it is needed to replay it."""

    version: str = ""
    command: tuple[str, ...] = ()
    gpu: str = ""
    ordinal: int = 0  # Among the kernel's launches, from 1.


@dataclass(frozen=True, slots=True)
class Manifest:
    format: int
    kernel: str
    sm: int  # The compute capability of the GPU that it ran on: 90 is 9.0.
    launch: Launch
    regions: tuple[Region, ...]  # By address.
    before: tuple[Block, ...]  # The rest of each region was zero.
    after: tuple[Block, ...]  # The rest was as before.
    left_out: tuple[str, ...] = ()  # Memory that the kernel might reach, and why it is not here.
    origin: Origin = Origin()

    def blocks(self, moment: Moment) -> tuple[Block, ...]:
        return self.before if moment == "before" else self.after

    def stored_bytes(self, moment: Moment) -> int:
        return sum(block.size for block in self.blocks(moment))

    def region_at(self, address: int) -> Region | None:
        index = bisect_right(self.regions, address, key=lambda region: region.address) - 1
        return self.regions[index] if index >= 0 and address < self.regions[index].end else None

    def validate(self) -> None:
        """Raise ValueError unless a replay can trust every address and size."""
        launch = self.launch
        if not all(0 < size < 1 << 32 for size in (*launch.grid, *launch.block, launch.shared_bytes + 1)):
            raise ValueError("the launch's shape is out of range")
        if len(launch.parameters) > _LARGEST_PARAMETERS:
            raise ValueError("the parameters are larger than a kernel can take")
        if any(len(value) != _ATTRIBUTE_BYTES for value in launch.attributes.values()):
            raise ValueError(f"a launch attribute does not have {_ATTRIBUTE_BYTES} bytes")
        if any(not 0 < region.address < region.end <= _ADDRESS_LIMIT for region in self.regions):
            raise ValueError("a region's address is out of range")
        if any((region.kind == "variable") != bool(region.symbol) for region in self.regions):
            raise ValueError("a variable has no name")
        if any(first.end > second.address for first, second in pairwise(self.regions)):
            raise ValueError("two regions overlap, or are out of order")
        for block in (*self.before, *self.after):
            region = self.region_at(block.address)
            if not (region and 0 < block.size <= min(LARGEST_BLOCK, region.end - block.address)):
                raise ValueError(f"the block at {block.address:#x} is not inside a region")


class Store(Protocol):
    """Where a capture's memory is, until it is asked for."""

    def read(self, moment: Moment, blocks: Sequence[Block]) -> Iterator[bytes]:
        """Yield the bytes of each of the moment's blocks."""


@dataclass(frozen=True, slots=True)
class Capture:
    manifest: Manifest
    cubin: bytes
    ptx: str | None  # That which the program carried beside the cubin. Line info puts it inside the cubin instead.
    store: Store

    def memory(self, moment: Moment) -> Iterator[tuple[Block, bytes]]:
        blocks = self.manifest.blocks(moment)
        return zip(blocks, self.store.read(moment, blocks), strict=True)
