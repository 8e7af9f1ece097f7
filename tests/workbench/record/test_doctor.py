import re

import pytest

from ikp_wb.native.errors import NativeError
from ikp_wb.native.toolkit import find_compiler, find_cupti
from ikp_wb.workbench.errors import WorkbenchError
from ikp_wb.workbench.record.doctor import counter_access
from ikp_wb.workbench.recording.advice import explain
from ikp_wb.workbench.recording.model import Problem
from tests.support import ikp_wb

USER, ADMIN, PERFMON = (f"Name:\tpython\nCapEff:\t{bits:016x}\n" for bits in (0, 1 << 21, 1 << 38))


def test_doctor_works_with_no_gpu_and_gives_each_fix():
    done = ikp_wb("doctor", env={"CUDA_VISIBLE_DEVICES": "", "NVBIT_PATH": "", "CXX": "no-such-compiler"})
    rows = re.findall(r"^(ok|missing|unknown) +(\S+) .*\n( +fix: .*)?", done.stdout, re.MULTILINE)
    checks = {name: (state, fix) for state, name, fix in rows}
    assert (done.returncode, done.stderr) == (0, "")
    assert list(checks) == ["nvdisasm", "driver", "GPU", "CUPTI", "counters", "compiler", "NVBit"]
    assert [checks[name][0] for name in ("nvdisasm", "GPU", "CUPTI", "compiler")] == ["ok", "missing", "ok", "missing"]
    assert all(fix for state, fix in checks.values() if state == "missing")
    assert "ikp-wb analyze: ready" in done.stdout


@pytest.mark.parametrize(("restricted", "status"), [(0, USER), (1, ADMIN), (1, PERFMON)])
def test_counters_are_open_to_all_or_to_administrators(restricted, status):
    assert ("every user" in counter_access(f"RmProfilingAdminOnly: {restricted}\n", status)) == (not restricted)


def test_refused_counters_point_to_nvbit():
    with pytest.raises(WorkbenchError) as raised:
        counter_access("RmProfilingAdminOnly: 1\n", USER)
    assert "--counts nvbit" in raised.value.hint
    assert raised.value.hint in explain(Problem("samples", "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES", "a call"))


def test_every_error_in_cuptis_header_is_shown_by_name_with_a_step():
    names = re.findall(r"(CUPTI_ERROR_\w+) += \d", (find_cupti().includes[0] / "cupti_result.h").read_text())
    assert len(names) > 40
    for name in names:
        assert re.fullmatch(
            rf"counts stopped: {name} \(a call\)\. [A-Z`].{{30,}}", explain(Problem("counts", name, "a call"))
        )


def test_a_cxx_that_is_no_command_is_named(monkeypatch):
    monkeypatch.setenv("CXX", 'g++ "-O2')
    with pytest.raises(NativeError, match="No closing quotation"):
        find_compiler()
