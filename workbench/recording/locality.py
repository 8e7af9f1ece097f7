"""An address trace's figures, as an attachment of a recording."""

from collections.abc import Iterable

import msgspec

from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.model.accesses import Site
from ikp_wb.workbench.model.locality import Locality
from ikp_wb.workbench.recording.model import Attachment

KIND = "locality"
_RAW_KIND = "accesses"  # The trace itself, which is kept only on request.
_VERSION = 1


def locality_attachment(locality: Locality, function: str, cubin: str) -> Attachment:
    return Attachment(KIND, {"version": _VERSION}, msgspec.json.encode(locality), function, cubin)


def localities_from(attachments: Iterable[Attachment]) -> dict[tuple[str | None, str | None], Locality]:
    """Return each traced function's figures, by its cubin and its name."""
    return {(each.cubin, each.function): _decoded(each) for each in attachments if each.kind == KIND}


def _decoded(attachment: Attachment) -> Locality:
    if attachment.fields.get("version") != _VERSION:
        raise ProfileError("the recording's address trace is in a later format", "Upgrade ikp-wb to open it.")
    try:
        return msgspec.json.decode(attachment.payload, type=Locality)
    except msgspec.DecodeError as error:
        raise ProfileError(f"the recording's address trace is damaged: {error}") from error


def raw_attachment(sites: Iterable[Site], packed: bytes, is_whole: bool, function: str, cubin: str) -> Attachment:
    """`packed` is the records of `ACCESS`, compressed with zstd."""
    fields = {"version": _VERSION, "sites": msgspec.to_builtins(list(sites)), "whole": is_whole}
    return Attachment(_RAW_KIND, fields, packed, function, cubin)
