"""Targets whose code is only a listing."""

from collections.abc import Iterable, Sequence

from ikp_wb.disasm.containers.extent import Extent
from ikp_wb.disasm.containers.image import Image, Kind, Unit
from ikp_wb.disasm.containers.scan import Contents
from ikp_wb.disasm.listings.model import ListedFunction
from ikp_wb.disasm.listings.packing import pack_listing
from ikp_wb.workbench.targets.module import Workspace


def listed_contents(functions: Sequence[ListedFunction], origin: str, workspace: Workspace) -> Contents:
    packed = pack_listing(functions, origin, workspace.arch)
    return Contents(cubin_units(packed.cubins, origin, workspace), packed.unread, packed.warnings)


def cubin_units(cubins: Iterable[bytes], origin: str, workspace: Workspace) -> list[Unit]:
    files = [workspace.scratch.write(cubin) for cubin in cubins]
    labels = [origin] if len(files) == 1 else [f"{origin}#{number}" for number in range(1, len(files) + 1)]
    return [(Image.plain(Kind.CUBIN, Extent.of_file(*file)),) for file in zip(files, labels, strict=True)]
