"""Budgets and waivers, from ikp-wb.toml or from `[tool.ikp-wb]` in pyproject.toml."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from msgspec import structs, to_builtins

from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.errors import BadInputError
from ikp_wb.disasm.textfile import decode_text
from ikp_wb.workbench.check.rules import RULES
from ikp_wb.workbench.check.strict import Natural, Strict, convert, suggestion
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.model.finding import Severity

OWN_FILE = "ikp-wb.toml"
_TABLE = "ikp-wb"

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Scope:
    """Which functions a budget or a waiver is for; None is all."""

    kernel: str | None  # As for -k.
    arch: Arch | None


class _Scoped(Strict, frozen=True, rename="kebab"):
    kernel: str | None = None
    arch: str | None = None

    def __post_init__(self) -> None:
        try:
            _ = self.scope
        except BadInputError as error:
            raise ValueError(f"unknown architecture '{self.arch}' (write it like sm_90)") from error

    @property
    def scope(self) -> Scope:
        return Scope(self.kernel, Arch.parse(self.arch) if self.arch else None)


class Budget(_Scoped, frozen=True):
    registers: Natural | None = None
    stack_bytes: Natural | None = None
    shared_bytes: Natural | None = None
    spill_bytes: Natural | None = None
    loop_spills: Natural | None = None
    instructions: Natural | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.limits:
            raise ValueError("a budget sets no limit, such as registers or loop-spills")

    @property
    def limits(self) -> dict[str, int]:
        return {key: value for key, value in to_builtins(self).items() if isinstance(value, int)}


class Waiver(_Scoped, frozen=True):
    rules: list[str] | str | None = None
    reason: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for rule in _listed(self.rules):
            if rule not in RULES:
                raise ValueError(f"unknown rule '{rule}' ({suggestion(rule, RULES)})")
        if self.rules == []:
            raise ValueError("a waiver has an empty list of rules (leave it out to waive all)")
        if not self.kernel and not self.rules:
            raise ValueError("a waiver names neither a kernel nor rules, so it would waive everything")

    def covers(self, rule: str) -> bool:
        return self.rules is None or rule in _listed(self.rules)


class _Settings(Strict, frozen=True, rename="kebab"):
    baseline: str | None = None
    fail_on: Severity = Severity.NOTE
    register_slack: Natural = 0
    budgets: list[Budget] | Budget | None = None
    waivers: list[Waiver] | Waiver | None = None


@dataclass(frozen=True, slots=True)
class Config:
    path: Path | None = None
    baseline: Path | None = None
    fail_on: Severity = Severity.NOTE  # The least severity at which a new finding fails.
    register_slack: int = 0
    budgets: tuple[Budget, ...] = ()
    waivers: tuple[Waiver, ...] = ()


def find_config(start: Path) -> Config:
    """Return the settings nearest to a folder, looking up as far as the root of its repository."""
    for folder in (start, *start.parents):
        if (folder / OWN_FILE).is_file():
            return read_config(folder / OWN_FILE)
        project = folder / "pyproject.toml"
        # Another project's file is not ours to find fault with.
        named = project.is_file() and "ikp" in decode_text(project.read_bytes()).lower()
        if named and (table := _our_table(project)) is not None:
            return _config(project, table)
        if (folder / ".git").exists():
            break
    return Config()


def read_config(path: Path) -> Config:
    if (table := _our_table(path)) is None:
        raise UsageError(f"{path} has no [tool.{_TABLE}] table")
    return _config(path, table)


def _our_table(path: Path) -> object | None:
    try:
        document = tomllib.loads(decode_text(path.read_bytes()))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from error
    tools = document.get("tool")
    tools = tools if isinstance(tools, dict) else {}
    for name in tools:
        if name != _TABLE and name.lower().replace("-", "").replace("_", "") == "ikpwb":
            raise UsageError(f"{path} has [tool.{name}]", f"The table is spelled [tool.{_TABLE}].")
    # Beside the table, any other file may hold other tools' settings. Ours there would go unread, so they are an error.
    ours = {field.encode_name for field in structs.fields(_Settings)}
    strays = set(document) - {"tool"} if path.name == OWN_FILE else set(document) & ours
    if path.name == "pyproject.toml" or (_TABLE in tools and not strays):
        return tools.get(_TABLE)
    return document


def _config(path: Path, table: object) -> Config:
    try:
        given = convert(table, _Settings, Budget, Waiver)
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from error
    baseline = path.parent / given.baseline if given.baseline else None
    return Config(path, baseline, given.fail_on, given.register_slack, _listed(given.budgets), _listed(given.waivers))


def _listed(items: list[T] | T | None) -> tuple[T, ...]:
    """A list may be left out, or be given as its one item."""
    return () if items is None else tuple(items) if isinstance(items, list) else (items,)
