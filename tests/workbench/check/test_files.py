"""The baseline and the configuration, as people write, save and merge them."""

import re

import pytest

from ikp_wb.workbench.check.baseline import baseline_text, read_baseline, records_to_replace
from ikp_wb.workbench.check.config import Config, find_config, read_config
from ikp_wb.workbench.check.rules import MORE_REGISTERS, OVER_BUDGET, RULES
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.model.finding import Severity
from tests.support import DATA, ROOT

VERSION_1 = DATA / "baselines/version1.json"  # Never regenerate it: it stands for the files that users have.
SETTINGS = DATA / "baselines/ikp-wb.toml"


def test_version_1_opens():
    records = {record.name: record for record in read_baseline(VERSION_1)}
    (loop,) = records["k_spill"].loop_spills
    assert (records["k_spill"].arch, records["k_spill"].registers) == ("sm_90a", 32)
    assert (loop.depth, loop.reloads, loop.stores, loop.code) == (1, 52, 46, "for (int t = 0; t < n; t++) {")
    assert [(each.rule, each.severity) for each in records["r_late_bsync"].findings] == [
        ("late-reconvergence", Severity.MEDIUM)
    ]


def test_what_is_written_is_read_back_in_any_order(tmp_path):
    records = read_baseline(VERSION_1)
    (tmp_path / "b").write_text(baseline_text(records[::-1]))
    assert read_baseline(tmp_path / "b") == records


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_are_the_same(tmp_path, encoding):
    for path in VERSION_1, SETTINGS:
        (tmp_path / path.name).write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert read_baseline(tmp_path / VERSION_1.name) == read_baseline(VERSION_1)
    assert read_config(tmp_path / SETTINGS.name).waivers == read_config(SETTINGS).waivers


@pytest.mark.parametrize(
    ("before", "after", "message", "can_be_replaced"),
    [
        ('"version": 1', '"version": 3', "has format 3", False),
        ("ikp-wb-baseline", "other", "is not an ikp-wb baseline", False),
        ('  "functions"', '<<<<<<< HEAD\n  "functions"', "merge conflict", True),
        ('"registers"', '"registres"', "did you mean 'registers'", True),
        (
            '"registers": 32',
            '"registers": "32"',
            r"Expected `int . null`, got `str` - at `..functions.\d..registers`",
            True,
        ),
        ('"registers": 32', '"registers": 32, "registers": 99', "'registers' is given twice", True),
    ],
)
def test_a_bad_baseline_says_what_is_wrong(tmp_path, before, after, message, can_be_replaced):
    path = tmp_path / "b.json"
    path.write_text(VERSION_1.read_text().replace(before, after))
    with pytest.raises(UsageError, match=message):
        read_baseline(path)
    with pytest.raises(UsageError, match=message):
        records_to_replace(path, keeping=can_be_replaced)
    assert not can_be_replaced or records_to_replace(path, keeping=False) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[tool.ikp-wb]\nfail_on = 'high'", "did you mean 'fail-on'"),
        ("[tool.ikp-wb]\nfail-on = 'severe'", "value 'severe' - at `..fail-on`"),
        ("[tool.ikp_wb]\nfail-on = 'high'", r"has \[tool.ikp_wb\]"),
        ("[[tool.ikp-wb.budget]]\nregisters = 1", "did you mean 'budgets'"),
        ("[[tool.ikp-wb.budgets]]\nregister = 1", r"`register` - at `..budgets.0.` .did you mean 'registers'"),
        ("[[tool.ikp-wb.budgets]]\nregisters = -1", ">= 0"),
        ("[[tool.ikp-wb.budgets]]\nkernel = 'k'", "sets no limit"),
        ("[[tool.ikp-wb.budgets]]\narch = 'hopper'\nregisters = 1", "architecture 'hopper'"),
        ("[[tool.ikp-wb.waivers]]\nkernel = 'k'\nrules = ['spills-in-loop']", "did you mean 'spill-in-loop'"),
        ("[[tool.ikp-wb.waivers]]\nkernel = 'k'\nrules = []", "empty list of rules"),
        ("[[tool.ikp-wb.waivers]]\nreason = 'all'", "would waive everything"),
        ("[tool.ikp-wb", "is not valid TOML"),
    ],
)
def test_a_misspelt_setting_is_an_error(tmp_path, text, message):
    (tmp_path / "pyproject.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        find_config(tmp_path)


def test_the_nearest_settings_in_the_repository_count(tmp_path):
    inner = tmp_path / "repository/src"
    inner.mkdir(parents=True)
    (tmp_path / "ikp-wb.toml").write_text("fail-on = 'medium'")
    assert find_config(inner).fail_on is Severity.MEDIUM
    (inner.parent / ".git").mkdir()
    (inner / "pyproject.toml").write_text("[project]\ndependencies = ['ikp-wb']")
    assert find_config(inner) == Config()
    (inner.parent / "pyproject.toml").write_text(
        "[tool.ikp-wb]\nbaseline = 'ci/known.json'\nbudgets = {registers = 64}"
    )
    found = find_config(inner)
    assert (found.baseline, found.budgets[0].limits) == (inner.parent / "ci/known.json", {"registers": 64})


def test_every_documented_finding_can_be_waived():
    documented = re.findall(r"^### `(.+)`$", (ROOT / "docs/reference/findings.md").read_text(), re.MULTILINE)
    assert {*documented, MORE_REGISTERS, OVER_BUDGET} == set(RULES)


def test_a_copy_of_pyproject_serves_under_any_name_but_hides_no_setting(tmp_path):
    text = '[project]\nname = "x"\n[tool.ikp-wb]\nregister-slack = 3\n'
    (tmp_path / "ci.toml").write_text(text)
    assert read_config(tmp_path / "ci.toml").register_slack == 3
    (tmp_path / "ci.toml").write_text('fail-on = "high"\n' + text)
    with pytest.raises(UsageError, match="unknown field"):
        read_config(tmp_path / "ci.toml")
