"""`with ikp_wb.record()`, with a committed recording in the collector's place. tests/gpu has the real thing."""

import shutil
from contextlib import contextmanager

import pytest

import ikp_wb
from ikp_wb.workbench.record import live
from tests.support import ROOT

RECORDED = ROOT / "samples/tutorial/fir.ikp"


@pytest.fixture
def launches(monkeypatch):
    """A list: the stretch leaves a recording if anything is added to it."""
    launched = []

    @contextmanager
    def recording(path, embed_source):
        yield
        if launched:
            shutil.copyfile(RECORDED, path)

    monkeypatch.setattr(live, "recording", recording)
    return launched


def test_a_stretch_is_a_target_once_it_has_ended(launches, tmp_path):
    with ikp_wb.record() as run:
        launches.append("a kernel")
        with pytest.raises(ikp_wb.ERRORS, match="still being recorded"):
            run.report()
    assert [each.name for each in run] == [each.name for each in ikp_wb.open(RECORDED)]
    assert run.save(tmp_path / "kept.ikp").read_bytes() == RECORDED.read_bytes()


def test_a_stretch_with_no_kernel_says_so(launches):
    with pytest.warns(UserWarning, match="no kernel ran"), ikp_wb.record() as run:
        pass
    with pytest.raises(ikp_wb.ERRORS, match="no kernel ran"):
        len(run)


def test_an_exception_passes_through(launches):
    with pytest.raises(KeyError), ikp_wb.record() as run:
        raise KeyError
    assert "ended in KeyError" in repr(run)
