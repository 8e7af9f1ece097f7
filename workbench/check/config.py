"""Budgets and waivers, from ikp-wb.toml or from `[tool.ikp-wb]` in pyproject.toml."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.errors import BadInputError
from ikp_wb.disasm.textfile import decode_text
from ikp_wb.workbench.check.fields import Fields
from ikp_wb.workbench.check.rules import RULES
from ikp_wb.workbench.check.survey import BUDGETED
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.model.finding import Severity

OWN_FILE = "ikp-wb.toml"
_TABLE = "ikp-wb"
_KEYS = ("baseline", "fail-on", "register-slack", "budgets", "waivers")


@dataclass(frozen=True, slots=True)
class Scope:
    """Which functions a budget or a waiver is for; None is all."""

    kernel: str | None  # As for -k.
    arch: Arch | None


@dataclass(frozen=True, slots=True)
class Budget:
    scope: Scope
    limits: Mapping[str, int]


@dataclass(frozen=True, slots=True)
class Waiver:
    scope: Scope
    rules: frozenset[str]  # Empty for every rule.
    reason: str | None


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
    strays = set(document) - {"tool"} if path.name == OWN_FILE else set(document).intersection(_KEYS)
    if path.name == "pyproject.toml" or (_TABLE in tools and not strays):
        return tools.get(_TABLE)
    return document


def _config(path: Path, table: object) -> Config:
    try:
        fields = Fields(table, "it", *_KEYS)
        baseline = fields.optional("baseline", str)
        return Config(
            path,
            path.parent / baseline if baseline else None,
            Severity(fields.choice("fail-on", list(Severity))) if fields.items("fail-on") else Severity.NOTE,
            fields.optional("register-slack", int) or 0,
            tuple(_budget(item, number) for number, item in enumerate(fields.items("budgets"), start=1)),
            tuple(_waiver(item, number) for number, item in enumerate(fields.items("waivers"), start=1)),
        )
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from error


def _budget(item: object, number: int) -> Budget:
    fields = Fields(item, f"budget {number}", "kernel", "arch", *BUDGETED)
    limits = {key: limit for key in BUDGETED if (limit := fields.optional(key, int)) is not None}
    if not limits:
        fields.fail(f"sets no limit (it can set {', '.join(BUDGETED)})")
    return Budget(_scope(fields), limits)


def _waiver(item: object, number: int) -> Waiver:
    fields = Fields(item, f"waiver {number}", "kernel", "arch", "rules", "reason")
    rules = frozenset(fields.require_among(rule, list(RULES), "rule") for rule in fields.items("rules"))
    scope = _scope(fields)
    if not rules and fields.optional("rules", list) is not None:
        fields.fail("has an empty list of rules (leave it out to waive all)")
    if not scope.kernel and not rules:
        fields.fail("names neither a kernel nor rules, so it would waive everything")
    return Waiver(scope, rules, fields.optional("reason", str))


def _scope(fields: Fields) -> Scope:
    arch = fields.optional("arch", str)
    try:
        return Scope(fields.optional("kernel", str), Arch.parse(arch) if arch else None)
    except BadInputError:
        fields.fail(f"has the architecture '{arch}' (write it like sm_90)")
