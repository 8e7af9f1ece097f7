"""The outcome of `check` as SARIF 2.1.0, which code-scanning services show on a pull request's lines."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from ikp_wb.workbench.check.gate import Outcome, Violation
from ikp_wb.workbench.check.rules import RULES
from ikp_wb.workbench.reports.topics.topic import Json
from ikp_wb.workbench.support.text import printable
from ikp_wb.workbench.version import __version__

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_ROOT = "SRCROOT"
# Square brackets make links in a SARIF message, and braces placeholders.
_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})


def sarif(outcome: Outcome, warnings: Sequence[str], root: Path) -> Json:
    """Files under `root` are named from it, as a repository has them."""
    rules = list(dict.fromkeys([*RULES, *(violation.problem.rule for violation in outcome.violations)]))
    seen: Counter[str] = Counter()
    results = []
    for violation in outcome.violations:
        record = violation.function.survey.record
        identity = ascii((record.name, record.arch, record.variant, violation.problem.rule, violation.problem.code))
        seen[identity] += 1
        fingerprint = f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}:{seen[identity]}"
        results.append(_result(violation, rules.index(violation.problem.rule), fingerprint, root))
    driver = {
        "name": "ikp-wb",
        "version": __version__,
        "rules": [{"id": rule, "shortDescription": {"text": RULES.get(rule, rule)}} for rule in rules],
    }
    notifications = [{"level": "warning", "message": _message(warning)} for warning in warnings]
    run = {
        "tool": {"driver": driver},
        "originalUriBaseIds": {_ROOT: {"uri": root.as_uri().rstrip("/") + "/"}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": results,
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def repository_root(start: Path) -> Path:
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start)


def _result(violation: Violation, rule_index: int, fingerprint: str, root: Path) -> Json:
    entry, problem, spot = violation.function.entry, violation.problem, violation.problem.spot
    # Services drop a result with no file, so without line info it is the target's.
    physical: Json = {"artifactLocation": _artifact(spot.file or str(violation.function.target.absolute()), root)}
    if spot.source and spot.source.line:  # SARIF has no line 0.
        physical["region"] = {"startLine": spot.source.line}
    logical = {"name": printable(entry.display_name), "decoratedName": printable(entry.name), "kind": "function"}
    text = f"{entry.display_name} ({entry.arch}): {problem.message}." + (f" {problem.advice}" if problem.advice else "")
    result: Json = {
        "ruleId": problem.rule,
        "ruleIndex": rule_index,
        "level": "note" if violation.waiver else "error",
        "message": _message(text),
        "locations": [{"physicalLocation": physical, "logicalLocations": [logical]}],
        "partialFingerprints": {"ikpWb/v1": fingerprint},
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
