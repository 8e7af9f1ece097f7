"""What the server and its worker say to each other: a line of JSON each."""

from msgspec import Struct


class Subject(Struct):
    path: str
    kernel: str | None = None
    profiles: tuple[str, ...] = ()
    arch: str | None = None
    rank: int | None = None


class Overview(Struct, tag=True):
    subject: Subject


class Diagnose(Struct, tag=True):
    subject: Subject


class Show(Struct, tag=True):
    subject: Subject
    at: str
    ptx: bool
    max_bytes: int


class Diff(Struct, tag=True):
    old: str
    new: str
    kernel: str | None
    arch: str | None


class Progressed(Struct, tag=True):
    what: str
    done: int
    total: int


class Answered(Struct, tag=True):
    text: str
    is_error: bool
    resident_bytes: int  # Of the worker, now.


Question = Overview | Diagnose | Show | Diff
Reply = Progressed | Answered
