"""Finding one symbol in a large library, without reading the function table of every cubin."""

import re
from collections.abc import Sequence
from operator import attrgetter

from ikp_wb.disasm.containers.image import Image
from ikp_wb.disasm.elf.cubin import TEXT
from ikp_wb.disasm.errors import BadInputError
from ikp_wb.disasm.names.display import own_identifier
from ikp_wb.workbench.support.parallel import in_batches, map_in_order

_SEARCH_FROM_BYTES = 32 << 20
_BATCH_BYTES = 32 << 20
# A search that fails is time lost, so a short word, which is more often a part of a name, is not searched for.
_WHOLE_SYMBOL = re.compile(r"_Z\w+|\w{33,}", re.ASCII)


def narrow_to_symbol(images: Sequence[Image], symbol: str | None, jobs: int | None) -> Sequence[Image]:
    """Return the cubins that matter to the function of exactly this symbol, or all if none defines it.

    Its overloads and its template's other instances matter, since its short name must differ from theirs.
    """
    if not symbol or not _WHOLE_SYMBOL.fullmatch(symbol) or sum(image.size for image in images) < _SEARCH_FROM_BYTES:
        return images
    identifier, section = own_identifier(symbol).encode(), f"{TEXT}{symbol}\0".encode()
    if identifier not in section:  # An operator's name is not spelled out in its symbol.
        return images

    def look(image: Image) -> tuple[bool, bool]:
        try:
            data = image.read()
        except BadInputError:
            return True, False  # Kept, so that its fault is reported.
        return (True, section in data) if identifier in data else (False, False)

    batches = in_batches(images, attrgetter("size"), _BATCH_BYTES)
    seen = [pair for pairs in map_in_order(lambda batch: list(map(look, batch)), batches, jobs) for pair in pairs]
    if not any(defines for _, defines in seen):
        return images
    return [image for image, (matters, _) in zip(images, seen, strict=True) if matters]
