"""Region comments as people type them: each is read, or else named in a warning."""

import pytest

from ikp_wb.workbench.analysis.code.regions.comments import comment_marks
from ikp_wb.workbench.analysis.code.regions.marks import pair_marks
from ikp_wb.workbench.analysis.code.regions.region import Origin


def read(*lines):
    """Return each region's name and lines, and the lines that are warned of."""
    warned = []

    def warn(line, _problem):
        warned.append(line)

    spans = pair_marks(comment_marks(lines, warn), Origin.COMMENT, warn)
    return sorted((span.name, span.first, span.last) for span in spans), sorted(warned)


@pytest.mark.parametrize(
    "form",
    [
        "// ikp: {} load",
        "// IKP:{} load",
        "//ikp : {}\tload",
        "/// ikp::{} load",
        "// ikp-{} load",
        "// ikp {} load",
        "// ikp-wb:{} load",
        "// ikp:{}: load",
        "// ikp:{}(load)",
        '# ikp:{} "load"',
        "/* ikp:{} load */",
        'puts("//"); // ikp:{} load, at last',
    ],
)
@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_spellings(form, case):
    assert read(form.format(case("begin")), "x;", form.format(case("end"))) == ([("load", 1, 3)], [])


def test_names_of_two_words_stay_apart():
    lines = "// ikp:begin main load", "// ikp:end main load", "// ikp:begin main  loop", "// ikp:end main loop"
    assert read(*lines) == ([("main load", 1, 2), ("main loop", 3, 4)], [])


@pytest.mark.parametrize(("begin", "end"), [("load the next tile", "load"), ("load", "load is done"), ("load", "")])
def test_words_that_only_one_end_has_are_a_remark(begin, end):
    assert read(f"// ikp:begin {begin}", f"// ikp:end {end}") == ([("load", 1, 2)], [])


def test_an_end_without_a_name_ends_the_innermost():
    assert read("# ikp:begin a", "# ikp:begin b", "# ikp:end", "# ikp:end") == ([("a", 1, 4), ("b", 2, 3)], [])


@pytest.mark.parametrize(
    "line", ["// ikp:begn load", "// ikp:start load", "// ikp:begin", "// ikp:end", "// the tile, ikp:begin load"]
)
def test_a_near_miss_is_warned_of_with_its_line(line):
    assert read("x;", line) == ([], [2])


@pytest.mark.parametrize("line", ["// IKP_WB_BEGIN(load)", 'puts("// ikp:begin load");', "// IKP: a profiler"])
def test_other_mentions_are_left_alone(line):
    assert read(line) == ([], [])
