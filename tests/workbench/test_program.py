import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ikp_wb.workbench.errors import WorkbenchError
from ikp_wb.workbench.program import Failure, Options, open_program
from ikp_wb.workbench.support import workers
from ikp_wb.workbench.support.parallel import map_in_order
from tests.code import cubin_at
from tests.containers import SPILL_80, ZOO, ZOO_KERNELS, archive, written
from tests.fake_nvdisasm import runs, wrapped_nvdisasm
from tests.support import DATA, RECORDINGS


@pytest.fixture
def two_cubins(tmp_path):
    return written(tmp_path / "lib.a", archive([("a/", ZOO.read_bytes()), ("b/", SPILL_80.read_bytes())]))


@pytest.fixture
def forking(monkeypatch):
    """pytest has threads of its own when it runs tests side by side."""
    monkeypatch.setattr(workers, "can_fork", lambda: True)


def name_of(analysis):
    return analysis.entry.name


def test_opening_disassembles_nothing_and_one_function_needs_only_itself(tmp_path):
    program = open_program(ZOO, Options(nvdisasm=wrapped_nvdisasm(tmp_path)))
    (chase,) = program.select("chase")
    assert runs(tmp_path) == []
    assert len(program.analyze(chase).code.instructions) == chase.instruction_count
    assert [run.split()[1:3] for run in runs(tmp_path)] == [["-fun", str(chase.info.symbol_index)]]


def test_a_whole_file_takes_one_run_for_each_cubin_in_workers_and_in_order(tmp_path, two_cubins, forking):
    steps = []
    options = Options(nvdisasm=wrapped_nvdisasm(tmp_path), jobs=2, progress=lambda *step: steps.append(step))
    program = open_program(two_cubins, options)
    names, pids = zip(*program.map(None, lambda analysis: (analysis.entry.name, os.getpid())), strict=True)
    assert list(names) == [entry.name for entry in program.entries]
    assert os.getpid() not in pids
    assert len(runs(tmp_path)) == 2
    assert [done for _, done, _ in steps] == [0, len(ZOO_KERNELS), len(names)]


def test_one_cubins_functions_are_dealt_out_evenly_and_come_back_in_order(monkeypatch, forking):
    monkeypatch.setattr("ikp_wb.workbench.targets.batches._MIN_BYTES", 1)
    program = open_program(ZOO, Options(jobs=2))
    names, pids = zip(*program.map(None, lambda analysis: (analysis.entry.name, os.getpid())), strict=True)
    assert list(names) == [entry.name for entry in program.entries]
    (_, largest), (_, second), *_ = sorted(zip((-e.info.size for e in program.entries), pids, strict=True))
    assert largest != second


def test_results_stream(tmp_path, two_cubins):
    program = open_program(two_cubins, Options(nvdisasm=wrapped_nvdisasm(tmp_path), jobs=1))
    assert next(program.map(None, name_of)) in ZOO_KERNELS
    assert len(runs(tmp_path)) == 1


def test_a_function_that_crashes_nvdisasm_costs_only_itself(tmp_path):
    bad = cubin_at(ZOO).functions["chase"].symbol_index
    script = f'case "$2,$3," in -fun,{bad},*|-fun*,{bad},*|/*) kill -SEGV $$;; esac; exec "$real" "$@"'
    program = open_program(ZOO, Options(nvdisasm=wrapped_nvdisasm(tmp_path, script)))
    results = program.analyze_all()
    assert set(map(name_of, results)) == ZOO_KERNELS - {"chase"}
    assert [entry.name for entry in results.failures] == ["chase"]
    assert any("chase (sm_90) is left out: nvdisasm crashed" in warning for warning in results.warnings())
    assert program.warnings == ()


def test_a_function_that_fails_an_analysis_costs_only_itself(monkeypatch):
    monkeypatch.delenv("IKP_WB_DEBUG")
    program = open_program(ZOO)
    results = program.map(None, lambda analysis: 1 / (analysis.entry.name != "chase"))
    assert len(list(results)) == len(ZOO_KERNELS) - 1
    assert "ZeroDivisionError" in results.failures[program.select("chase")[0]].reason


