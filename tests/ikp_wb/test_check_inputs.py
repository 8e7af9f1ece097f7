"""`check` on code that cannot be read, and what GitHub needs of its SARIF."""

import json

import pytest
from click.testing import CliRunner

from ikp_wb.cli import cli
from ikp_wb.workbench.errors import USER_ERRORS
from ikp_wb.workbench.reports.json import sarif
from tests.containers import LTO, ZOO, ZSTD, entry, fatbin, wheel, written
from tests.support import CUBINS

TILE_IR = 0x80
GOOD = ZOO.read_bytes()
CONCATENATED = (CUBINS / "concat.fatbin").read_bytes()


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False, standalone_mode=False)


def patched(data, at, new):
    return data[:at] + new + data[at + len(new) :]


@pytest.mark.parametrize(
    "data",
    [
        fatbin(entry(GOOD, 90), entry(GOOD, 80, kind=0x42)),
        fatbin(entry(GOOD, 90), entry(GOOD[:5000], 80)),
        fatbin(entry(GOOD, 90), entry(patched(GOOD, 40, bytes(8)), 80)),
        fatbin(entry(GOOD, 90), patched(entry(GOOD, 80, flags=ZSTD), 64, b"rubbish")),
        fatbin(entry(GOOD, 90)) + patched(CONCATENATED, 80, b"\1"),
        fatbin(entry(GOOD, 90), entry(GOOD, 80, kind=LTO)),
        fatbin(entry(GOOD, 90), entry(patched(GOOD, 60, b"\x08"), 80)),
        fatbin(entry(GOOD, 90)) + fatbin(entry(b"\x7fTileIR\0", 100, kind=TILE_IR)),
        wheel([("zoo.cubin", GOOD), ("other.cubin", bytes(100))]),
    ],
    ids=[
        "unknown kind",
        "cut short",
        "no sections",
        "bad zstd",
        "bad count of parts",
        "wrong kind",
        "few sections",
        "only Tile IR",
        "zeroed file",
    ],
)
@pytest.mark.parametrize("update", [True, False])
def test_unread_code_warns_and_stops_a_check(tmp_path, data, update):
    path = written(tmp_path / "lib", data)
    baseline = written(tmp_path / "b.json", '{"format": "ikp-wb-baseline", "version": 1, "functions": []}')
    assert "warning: skipped: " in run("list", path).stderr
    with pytest.raises(USER_ERRORS, match="part of the input is unreadable"):
        run("check", path, "--baseline", baseline, *["--update-baseline"] * update)
    assert json.loads(baseline.read_text())["functions"] == []


def test_a_target_that_is_wholly_unread_does_not_pass_for_host_code(tmp_path):
    unknown = written(tmp_path / "k.o", fatbin(entry(GOOD, 90, kind=0x42)))
    with pytest.raises(USER_ERRORS, match="#1 is a fatbin entry of an unknown kind"):
        run("check", ZOO, unknown, "--baseline", tmp_path / "b.json", "--update-baseline")


def test_tile_ir_beside_its_cubin_and_another_architectures_entry_are_no_fault(tmp_path):
    path = written(
        tmp_path / "lib", fatbin(entry(GOOD, 90), entry(b"IR", 90, kind=TILE_IR), entry(GOOD, 80, kind=0x42))
    )
    assert run("list", path, "--arch", "sm_90").stderr == ""


def test_sarif_has_a_region_without_line_info_and_no_more_results_than_github_takes(tmp_path, monkeypatch):
    monkeypatch.setattr(sarif, "_MAX_RESULTS", 1)
    monkeypatch.chdir(tmp_path)
    written(tmp_path / "ikp-wb.toml", "[[budgets]]\nregisters = 1\n")
    (log,) = json.loads(run("check", CUBINS / "concat.fatbin", "--format", "sarif").stdout)["runs"]
    (result,) = log["results"]
    assert result["locations"][0]["physicalLocation"]["region"]["startLine"] == 1
    assert "first 1 of 2 results" in log["invocations"][0]["toolExecutionNotifications"][-1]["message"]["text"]
