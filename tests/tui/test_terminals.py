"""Poor terminals, hostile text, and one real tmux."""

import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from rich.color import ColorType
from textual.widgets import Input

from ikp_wb.tui.look.ascii import to_ascii
from ikp_wb.tui.look.ink import Ink, crop, fit, text_of, width_of, wrap
from tests.support import ROOT
from tests.tui.driving import SMALL, ZOO, drive, program_at, screen_styles, zoo

EVERY_VIEW = "12345678"


def colours(user):
    return {colour for style in screen_styles(user.app) for colour in (style.color, style.bgcolor) if colour}


def test_ascii_sends_nothing_else_and_loses_no_glyph():
    async def script(user):
        for key in (*EVERY_VIEW, "question_mark"):
            screen = await user.press(key)
            assert screen.isascii()
            assert screen.count("?") <= 1, screen  # The help key.

    drive(zoo(), "four_way", script, SMALL, ascii_only=True)


def test_no_color_sends_no_colour_and_keeps_cursor_and_heat(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")

    async def script(user):
        for key in "56":
            screen = await user.press(key)
            assert {colour.type for colour in colours(user)} <= {ColorType.DEFAULT}
            assert any("▸" in line and "0100" in line and "% ██" in line for line in screen.splitlines())

    drive(zoo(), "chase", script, SMALL)


def test_no_color_marks_the_cursor_of_a_prompt_and_of_the_palette(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")

    def marked(user, text, look):
        strip = user.app.screen._compositor.render_strips()[user.find(text)[1]]
        return "".join(segment.text for segment in strip if getattr(segment.style, look))

    async def script(user):
        await user.press("colon", "B")
        user.app.screen.query_one(Input).cursor_blink = False
        await user.press("left")
        assert marked(user, "Go to B", "reverse") == "B"
        await user.press("escape", "ctrl+p", *"zoom")
        assert sorted(bool(marked(user, title, "bold").strip()) for title in ("Zoom in", "Zoom out")) == [False, True]

    drive(zoo(), "chase", script, SMALL)


def test_ascii_keeps_the_heights_of_a_chart_apart():
    assert to_ascii("▁▂▃▄▅▆▇█") == "_.-==###"


def test_sixteen_colours_are_the_terminals_own(monkeypatch):
    monkeypatch.setenv("TERM", "screen")

    async def script(user):
        for key in "56T":
            await user.press(key)
            assert {colour.type for colour in colours(user)} == {ColorType.DEFAULT, ColorType.STANDARD}

    drive(zoo(), "chase", script)


def test_a_light_terminal_gets_the_light_theme_and_a_key_switches(monkeypatch):
    monkeypatch.setenv("COLORFGBG", "0;15")

    def backgrounds(user):
        return {tuple(style.bgcolor.triplet) for style in screen_styles(user.app) if style.bgcolor}

    async def script(user):
        assert (255, 255, 255) in backgrounds(user)
        await user.press("T")
        assert (255, 255, 255) not in backgrounds(user)

    drive(zoo(), "chase", script)


def test_source_text_stays_text_and_a_change_is_flagged(tmp_path):
    shutil.copy(ZOO / "zoo.cubin", tmp_path)
    hostile = "at = next[at]; // [/b] 漢字 \x1b[2J"
    (tmp_path / "zoo.cu").write_text((ZOO / "zoo.cu").read_text().replace("at = next[at];", hostile))

    async def script(user):
        for key in "57":
            screen = await user.press(key, "F")
            assert "\x1b" not in screen
        assert r"at = next[at]; // [/b] 漢字 \x1b[2J" in await user.press("F")
        assert "CHANGED since the build" in user.screen

    async def unmapped(user):
        assert "has changed since the build, or is another file" in await user.press("7", "F")
        assert "next[at]" not in user.screen

    built_in = Path(next(iter(zoo().analyze(zoo().select("chase")[0]).by_line))[0]).parent
    drive(program_at(tmp_path / "zoo.cubin", source_map=(f"{built_in}={tmp_path}",)), "chase", script)
    drive(program_at(tmp_path / "zoo.cubin"), "chase", unmapped)


def test_wide_characters_keep_the_columns_straight():
    line = [("a漢字b", Ink.TEXT), ("字", Ink.DIM)]
    for width in range(1, 10):
        assert width_of(fit(line, width)) == width
    for start in range(8):
        assert width_of(crop(line, start, 8)) == 8 - start


def test_a_word_longer_than_the_pane_is_broken_and_not_cut():
    lines = wrap([("see " + "x" * 25, Ink.TEXT)], 10)
    assert max(map(width_of, lines)) <= 10
    assert "".join(map(text_of, lines)).count("x") == 25


@contextmanager
def private_tmux():
    # A socket's path is limited to about a hundred bytes, which pytest's folders can exceed.
    with tempfile.TemporaryDirectory(prefix="tmux") as folder:
        command = ["tmux", "-u", "-S", f"{folder}/socket", "-f", "/dev/null"]
        try:
            yield lambda *arguments: subprocess.check_output([*command, *arguments], text=True, cwd=ROOT)
        finally:
            subprocess.run([*command, "kill-server"], capture_output=True, check=False)


def test_in_real_tmux_with_stderr_sent_to_a_log(tmp_path):
    log = tmp_path / "log"
    command = [sys.executable, "-m", "ikp_wb", "analyze", ZOO / "zoo.cubin", "--profile", ZOO / "zoo.ncu-rep"]

    with private_tmux() as tmux:

        def wait_for(text):
            deadline = time.monotonic() + 60
            while text not in (screen := tmux("capture-pane", "-p")):
                assert time.monotonic() < deadline, f"no {text!r} in:\n{screen}"
                time.sleep(0.1)
            return screen

        line = f"{shlex.join(map(str, command))} 2>{shlex.quote(str(log))}; echo status $?; read line"
        tmux("new-session", "-d", "-x", "80", "-y", "24", line)
        tmux("set", "-g", "set-clipboard", "on")
        wait_for("in strided")
        tmux("send-keys", "ostrided")  # In one burst, as over a slow link.
        wait_for("1 of 6")
        tmux("send-keys", "Enter")
        wait_for("zoo.cu:75  global load takes 8x")
        tmux("send-keys", "Enter")
        assert "desc[UR" in wait_for("live regs")
        tmux("send-keys", "/STS", "Enter", "Enter")
        wait_for("to shared memory")
        tmux("send-keys", "y")
        wait_for("clipboard")
        assert "STS" in tmux("show-buffer")
        tmux("send-keys", "5")
        wait_for("zoom: full")
        tmux("send-keys", "q")
        assert "Traceback" not in wait_for("status 0")
    assert log.read_text() == ""