def test_if_every_function_fails_that_is_an_error_and_is_found_quickly(tmp_path):
    program = open_program(ZOO, Options(nvdisasm=wrapped_nvdisasm(tmp_path, "exit 0")))
    with pytest.raises(WorkbenchError, match="it printed nothing"):
        list(program.map(None, name_of))
    assert len(runs(tmp_path)) == 4
    assert all(isinstance(outcome, Failure) for outcome in program.analyze_here(program.entries))


def test_a_worker_that_is_killed_is_an_error(forking):
    with pytest.raises(WorkbenchError, match="worker process died"):
        list(map_in_order(lambda _: os.kill(os.getpid(), signal.SIGKILL), [1, 2], jobs=2))


def test_a_folder_brings_its_own_profiles():
    program = open_program(RECORDINGS / "phases/ikp")
    assert any(map(program.is_measured, program.entries))


def test_a_foreign_profile_in_a_folder_is_left_out(tmp_path):
    shutil.copy(SPILL_80, tmp_path)
    shutil.copy(RECORDINGS / "zoo/ikp_cupti/pcsampling.json", tmp_path)
    program = open_program(tmp_path)
    assert not any(map(program.is_measured, program.entries))
    assert "are left out" in program.warnings[0]


def test_workers_stop_when_their_results_are_no_longer_wanted(forking):
    results = map_in_order(lambda number: signal.pause() if number else os.getpid(), range(100), jobs=2)
    worker = next(results)
    results.close()
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_a_process_with_another_thread_is_not_forked():
    with ThreadPoolExecutor(1) as pool:
        pids = pool.submit(lambda: list(map_in_order(lambda _: os.getpid(), range(20), jobs=2))).result()
    assert pids == [os.getpid()] * 20


def test_the_command_line_is_forked():
    probe = "import ikp_wb.workbench.reports.render, ikp_wb.workbench.support.workers as w; print(w.can_fork())"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "True\n"


@pytest.mark.parametrize("forks", [True, False])
def test_a_workers_error_comes_after_the_results_before_it(monkeypatch, forks):
    monkeypatch.setattr(workers, "can_fork", lambda: forks)
    results = map_in_order(lambda number: 60 // number, [*range(20, -1, -1)], jobs=3)
    assert [next(results) for _ in range(20)] == [60 // number for number in range(20, 0, -1)]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_missing_line_info_is_laid_to_the_functions_that_lack_it(tmp_path):
    bare = SPILL_80.read_bytes().replace(b".debug_line", b".debug_none")
    program = open_program(written(tmp_path / "lib.a", archive([("a/", ZOO.read_bytes()), ("b/", bare)])))
    results = program.analyze_all()
    total = len(list(results))
    (warning,) = (warning for warning in results.warnings() if "no line info" in warning)
    assert warning.startswith(f"in {total - len(ZOO_KERNELS)} of {total} functions, such as ")


@pytest.mark.parametrize(("pattern", "named"), [(None, 2), ("graph_only", 1), ("first", 0)])
def test_with_a_pattern_warnings_are_about_the_chosen_kernels_only(pattern, named):
    program = open_program(DATA / "collected/graphs.spool", Options(only=pattern))
    uncounted = [warning for warning in program.warnings if warning.startswith("no counts for")]
    assert len(uncounted) == named
    assert all(pattern in warning for warning in uncounted if pattern)


def test_with_a_pattern_the_compiler_s_notes_on_other_kernels_are_left_out(tmp_path):
    kernels = "__global__ void __launch_bounds__(4096, 64) bounded() {}\n__global__ void plain() {}"
    source = written(tmp_path / "two.cu", kernels.encode())
    program = open_program(source, Options(arch="sm_90"))
    assert program.warnings_about(program.select("bounded")) == program.warnings != ()
    assert program.warnings_about(program.select("plain")) == ()
