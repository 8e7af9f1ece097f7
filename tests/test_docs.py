"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from ikp_wb.cli import VERBS, cli
from tests.support import ROOT, ikp_wb

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, text in enumerate(pattern.findall(page.read_text()))
    ]


@pytest.fixture
def checkout(tmp_path):
    """A folder that looks like the repository's root, and takes what the examples write."""
    for name in ("ikp_wb", "samples", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    return tmp_path


@pytest.mark.parametrize("block", blocks("console"))
def test_a_console_example_prints_what_it_shows(block, checkout):
    for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, *shown = example.splitlines()
        program, *arguments = shlex.split(command, comments=True)
        assert program == "ikp-wb"
        done = ikp_wb(*arguments, cwd=checkout, fresh=True)
        assert done.returncode in (0, 1), done.stderr
        for piece in (piece.strip() for line in shown for piece in line.split("...")):
            assert piece in done.stdout + done.stderr


def test_the_story_of_the_readme_and_the_tutorial_is_what_the_demo_prints():
    printed = " ".join(ikp_wb("demo").stdout.split())
    stories = [block.values[0] for block in blocks("text") if "capture -k spill_hot" in block.values[0]]
    assert len(stories) == 2
    for line in "".join(stories).splitlines():
        for piece in () if line.startswith("$") else line.split("..."):
            assert " ".join(piece.split()) in printed


@pytest.mark.parametrize("block", blocks("python"))
def test_a_python_example_runs(block, checkout):
    done = subprocess.run([sys.executable, "-c", block], cwd=checkout, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_flag_shown_with_a_command_exists(page):
    for verb, rest in re.findall(rf"ikp-wb ({'|'.join(VERBS)})\b([^`#|\n]*)", page.read_text()):
        command = cli.get_command(click.Context(cli), verb)
        known = {"--help", *(name for option in command.params for name in option.opts)}
        assert set(re.findall(r" (--?[a-z][\w-]*)", rest.split(" -- ")[0])) <= known


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_readme_lists_every_page():
    assert {str(page.relative_to(ROOT)) for page in PAGES[1:]} <= set(re.findall(r"\]\((.*?)\)", PAGES[0].read_text()))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("an", "analyze"),
        ("analyze --prof", "--profile"),
        ("analyze app --format ht", "html"),
        ("record --counts nv", "nvbit"),
    ],
)
def test_bash_completes_as_the_manual_sets_it_up(typed, offered):
    (set_up,) = re.findall(r"^eval .*bash_source.*", (ROOT / "docs/reference/commands.md").read_text(), re.MULTILINE)
    words = f"COMP_WORDS=(ikp-wb {typed}); COMP_CWORD={len(typed.split())}"
    script = f"PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH\n{set_up}\n{words}\n"
    script += '_ikp_wb_completion ikp-wb; echo "${COMPREPLY[@]}"'
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout.split() == [
        offered
    ]
