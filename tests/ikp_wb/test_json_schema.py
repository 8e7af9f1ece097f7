"""docs/analyze.schema.json describes every key that `analyze --format json` prints."""

import json

import pytest
from jsonschema import Draft202012Validator

import ikp_wb
from ikp_wb.workbench.reports.json.schema import schema
from tests.code import compiled
from tests.support import CUBINS, KERNELS, RECORDINGS, ROOT

SCHEMA = json.loads((ROOT / "docs/analyze.schema.json").read_text())


def closed(part):
    """The published schema allows keys that a later release adds. This release must have none that it leaves out."""
    if isinstance(part, list):
        return list(map(closed, part))
    if not isinstance(part, dict):
        return part
    inner = {key: closed(value) for key, value in part.items()}
    return {"additionalProperties": False, **inner} if "required" in part else inner


def problems(report):
    return [f"{error.json_path}: {error.message}" for error in Draft202012Validator(closed(SCHEMA)).iter_errors(report)]


@pytest.mark.newest
def test_the_published_schema_is_the_one_that_the_types_give():
    assert json.loads(json.dumps(schema())) == SCHEMA, "run `make schema`"


def test_the_schema_is_one_and_can_fail():
    Draft202012Validator.check_schema(SCHEMA)
    report = ikp_wb.open(RECORDINGS / "late_join/late_join.cubin").to_dict()
    report["functions"][0]["branches"][0]["verdict"] = "sometimes"
    report["functions"][0]["totals"]["extra"] = 1
    del report["functions"][0]["spills"]
    assert len(problems(report)) == 3


@pytest.mark.parametrize(
    ("target", "profile"),
    [
        (ROOT / "ikp_wb/demo.ikp", None),
        (ROOT / "samples/timing/copy.ikp", None),
        (RECORDINGS / "late_join/late_join.ncu-rep", None),
        (RECORDINGS / "phases/phases.cubin", RECORDINGS / "phases/ikp"),
        (RECORDINGS / "triton_matmul/mm.cubin", RECORDINGS / "triton_matmul/ikp_cupti"),
        (CUBINS / "cflow.sm_120.cubin", None),
    ],
    ids=lambda path: path and path.name,
)
def test_reports_follow_the_schema(target, profile):
    assert problems(ikp_wb.open(target, profile).to_dict(full=True)) == []


def test_a_report_with_no_line_info_follows_the_schema(tmp_path):
    cubin = compiled(KERNELS / "spill.cu", tmp_path / "k.cubin", "-rdc=true", "-maxrregcount=32", arch="sm_80")
    assert problems(ikp_wb.open(cubin).to_dict()) == []
