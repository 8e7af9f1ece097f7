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
from ikp_wb.disasm.elf.cubin import FunctionInfo
from ikp_wb.disasm.elf.padding import count_instructions
from ikp_wb.disasm.errors import BadInputError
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
            faults.append(_row(workspace, image))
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
    if not use_cache:
        yield from (_table(workspace, batch) for batch in batches)
        return
    keys = [_key(batch) for batch in batches]
    known = [workspace.cache.get(*key) for key in keys]
    missing = [index for index, table in enumerate(known) if table is None]

    def read(index: int) -> bytes:
        return workspace.cache.fetch(partial(_table, workspace, batches[index]), *keys[index])

    made = map_in_order(read, missing, workspace.jobs)
    for done, table in enumerate(known, 1):
        yield table or next(made)
        if missing:
            workspace.progress("Reading cubins", done, len(known))


def _key(batch: Sequence[Image]) -> tuple[str, ...]:
    """Hash the bytes as they are stored, a tenth of what they decompress to."""
    digest = hashlib.sha256()
    for image, stored in zip(batch, read_each(image.stored for image in batch), strict=True):
        digest.update(ascii((image.codec.name, image.size, image.stored.size, image.within)).encode())
        digest.update(stored)
    return "function table", digest.hexdigest(), *FunctionInfo._fields


def _table(workspace: Workspace, batch: Sequence[Image]) -> bytes:
    return json.encode([_row(workspace, image) for image in batch], enc_hook=_encode)


def _row(workspace: Workspace, image: Image) -> Any:
    """Return what to keep of a cubin, or the error that reading it raises."""
    try:
        cubin = workspace.load(image)
        counts = [count_instructions(cubin.code(name), cubin.instruction_bytes) for name in cubin.functions]
        return cubin.arch, cubin.marks_spills, list(cubin.functions.values()), counts
    except BadInputError as error:
        return error


def _encode(value: range | BadInputError) -> tuple[int, int] | None:
    return (value.start, value.stop) if isinstance(value, range) else None
