"""Reading the function tables of many cubins: on every core the first time, and from the cache after that."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

from msgspec import json

from ikp_wb.disasm import limits
from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.containers.extent import read_each
from ikp_wb.disasm.containers.image import Image
from ikp_wb.disasm.elf.cubin import Cubin, FunctionInfo
from ikp_wb.disasm.errors import BadInputError
from ikp_wb.disasm.toolchain.cache import Cache
from ikp_wb.workbench.support.parallel import in_batches, map_in_order
from ikp_wb.workbench.targets.module import Module, Workspace
from ikp_wb.workbench.targets.search import narrow_to_symbol

_BATCH_BYTES = 32 << 20  # Decompressed: about a tenth of a second's work, and one entry of the cache.
_CACHE_FROM_BYTES = 1 << 20
# A cubin's architecture, whether it marks spills, its functions, and their numbers of instructions.
_Row = tuple[str, bool, tuple[FunctionInfo, ...], tuple[int, ...]]
_TABLE = json.Decoder(list[_Row | None], dec_hook=lambda _range, ends: range(*ends))


def index_cubins(images: Sequence[Image], workspace: Workspace) -> tuple[list[Module], list[BadInputError]]:
    """Return a module for each cubin that can be read, and the fault of each that cannot."""
    if not images:
        return [], []
    total = sum(image.size for image in images)
    limits.require_within(max(image.size for image in images), limits.MAX_IMAGE_BYTES, _largest(images), "bytes")
    limits.require_within(total, limits.MAX_UNPACKED_BYTES, _largest(images), "bytes of cubins beside it")
    images = narrow_to_symbol(images, workspace.only, workspace.jobs)
    modules, faults = [], []
    rows = (row for table in _tables(images, workspace, total >= _CACHE_FROM_BYTES) for row in _TABLE.decode(table))
    for image, row in zip(images, rows, strict=True):
        # The cache knows content and not names, so a fault is found again, to name this file.
        if row is None:
            faults.append(_row(image))
        else:
            stated, marks_spills, functions, counts = row
            arch = Arch.parse(stated)
            # A linked cubin does not say that it is family-specific; its fatbin entry does.
            if image.arch and image.arch.suffix == "f":
                arch = max(arch, image.arch)
            modules.append(Module(image, arch, marks_spills, functions, counts, workspace))
    return modules, faults


def _largest(images: Sequence[Image]) -> str:
    return max(images, key=attrgetter("size")).origin


def _tables(images: Sequence[Image], workspace: Workspace, use_cache: bool) -> Iterator[bytes]:
    batches = in_batches(images, attrgetter("size"), _BATCH_BYTES)
    read = partial(_table, workspace.cache if use_cache else Cache())
    for done, table in enumerate(map_in_order(read, batches, workspace.jobs), 1):
        yield table
        if use_cache:  # A file too small to cache takes no time to read.
            workspace.progress("Reading cubins", done, len(batches))


def _table(cache: Cache, batch: Sequence[Image]) -> bytes:
    """Return a row for each cubin, as JSON."""
    digests = list(map(_digest, batch, read_each(image.stored for image in batch)))

    def make() -> bytes:
        # Three quarters of cuBLAS's cubins are copies of others, most of them with no function.
        distinct = dict(zip(digests, batch, strict=True))
        rows = {digest: _row(image) for digest, image in distinct.items()}
        return json.encode([rows[digest] for digest in digests], enc_hook=_encode)

    return cache.fetch(make, "function table", *digests, *FunctionInfo._fields)


def _digest(image: Image, stored: bytes) -> str:
    """Hash the bytes as they are stored, a tenth of what they decompress to."""
    return f"{image.codec.name} {image.size} {image.within} {hashlib.sha256(stored).hexdigest()}"


def _row(image: Image) -> Any:
    """Return what to keep of a cubin, or the error that reading it raises."""
    try:
        cubin = Cubin(image.read(), image.origin)
        counts = list(map(cubin.instruction_count, cubin.functions))
        return cubin.arch, cubin.marks_spills, list(cubin.functions.values()), counts
    except BadInputError as error:
        return error


def _encode(value: range | BadInputError) -> tuple[int, int] | None:
    return (value.start, value.stop) if isinstance(value, range) else None
