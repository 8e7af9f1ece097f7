"""Captures from a real GPU, replayed on the fake one. See tests/fake_gpu/driver.cpp for the faults that it acts out."""

import os

import pytest

import ikp_wb
from ikp_wb.workbench.captures.archive import read_capture
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.experiments.session import Session
from ikp_wb.workbench.program import open_program
from tests.support import CAPTURES

pytestmark = pytest.mark.usefixtures("fake_gpu")

SCALE = """.version 9.0
.target sm_90
.address_size 64
.visible .global .b8 fake_{0};
.visible .entry scale(.param .u64 out, .param .u64 in, .param .u32 count) {{ ret; }}
"""


def test_each_variant_gets_its_verdict_whatever_the_one_before_did(tmp_path):
    verdicts = {"crash": "failed", "idle": "incorrect", "wrong": "incorrect", "hang": "failed"}
    verdicts |= {"slow": "slower", "plain": "same", "fast": "faster"}
    for fault in verdicts:
        (tmp_path / f"{fault}.ptx").write_text(SCALE.format(fault))
    # The captured launch changed nothing, since the one before it had left the same results.
    assert not read_capture(CAPTURES / "scale.ikpc").manifest.after
    with ikp_wb.Experiment(CAPTURES / "scale.ikpc", timeout=2) as experiment:
        trial = experiment.run(*(tmp_path / f"{fault}.ptx" for fault in verdicts))
        (refused,) = experiment.run(block=2048).variants
        (too_few,) = experiment.run(grid=3).variants

    found = dict(zip(verdicts, trial.variants, strict=True))
    assert {fault: variant.verdict for fault, variant in found.items()} == verdicts
    assert (trial.reproduction.fidelity, trial.warnings, trial.winner) == ("exact", [], found["fast"])
    assert found["wrong"].detail == "1 byte differs, at byte 401 of the buffer of parameter 1"
    assert "ILLEGAL_ADDRESS" in found["crash"].detail
    assert "did not end within 2 s" in found["hang"].detail
    assert found["fast"].speedup[0] < 2 < found["fast"].speedup[1]
    assert found["wrong"].time_ns is None
    assert "the cache flushed before each" in " ".join(trial.report().split())
    assert (refused.verdict, too_few.verdict) == ("failed", "incorrect")
    assert "from byte 3,072" in too_few.detail


@pytest.mark.parametrize(("name", "taken"), [("chained", False), ("chained", True), ("variables", False)])
def test_pointers_in_memory_and_to_variables_lead_where_they_did(name, taken):
    environment = {"FAKE_ADDRESSES_TAKEN": "1"} if taken else {}
    with Session(read_capture(CAPTURES / f"{name}.ikpc"), environment=environment) as session:
        reproduction = session.prepare()
    assert reproduction.fidelity == "exact"
    assert reproduction.changed_bytes


def test_a_replay_that_differs_says_so_with_a_likely_cause():
    with ikp_wb.Experiment(CAPTURES / "hidden.ikpc") as experiment:
        trial = experiment.run(max_registers=32)
    assert trial.reproduction.fidelity == "differs"
    assert "no aligned pointer" in trial.warnings[0]


def test_the_launch_that_a_finding_suggests_is_tried():
    with ikp_wb.Experiment(CAPTURES / "scale.ikpc") as experiment:
        (variant,) = experiment.run().variants
    assert (variant.name, variant.given, variant.verdict) == ("grid 16, block 64", False, "same")
    assert variant.findings[0].id.startswith("small-grid")


def test_with_no_gpu_a_capture_is_still_rebuilt_and_nothing_is_called_correct(monkeypatch):
    monkeypatch.setenv("FAKE_NO_DEVICE", "1")
    with ikp_wb.Experiment(CAPTURES / "scale.ikpc") as experiment:
        trial = experiment.run(max_registers=32)
    assert [(variant.registers, variant.verdict) for variant in trial.variants] == [(trial.baseline.registers, None)]
    assert "nothing is run or checked" in trial.warnings[0]


