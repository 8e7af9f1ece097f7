"""Text as a target, other than plain PTX: CUDA source, a SASS listing, or what cuobjdump printed."""

import re

from ikp_wb.disasm import limits
from ikp_wb.disasm.containers.extent import Extent
from ikp_wb.disasm.containers.image import Image, Kind
from ikp_wb.disasm.containers.kinds import TARGETS, WAYS_FORWARD, FileKind, kind_of_text
from ikp_wb.disasm.containers.scan import Contents, files_below
from ikp_wb.disasm.containers.staging import Staged
from ikp_wb.disasm.errors import BadInputError
from ikp_wb.disasm.listings.text import is_listing, read_listing
from ikp_wb.disasm.textfile import decode_text
from ikp_wb.workbench.targets.build import build_source
from ikp_wb.workbench.targets.listed import listed_contents
from ikp_wb.workbench.targets.module import Workspace

_SOURCE_SUFFIXES = (".cu", ".cuh")
_KERNEL = re.compile(r"\b__global__\s+[\w\s(),]{0,200}\bvoid\b|\bvoid\s+__global__\b")
# `cuobjdump -ptx` prints each module under a heading, and names each member of a static library.
_DUMPED_PTX = re.compile(r"^\.version \d.*?(?=^Fatbin \w+ code:|^member |\Z)", re.MULTILINE | re.DOTALL)
_PYTHON_KERNEL = re.compile(r"^(?:import|from) (?:triton|torch|cupy|numba|jax|cutlass|warp)\b", re.MULTILINE)


def text_contents(extent: Extent, workspace: Workspace) -> Contents:
    if extent.path.suffix not in _SOURCE_SUFFIXES:
        text = _read(extent)
        if (kind := kind_of_text(text)) is not FileKind.TEXT:
            raise BadInputError(f"{extent.origin} is {kind.value}", WAYS_FORWARD[kind])
        if _PYTHON_KERNEL.search(text):
            hint = "Run it under `ikp-wb record`, or run it and open the JIT's cache, such as ~/.triton/cache."
            raise BadInputError(f"{extent.origin} is Python, whose kernels are compiled as it runs", hint)
        if is_listing(text):
            return listed_contents(read_listing(text), extent.origin, workspace)
        if dumped := _DUMPED_PTX.findall(text):
            return _ptx_contents(dumped, extent.origin, workspace)
        if not _KERNEL.search(text):
            raise BadInputError(f"{extent.origin} is text, but neither PTX nor CUDA source nor SASS", TARGETS)
    return build_source(extent.path, extent.origin, workspace)


def listings_below(folder: Staged, workspace: Workspace) -> Contents:
    """Return what the `.sass` files in a folder hold. A warning that many share is given for the first."""
    contents = Contents()
    warnings: dict[str, list[str]] = {}
    for extent in files_below(folder, contents.unread):
        if extent.path.suffix == ".sass" and is_listing(text := _read(extent)):
            part = listed_contents(read_listing(text), extent.origin, workspace)
            contents.units += part.units
            contents.unread += part.unread
            for warning in part.warnings:
                warnings.setdefault(warning.removeprefix(extent.origin), []).append(warning)
    for first, *others in warnings.values():
        contents.warnings.append(f"{first}. Likewise {len(others):,} more" if others else first)
    return contents


def _ptx_contents(modules: list[str], origin: str, workspace: Workspace) -> Contents:
    files = (workspace.scratch.write(module.encode(errors="replace")) for module in modules)
    extents = (Extent.of_file(file, f"{origin}#{number}") for number, file in enumerate(files, 1))
    return Contents([(Image.plain(Kind.PTX, extent),) for extent in extents])


def _read(extent: Extent) -> str:
    if extent.size > limits.MAX_TEXT_BYTES:
        problem = f"{extent.origin} has {extent.size:,} bytes of text, past the limit of {limits.MAX_TEXT_BYTES:,}"
        raise limits.LimitError(problem, "If it is a listing, open the binary, or list fewer kernels with -fun.")
    return decode_text(extent.read())
