"""A trial as JSON."""

from dataclasses import asdict
from typing import Any

from ikp_wb.workbench.experiments.results import Trial, Variant
from ikp_wb.workbench.reports.json.report import SCHEMA
from ikp_wb.workbench.reports.text.diff import change_json


def trial_json(trial: Trial) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "kernel": trial.kernel,
        "display_name": trial.display_name,
        "gpu": trial.gpu,
        "cache": trial.cache,
        "reproduction": trial.reproduction and asdict(trial.reproduction),
        "baseline": _variant_json(trial.baseline),
        "variants": list(map(_variant_json, trial.variants)),
        "winner": trial.winner and trial.winner.name,
        "warnings": list(trial.warnings),
    }


def _variant_json(variant: Variant) -> dict[str, Any]:
    return {**asdict(variant), "changes": list(map(change_json, variant.changes))}
