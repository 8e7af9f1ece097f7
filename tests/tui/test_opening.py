"""The picker, and loading."""

import asyncio
import os
import re
import signal
import subprocess
import threading
from functools import partial
from queue import Queue

import pytest
from msgspec.structs import replace

from ikp_wb.disasm.errors import ToolError
from ikp_wb.tui.app import WorkbenchApp
from ikp_wb.tui.catalog import Catalog
from ikp_wb.tui.screens.fuzzy import rank
from ikp_wb.workbench.model.metrics import SAMPLES
from ikp_wb.workbench.program import open_program
from tests.tui.driving import LARGE, SMALL, ZOO, drive, zoo


@pytest.fixture
def program(monkeypatch):
    """The zoo, as if its six kernels were many."""
    monkeypatch.setattr("ikp_wb.tui.catalog._FEW_KERNELS", 1)
    return open_program(ZOO / "zoo.cubin")


def test_a_few_kernels_open_on_the_busiest_with_the_findings_of_the_others():
    def name(user):
        return user.session.analysis.entry.name

    async def script(user):
        samples = {each.entry.name: each.measured.total(SAMPLES) for each in zoo().analyze_all()}
        first, second = sorted(samples, key=samples.get, reverse=True)[:2]
        assert (name(user), "< 1/6 >" in user.screen) == (first, True)
        await user.enter("slash", "in strided: shared load")
        await user.press("enter")
        assert (name(user), user.instruction.opcode) == ("strided", "LDS")
        await user.press("b", "greater_than_sign")
        assert name(user) == second
        await user.press("o", "escape")
        assert name(user) == second

    drive(zoo(), None, script, SMALL)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", ["sgemm_nn", "gather_elements", "gemm<half>"]),
        ("GEMM", ["gemm<half>", "sgemm_nn"]),
        ("gem", ["gemm<half>", "sgemm_nn", "gather_elements"]),
        ("half g", ["gemm<half>"]),
        ("<^]\\", []),
    ],
)
def test_whole_words_rank_above_scattered_letters(query, expected):
    names = ["sgemm_nn", "gather_elements", "gemm<half>"]
    assert [names[index] for index in rank(query, names, names)] == expected


def test_a_word_that_the_short_name_leaves_out_is_found_in_the_symbol():
    names = ["gen<…true…> sm_80", "gen<…true…> sm_90", "gen<…false…> sm_90"]
    assert rank("Philox 90", names, ["_z3geni6philoxlb1ee", "_z3geni6philoxlb1ee", "_z3geni6xorwowlb0ee"]) == [1]


def test_long_names_keep_the_ends_that_tell_them_apart(program):
    program.entries = [
        replace(entry, display_name=f"ncclDevKernel_{'Reduce' * 9}_{entry.name}") for entry in program.entries
    ]

    async def script(user):
        assert re.search(r" ncclDevKernel\S*…\S*_ragged_loop +sm_90", user.screen)
        assert re.search(r"^ ncclDevKernel\S*…\S*_spill_hot +sm_90 · 32 registers", await user.press("enter"))

    drive(program, None, script, SMALL)


def test_the_picker_disassembles_only_what_is_opened(program, monkeypatch):
    opened, analyze = [], program.analyze
    monkeypatch.setattr(program, "analyze", lambda entry: opened.append(entry.name) or analyze(entry))

    async def script(user):
        assert "▸spill_hot" in user.screen
        assert "1 of 6" in await user.press(*"rgdlp")
        assert opened == []
        assert "Findings" in await user.press("enter")
        await user.press("o", *"chase", "enter")
        assert opened == ["ragged_loop", "chase"]

    drive(program, None, script, SMALL)


def test_loading_shows_progress_and_can_be_cancelled(program, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(program, "analyze", lambda _entry: release.wait())

    async def script(user):
        await user.pilot.press("enter")
        await user.pilot.pause()
        assert "Disassembling (1 of" in user.screen
        await user.press("escape")
        assert "Cancelled" in user.footer
        assert "▸spill_hot" in user.screen

    try:
        drive(program, None, script, SMALL)
    finally:
        release.set()


@pytest.mark.parametrize("key", ["escape", "q", "ctrl+c"])
def test_giving_up_on_a_load_kills_its_tool(program, monkeypatch, key):
    tools = Queue()

    def disassemble_for_ever(_entry):
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as tool:
            tools.put(tool)
            tool.wait()

    monkeypatch.setattr(program, "analyze", disassemble_for_ever)
    started = []

    async def script(user):
        await user.pilot.press("enter")
        started.append(await asyncio.to_thread(tools.get))
        await user.pilot.press(key)
        assert (user.app.return_code == 0) == (key != "escape")

    try:
        drive(program, None, script, SMALL)
        assert started[0].wait(timeout=60) == -signal.SIGKILL
    finally:
        started[0].kill()


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM])
def test_a_dropped_link_ends_the_app_in_good_order(program, monkeypatch, number):
    release, before = threading.Event(), signal.getsignal(number)
    monkeypatch.setattr(program, "analyze", lambda _entry: os.kill(os.getpid(), number) or release.wait())
    app = WorkbenchApp(program, program.select("chase"))
    monkeypatch.setattr(app, "run", partial(app.run, headless=True))
    with pytest.raises(SystemExit, match=str(128 + number)):
        app.run_or_raise()
    release.set()
    assert signal.getsignal(number) == before


def test_the_survey_and_a_load_share_one_analysis_and_take_turns():
    program = open_program(ZOO / "zoo.cubin")
    catalog, (entry,) = Catalog(program, program.entries), program.select("chase")

    async def both():
        return await asyncio.gather(*(catalog.work_on(entry, lambda analysis: analysis) for _ in range(2)))

    first, second = asyncio.run(both())
    assert first is second


def test_a_long_reason_is_shown_to_its_end(program, monkeypatch):
    def refuse(_entry):
        raise ToolError("nvdisasm could not read " + "a/long/path " * 12, "Install CUDA 12.")

    monkeypatch.setattr(program, "analyze", refuse)

    async def script(user):
        assert "nvdisasm could not read" in await user.press("enter")
        assert "Install CUDA 12." in user.footer
        assert "nvdisasm" not in await user.press("c")
        assert "Enter open" in user.footer

    drive(program, None, script, SMALL)


def fail(_entry):
    raise ToolError("nvdisasm crashed [/here]", "Try another.")


def test_a_function_that_fails_leaves_the_picker_with_the_reason(program, monkeypatch):
    monkeypatch.setattr(program, "analyze", fail)

    async def script(user):
        await user.press("enter")
        assert "nvdisasm crashed [/here]. Try another." in user.footer

    drive(program, None, script, SMALL)


def test_the_only_function_failing_is_the_commands_error(program, monkeypatch):
    monkeypatch.setattr(program, "analyze", fail)
    app = WorkbenchApp(program, program.select("chase"))
    monkeypatch.setattr(app, "run", partial(app.run, headless=True))
    with pytest.raises(ToolError, match="crashed"):
        app.run_or_raise()


def test_a_fault_in_a_view_is_left_to_the_command_and_prints_no_traceback(program, monkeypatch, capfd):
    monkeypatch.setattr("ikp_wb.tui.drawing.scenes.build_flow", lambda *_: 1 / 0)
    app = WorkbenchApp(program, program.select("chase"))
    monkeypatch.setattr(app, "run", partial(app.run, headless=True, size=LARGE))
    with pytest.raises(ZeroDivisionError):
        app.run_or_raise()
    assert "ZeroDivisionError" not in "".join(capfd.readouterr())
