"""A recording as one zip file."""

import dataclasses
import hashlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ikp_wb.disasm.atomic import draft_of
from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.model.times import Stretch
from ikp_wb.workbench.recording.decode import Count, decode
from ikp_wb.workbench.recording.model import FORMAT, Attachment, Process, Recording, Run, StoredStretch
from ikp_wb.workbench.recording.stretch import packed, unpacked
from ikp_wb.workbench.recording.unread import Unread
from ikp_wb.workbench.support.parallel import map_in_threads

# It is the first member, so that a recording is known by its first bytes even when its end is lost.
MANIFEST = "ikp-wb-manifest.json"
_NAME_AT = 30  # Of the first member, in a zip file.
_LARGEST_MEMBER = 2 << 30
_MEASURED = ("functions", "device_times", "transfers", "ranges")  # What of a process is not in the manifest.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    RuntimeError,
    ValueError,
    LookupError,
    TypeError,
)


def starts_archive(head: bytes) -> bool:
    return head.startswith(b"PK\3\4") and head[_NAME_AT:].startswith(MANIFEST.encode())


def write_archive(recording: Recording, path: Path, *, overwrite: bool) -> None:
    """Write the file whole or not at all. Raises FileExistsError if it is there and may not be replaced."""
    with draft_of(path, overwrite=overwrite) as draft, draft.open("xb") as file:
        members = []
        for member, data in map_in_threads(_compressed, list(_members(recording))):
            member.header_offset = file.tell()
            members.append(member)
            file.write(data)
        # zipfile has no call that adds a member already compressed. It writes the directory of those in its list.
        with zipfile.ZipFile(file, "w") as directory:
            directory.infolist().extend(members)
        file.flush()
        os.fsync(file.fileno())


def _compressed(member: tuple[str, bytes]) -> tuple[zipfile.ZipInfo, bytes]:
    """Return a member as it lies in a zip file. A framework's cubins are a second's work, and the user is waiting."""
    (name, data), buffer = member, io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as alone:
        alone.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 1 if len(data) > 1 << 20 else 6)
        return alone.getinfo(name), buffer.getvalue()  # Closing adds the directory.


def _json(value: object) -> bytes:
    return json.dumps(value, default=_fields, separators=(",", ":")).encode()


def _fields(value: Any, *left_out: str) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.name not in left_out}


def _members(recording: Recording) -> Iterator[tuple[str, bytes]]:
    sources = {path: hashlib.sha256(text).hexdigest() for path, text in recording.sources.items()}
    manifest = {
        "format": FORMAT,
        "partial": recording.partial,
        "run": recording.run,
        "processes": [_fields(process, *_MEASURED, "attachments") for process in recording.processes],
        "cubins": sorted(recording.cubins),
        "sources": sources,
        "stretches": [_fields(stretch, "read") for stretch in recording.stretches],
    }
    yield MANIFEST, json.dumps(manifest, default=_fields, indent=1).encode()
    for number, process in enumerate(recording.processes):
        measured = {name: getattr(process, name) for name in _MEASURED}
        attachments = [_fields(attachment, "payload") for attachment in process.attachments]
        yield f"processes/{number}.json", _json(measured | {"attachments": attachments})
        for index, attachment in enumerate(process.attachments):
            yield f"attachments/{number}/{index}", attachment.payload
    for number, stretch in enumerate(recording.stretches):
        yield f"stretches/{number}.json", _json(packed(stretch.read()))
    for digest, cubin in sorted(recording.cubins.items()):
        yield f"cubins/{digest}.cubin", cubin
    for digest, path in {digest: path for path, digest in sources.items()}.items():
        yield f"sources/{digest}", recording.sources[path]


def is_unpacked_recording(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def read_archive(path: Path, payloads: Container[str] | None = None) -> Recording:
    """Read the zip file, or the folder that it was unzipped to.

    `payloads` names the kinds of attachment whose bytes are wanted. The others come without theirs. Cubins, sources
    and single events are read when they are asked for, so the file stays open, and damage to them is found only then.
    """
    if not path.is_dir():
        path.open("rb").close()  # A file that may not be read is not a damaged one.
    with _damage_named(path):
        return _Reader(None if path.is_dir() else zipfile.ZipFile(path), path, payloads).recording()


@contextmanager
def _damage_named(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OSError) as error:
        raise ProfileError(
            f"{path} is a damaged recording: {_cause(error)}", "Copy it again, or record again"
        ) from error


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return str(error.args[0]) if " " in str(error) else f"it lacks the key {error}"
    return "it is cut off, or is no zip file" if "not a zip" in str(error) else str(error)


@dataclasses.dataclass(frozen=True, slots=True)
class _Owner:
    pid: Count | None
    rank: Count | None


class _Reader:
    def __init__(self, archive: zipfile.ZipFile | None, path: Path, payloads: Container[str] | None) -> None:
        self._archive = archive  # None for a folder.
        self._payloads = payloads
        self._path = path

    def recording(self) -> Recording:
        manifest = json.loads(self._bytes(MANIFEST))
        if (version := decode(int, manifest["format"])) > FORMAT:
            raise ProfileError(f"{self._path} has format {version}", "Upgrade ikp-wb to open it")
        sources: Mapping[str, Any] = decode(dict, manifest["sources"])
        recording = Recording(
            run=manifest["run"] and decode(Run, manifest["run"]),
            processes=tuple(self._process(number, facts) for number, facts in enumerate(manifest["processes"])),
            cubins=Unread({each: partial(self._verified, f"cubins/{each}.cubin", each) for each in manifest["cubins"]}),
            sources=Unread({path: partial(self._verified, f"sources/{each}", each) for path, each in sources.items()}),
            stretches=tuple(
                StoredStretch(decode(_Owner, each).pid, decode(_Owner, each).rank, partial(self._stretch, number))
                for number, each in enumerate(manifest.get("stretches", ()))
            ),
        )
        for process in recording.processes:
            for function in process.functions:
                if function.cubin is not None and function.cubin not in recording.cubins:
                    raise ValueError(f"the cubin of {function.name} is missing")
                if function.counts and not function.counted_launches:
                    raise ValueError(f"{function.name} has counts of no launch")
        return recording

    def _process(self, number: int, facts: dict[str, Any]) -> Process:
        process = decode(Process, facts | json.loads(self._bytes(f"processes/{number}.json")))
        attachments: list[Attachment] = [
            dataclasses.replace(attachment, payload=self._bytes(f"attachments/{number}/{index}"))
            if self._payloads is None or attachment.kind in self._payloads
            else attachment
            for index, attachment in enumerate(process.attachments)
        ]
        return dataclasses.replace(process, attachments=tuple(attachments))

    def _bytes(self, name: str) -> bytes:
        file = self._path / name
        # A digest comes from the manifest, and is a part of the name.
        if ".." in name or not (self._archive or file.is_file()):
            raise ValueError(f"it lacks {name}")
        size = self._archive.getinfo(name).file_size if self._archive else file.stat().st_size
        if size > _LARGEST_MEMBER:
            raise ValueError(f"{name} claims to be larger than 2 GiB")
        return self._archive.read(name) if self._archive else file.read_bytes()

    def _verified(self, name: str, digest: str) -> bytes:
        with _damage_named(self._path):
            data = self._bytes(name)
            if hashlib.sha256(data).hexdigest() != digest:
                raise ValueError(f"{name} is not what was recorded")
        return data

    def _stretch(self, number: int) -> Stretch:
        with _damage_named(self._path):
            return unpacked(self._bytes(f"stretches/{number}.json"))