def test_reports_show_what_a_fix_was_tested_to_save(tmp_path, monkeypatch):
    monkeypatch.setenv("IKP_WB_CACHE", str(tmp_path / "cache"))
    (tmp_path / "fast.ptx").write_text(SCALE.format("fast"))
    (tmp_path / "wrong.ptx").write_text(SCALE.format("wrong"))
    with ikp_wb.Experiment(CAPTURES / "scale.ikpc") as experiment:
        trial = experiment.run(tmp_path / "fast.ptx", tmp_path / "wrong.ptx", fixes="small-grid@scale.cu:3")
        for unusable in ("small-grid", "tiny-grid@scale.cu:3"):
            with pytest.raises(UsageError, match="is no finding's id"):
                experiment.run(tmp_path / "fast.ptx", fixes=unusable)
        with pytest.raises(UsageError, match="no variant is named"):
            experiment.run(fixes="small-grid@scale.cu:3")

    program = open_program(CAPTURES / "scale.ikpc")
    analysis = program.analyze(program.select("scale")[0])
    (test,) = analysis.measured.tested
    assert (test.finding, test.variant) == ("small-grid@scale.cu:3", str(tmp_path / "fast.ptx"))
    assert (test.shape, test.time_ns) == (analysis.time.main.shape.key, trial.baseline.time_ns)
    assert test.saving.share == pytest.approx(0.5, abs=0.05)


def kept_for_scale():
    program = open_program(CAPTURES / "scale.ikpc")
    return program.analyze(program.select("scale")[0]).measured.tested


def test_a_warm_cache_does_not_replace_a_cold_ones_saving_and_a_mistyped_line_is_warned_of(tmp_path, monkeypatch):
    monkeypatch.setenv("IKP_WB_CACHE", str(tmp_path / "cache"))
    (tmp_path / "fast.ptx").write_text(SCALE.format("fast"))
    with ikp_wb.Experiment(CAPTURES / "scale.ikpc") as experiment:
        cold = experiment.run(tmp_path / "fast.ptx", fixes="small-grid@0x0")
        experiment.run(tmp_path / "fast.ptx", fixes="small-grid@0x0", cache="warm")
        assert [test.cache for test in kept_for_scale()] == ["cold", "warm"]
        mistyped = experiment.run(tmp_path / "fast.ptx", fixes="small-grid@scale.cu:3")
    assert cold.warnings == []
    assert "the kernel has no code at scale.cu:3" in mistyped.warnings[0]


def test_a_launch_that_try_picks_is_no_fix_of_the_named_finding():
    with ikp_wb.Experiment(CAPTURES / "scale.ikpc") as experiment:
        variants = experiment.run(approximate_math=True, fixes="bank-conflict@scale.cu:3").variants
    mended = {variant.name: [finding.id.partition("@")[0] for finding in variant.findings] for variant in variants}
    assert mended == {"approximate math": ["bank-conflict"], "grid 16, block 64": ["small-grid"]}


def test_a_saving_is_forgotten_once_its_variant_proves_incorrect(tmp_path, monkeypatch):
    monkeypatch.setenv("IKP_WB_CACHE", str(tmp_path / "cache"))
    edited = tmp_path / os.fsdecode(b"edit\xe9.ptx")
    with ikp_wb.Experiment(CAPTURES / "scale.ikpc") as experiment:
        edited.write_text(SCALE.format("fast"))
        experiment.run(edited, fixes="small-grid@scale.cu:3")
        assert len(kept_for_scale()) == 1

        (kept,) = (tmp_path / "cache/tested").iterdir()
        whole = kept.read_bytes()
        kept.write_bytes(whole.replace(b"small", b"sm\xffll"))
        assert kept_for_scale() == ()
        kept.write_bytes(whole)

        edited.write_text(SCALE.format("wrong"))
        experiment.run(edited)
    assert kept_for_scale() == ()
