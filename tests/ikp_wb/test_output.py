"""Where a result goes with -o."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ikp_wb.cli.output import write
from tests.fake_nvdisasm import wrapped_nvdisasm
from tests.support import RECORDINGS, ROOT, ikp_wb


def test_dev_stdout_adds_to_the_log_that_it_leads_to(tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    command = [sys.executable, "-m", "ikp_wb", "list", RECORDINGS / "zoo/zoo.cubin", "-o", "/dev/stdout"]
    with log.open("a") as stream:
        subprocess.run(command, stdout=stream, cwd=ROOT, check=True)
    assert log.read_text().startswith("earlier\n")
    assert "spill_hot" in log.read_text()


def test_so_does_another_descriptor(tmp_path):
    with (tmp_path / "log").open("a") as stream:
        print("earlier", file=stream, flush=True)
        write(["later\n"], Path(f"/dev/fd/{stream.fileno()}"))
    assert (tmp_path / "log").read_text() == "earlier\nlater\n"


def test_a_report_that_fails_leaves_the_old_one(tmp_path):
    def pieces():
        yield "half"
        raise KeyboardInterrupt

    (tmp_path / "report").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write(pieces(), tmp_path / "report")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGTERM])
def test_a_hang_up_or_kill_leaves_no_file_and_no_tool(tmp_path, ending):
    (scratch := tmp_path / "scratch").mkdir()
    # More than a pipe holds, so that ikp-wb is known to be reading when the signal comes.
    script = f"echo $$ > {tmp_path}/pid; head -c 2000000 /dev/zero; kill -{ending.value} $PPID; exec sleep 600"
    tool = wrapped_nvdisasm(tmp_path, script)
    arguments = RECORDINGS / "zoo/zoo.cubin", "-j", "1", "--nvdisasm", tool, "-o", scratch / "report.json"
    done = ikp_wb(
        "analyze", *arguments, env={"TMPDIR": str(scratch)}, preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL)
    )
    assert (done.returncode, done.stderr, list(scratch.iterdir())) == (128 + ending, "", [])
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


@pytest.mark.parametrize(
    ("redirection", "status", "said"),
    [
        ("2>/dev/full", 0, ""),
        ("<&- 2>&-", 0, ""),
        (">&- -o out", 0, "warning"),
        (">&-", 2, "error: standard output: Bad file descriptor"),
        (">/dev/full", 2, "error: standard output: No space left"),
        ("-o /dev/full", 2, "error: /dev/full: No space left"),
    ],
)
def test_a_closed_or_full_stream(tmp_path, redirection, status, said):
    (tmp_path / "empty.a").write_bytes(b"!<arch>\n")  # For a warning.
    command = f"{sys.executable} -m ikp_wb list empty.a {RECORDINGS}/zoo/zoo.cubin {redirection}"
    done = subprocess.run(
        command, shell=True, cwd=tmp_path, env={"PYTHONPATH": ROOT}, capture_output=True, text=True, check=False
    )
    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (status, True, False)


def test_a_write_that_fails_names_the_file_and_not_its_draft(tmp_path):
    def pieces():
        yield "half"
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match=f"No space left on device: '{tmp_path}/report'"):
        write(pieces(), tmp_path / "report")
