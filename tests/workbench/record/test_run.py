"""Running a command and packing its spools. With no GPU here, the command hands over a spool that a GPU run wrote."""

import os
import re
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.record.embed import read_sources
from ikp_wb.workbench.record.ranks import RANK_VARIABLES
from ikp_wb.workbench.record.request import Request
from ikp_wb.workbench.record.run import record_with
from ikp_wb.workbench.record.summary import summary
from ikp_wb.workbench.recording.files import open_recording
from tests.support import ROOT, ikp_wb, nvcc
from tests.workbench.recording.support import COLLECTED

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in RANK_VARIABLES:
        monkeypatch.delenv(name, raising=False)


def spooling(spool, then="true"):
    return "sh", "-c", f'cp "$0" "$IKP_WB_SPOOL"; {then}', str(COLLECTED / spool)


def run(command, **options):
    return record_with(Request(command, **options), lambda _folder: {})


def files():
    return sorted(path.name for path in Path().iterdir())


def test_a_run_leaves_one_file_and_a_summary(monkeypatch):
    monkeypatch.setenv("TOKEN", "not-for-the-recording")
    outcome = run(spooling("zoo.spool"))
    assert (outcome.exit_code, files()) == (0, ["run.ikp"])
    recording = open_recording(Path("run.ikp"))
    assert (recording.run.command, recording.partial) == (spooling("zoo.spool"), False)
    assert "not-for-the-recording" not in repr(recording)
    lines = list(summary(outcome))
    assert lines[0] == "ikp-wb: wrote run.ikp: 6 kernels, 600 launches"
    assert lines[2].split() == ["45.5%", "100", "85,476,864", "spill_hot"]
    assert lines[-2:] == ["  and 1 more", "Next: ikp-wb analyze run.ikp"]


@pytest.mark.parametrize(
    ("ending", "code", "partial"), [("exit 7", 7, False), ("kill -SEGV $$", 139, True), ("kill -KILL $$", 137, True)]
)
def test_the_commands_status_is_returned_and_its_data_kept(ending, code, partial):
    outcome = run(spooling("zoo.spool", f"ulimit -c 0; {ending}"))
    assert (outcome.exit_code, open_recording(Path("run.ikp")).partial) == (code, partial)
    assert any("partial" in line for line in summary(outcome)) == partial


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_record_reaches_the_command_and_the_recording_is_written(number):
    command = spooling("zoo.spool", "trap 'exit 5' INT TERM; echo ready; while :; do sleep 0.02; done")
    program = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from workbench.record.run import Request, record_with;"
        "sys.exit(record_with(Request(tuple(sys.argv[1:])), lambda _: {}).exit_code)"
    )
    options = {"stdout": subprocess.PIPE, "start_new_session": True, "env": {**os.environ, "PYTHONPATH": str(ROOT)}}
    with subprocess.Popen([sys.executable, "-c", program, *command], **options) as recorder:
        assert recorder.stdout.readline() == b"ready\n"
        recorder.send_signal(number)
        assert recorder.wait() == 5
    assert open_recording(Path("run.ikp")).run.interrupted


def test_a_command_that_ran_no_kernel_says_so_and_replaces_nothing():
    Path("run.ikp").write_text("earlier")
    outcome = run(("sh", "-c", "exit 3"), force=True)
    assert (outcome.exit_code, files(), Path("run.ikp").read_text()) == (3, ["run.ikp"], "earlier")
    assert [line.startswith("ikp-wb: the command ran no kernel") for line in summary(outcome)] == [True]


def test_a_collector_that_stood_down_says_why():
    first, warning = summary(run(spooling("profiled.spool")))
    assert first == "ikp-wb: the collector saw no kernel, so nothing was written"
    assert "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED (cuptiSubscribe)" in warning


def test_an_existing_recording_stops_the_run_before_it_starts():
    Path("run.ikp").write_text("earlier")
    with pytest.raises(UsageError, match=r"run\.ikp exists"):
        run(("touch", "ran"))
    assert files() == ["run.ikp"]
    run(spooling("zoo.spool"), force=True)
    assert open_recording(Path("run.ikp")).ran_kernels


def test_a_file_that_appears_during_the_run_costs_neither_it_nor_the_data():
    with pytest.raises(UsageError, match="exists now; this run's data is in"):
        run(spooling("zoo.spool", "echo other > run.ikp"))
    (folder,) = Path().glob("run.ikp.*.spool")
    assert Path("run.ikp").read_text() == "other\n"
    assert (open_recording(folder).ran_kernels, open_recording(folder).partial) == (True, False)


def test_force_does_not_replace_what_another_rank_wrote_during_the_run():
    Path("run.ikp").write_text("earlier")
    with pytest.raises(UsageError, match="this run's data is in"):
        run(spooling("zoo.spool", "echo other > new; mv new run.ikp"), force=True)
    assert Path("run.ikp").read_text() == "other\n"


@pytest.mark.parametrize("variable", RANK_VARIABLES)
def test_percent_r_is_the_launchers_rank(monkeypatch, variable):
    monkeypatch.setenv(variable, "12")
    run(spooling("zoo.spool"), output=Path("run-%r.ikp"))
    assert files() == ["run-12.ikp"]


def test_the_collector_reads_the_same_rank_variables():
    (listed,) = re.findall(r'\{("RANK".*?)\}', (ROOT / "native/common/process.cpp").read_text(), re.DOTALL)
    assert tuple(re.findall(r"\w+", listed)) == RANK_VARIABLES


@pytest.mark.parametrize(
    ("command", "output", "said"),
    [
        ("no-such-program", "run.ikp", "command not found"),
        ("./script", "run.ikp", "cannot be run"),
        ("./no-interpreter", "run.ikp", "cannot be run: No such file"),
        ("true", "absent/run.ikp", "there is no folder absent"),
        ("true", ".", "is not a file"),
    ],
)
def test_what_cannot_work_leaves_nothing_behind(command, output, said):
    Path("script").touch()
    Path("no-interpreter").write_text("#!/no/such/interpreter\n")
    Path("no-interpreter").chmod(0o755)
    with pytest.raises(UsageError, match=said):
        run((command,), output=Path(output))
    assert files() == ["no-interpreter", "script"]


def test_embedding_takes_the_users_files_and_none_of_the_toolkits(tmp_path):
    Path("lane.h").write_text("__device__ inline int lane() { return __shfl_sync(~0u, threadIdx.x, 1); }\n")
    Path("k.cu").write_text('#include "lane.h"\n__global__ void k(int* out) { *out = lane(); }\n')
    nvcc("-cubin", "-arch=sm_90", "-lineinfo", "k.cu")
    recording = replace(open_recording(COLLECTED / "zoo.spool"), cubins={"k": Path("k.cubin").read_bytes()})
    assert read_sources(recording) == ({str(tmp_path / n): Path(n).read_bytes() for n in ("k.cu", "lane.h")}, [])
    Path("lane.h").unlink()
    assert read_sources(recording)[1] == [f"source not found as it was built, so not embedded: {tmp_path}/lane.h"]


def test_with_no_gpu_record_says_so_and_runs_nothing():
    done = ikp_wb("record", "--", "touch", "ran", env=NO_GPU)
    assert (done.returncode, files()) == (2, [])
    assert "there is no GPU to record on" in done.stderr


def test_without_nvbit_one_message_says_where_to_get_it():
    done = ikp_wb("record", "--counts", "nvbit", "--", "true", env={"NVBIT_PATH": ""})
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "NVlabs/NVBit/releases" in done.stderr
