"""The outcome of `check` as SARIF 2.1.0, which code-scanning services show on a pull request's lines."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from ikp_wb.workbench.check.gate import Outcome, Violation
from ikp_wb.workbench.check.rules import RULES
from ikp_wb.workbench.reports.json.report import Json
from ikp_wb.workbench.support.text import printable
from ikp_wb.workbench.version import __version__

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_ROOT = "SRCROOT"
_MAX_RESULTS = 25_000  # GitHub refuses a whole file that has more.
_WAY_OUT = "Mend it, waive it in ikp-wb.toml, or accept it with `ikp-wb check --update-baseline`."
# Square brackets make links in a SARIF message, and braces placeholders.
_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})


def sarif(outcome: Outcome, warnings: Sequence[str], root: Path) -> Json:
    """Files under `root` are named from it, as a repository has them.

    GitHub ignores `suppressions` and makes an alert of every result, so waived ones stand apart, under `waived`.
    """
    rules = list(dict.fromkeys([*RULES, *(violation.problem.rule for violation in outcome.violations)]))
    seen: Counter[str] = Counter()
    results: list[Json] = []
    waived: list[Json] = []
    for violation in outcome.violations:
        record = violation.function.survey.record
        identity = ascii((record.name, record.arch, record.variant, violation.problem.rule, violation.problem.code))
        seen[identity] += 1
        fingerprint = f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}:{seen[identity]}"
        result = _result(violation, rules.index(violation.problem.rule), fingerprint, root)
        (waived if violation.waiver else results).append(result)
    if len(results) > _MAX_RESULTS:
        warnings = [*warnings, f"only the first {_MAX_RESULTS:,} of {len(results):,} results are in this file"]
    notifications = [{"level": "warning", "message": _message(warning)} for warning in warnings]
    run = {
        "tool": {"driver": {"name": "ikp-wb", "version": __version__, "rules": list(map(_rule, rules))}},
        "originalUriBaseIds": {_ROOT: {"uri": root.as_uri().rstrip("/") + "/"}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": results[:_MAX_RESULTS],
        "properties": {"waived": waived},
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(rule: str) -> Json:
    summary = RULES.get(rule, rule)
    return {
        "id": rule,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": summary},
        "help": {"text": f"{summary} {_WAY_OUT}"},
    }


def repository_root(start: Path) -> Path:
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start)


def _result(violation: Violation, rule_index: int, fingerprint: str, root: Path) -> Json:
    entry, problem, spot = violation.function.entry, violation.problem, violation.problem.spot
    # Services drop a result with no file or no region, so without line info it is on the target's first line.
    line = spot.source.line if spot.source and spot.source.line else 1
    physical = {
        "artifactLocation": _artifact(spot.file or str(violation.function.target.absolute()), root),
        "region": {"startLine": line, "startColumn": 1, "endLine": line},
    }
    logical = {"name": printable(entry.display_name), "decoratedName": printable(entry.name), "kind": "function"}
    text = f"{entry.display_name} ({entry.arch}): {problem.message}." + (f" {problem.advice}" if problem.advice else "")
    result: Json = {
        "ruleId": problem.rule,
        "ruleIndex": rule_index,
        "level": "note" if violation.waiver else "error",
        "message": _message(text),
        "locations": [{"physicalLocation": physical, "logicalLocations": [logical]}],
        # GitHub reads only the first.
        "partialFingerprints": {"primaryLocationLineHash": fingerprint, "ikpWb/v1": fingerprint},
        "suppressions": [],
    }
    if violation.waiver:
        result["suppressions"] = [{"kind": "external", "justification": violation.waiver.reason or "Waived."}]
    return result


def _artifact(file: str, root: Path) -> Json:
    path = Path(os.path.normpath(root / file))
    if path.is_relative_to(root):
        return {"uri": quote(os.fsencode(path.relative_to(root))), "uriBaseId": _ROOT}
    return {"uri": path.as_uri()}


def _message(text: str) -> Json:
    return {"text": printable(text).translate(_ESCAPES)}
