import json
import re
import shutil

import pytest
from markdown_it import MarkdownIt

from ikp_wb.workbench.program import open_program
from tests.builds import SOURCE, SPILLING_LINE, built
from tests.support import CUBINS, RECORDINGS, ROOT, gencode, ikp_wb, nvcc

ZOO = RECORDINGS / "zoo"


def test_the_loop_that_gained_the_spills_comes_first():
    done = ikp_wb("diff", built("roomy"), built("tight"))
    lines = done.stdout.splitlines()
    assert done.returncode == 0
    assert lines[1] == "2 functions: 1 changed, 1 same."
    assert lines[3] == "== two_loops  sm_90, changed"
    assert re.fullmatch(
        rf"  worse +loop at k.cu:{SPILLING_LINE}: 0 to \d+ reloads and 0 to \d+ spill stores a trip", lines[4]
    )
    assert re.search(r"registers \d+ to 32", done.stdout)
    assert re.search(r"region mix: 0 to \d+ reloads", done.stdout)
    assert not re.search("k.cu:7: .*reloads", done.stdout)  # The other loop has none.


def test_json_has_the_figures_that_ptxas_gives(tmp_path):
    said = nvcc(
        "-cubin",
        "-arch=sm_90",
        "-maxrregcount=32",
        "-Xptxas=-v",
        built("tight").with_suffix(".cu"),
        "-o",
        tmp_path / "k",
    )
    stores = max(map(int, re.findall(r"(\d+) bytes spill stores", said)))
    done = ikp_wb("diff", built("tight"), built("roomy"), "--format", "json", "--full", "--exit-code")
    report = json.loads(done.stdout)
    changed, same = report["functions"]
    assert (done.returncode, report["differs"], changed["status"], same["status"]) == (1, True, "changed", "same")
    first = changed["changes"][0]
    assert (first["aspect"], first["trend"], first["new"], first["source"]["line"]) == (
        "spills",
        "better",
        0,
        SPILLING_LINE,
    )
    assert [c["old"] for c in changed["changes"] if c["aspect"] == "spills" and not c["place"]] == [stores]
    removed = [edit["old_text"] for edit in changed["edits"] if edit["edit"] == "removed"]
    assert sum(8 if "STL.64" in text else 4 for text in removed if "STL" in text) == stores


def test_moved_lines_and_another_folder_are_no_difference():
    done = ikp_wb("diff", built("tight"), built("tight, shifted"), "--exit-code")
    assert (done.returncode, done.stdout.splitlines()[1:]) == (0, ["No difference in the code of 2 functions."])


def test_a_changed_constant_is_a_difference_in_any_container(tmp_path):
    (tmp_path / "k.cu").write_text(SOURCE.replace("* 2 + 1", "* 3 + 1"))
    nvcc("-c", "-arch=sm_90", "-maxrregcount=128", tmp_path / "k.cu", "-o", tmp_path / "k.o")
    for new in built("times three"), tmp_path / "k.o":
        done = ikp_wb("diff", built("roomy"), new, "--exit-code")
        assert done.returncode == 1
        assert "1 changed, 1 same" in done.stdout
        assert re.search(r"== scale .*\n(.*\n)* +- 0x\w+  .*\n +\+ 0x\w+  ", done.stdout)


def test_two_architectures_of_one_file(tmp_path):
    (tmp_path / "k.cu").write_text(SOURCE.split("\n")[0])
    nvcc("-fatbin", gencode("sm_80"), gencode("sm_90"), tmp_path / "k.cu", "-o", tmp_path / "k.fatbin")
    done = ikp_wb("diff", tmp_path / "k.fatbin", "--old-arch", "sm_80", "--new-arch", "sm_90", "--exit-code")
    assert (done.returncode, done.stdout.splitlines()[3]) == (1, "== scale  sm_80 to sm_90, changed")
    unclear = ikp_wb("diff", tmp_path / "k.fatbin", CUBINS / "spill.sm_75.cubin")
    assert (unclear.returncode, "--old-arch" in unclear.stderr) == (2, True)


def test_two_runs_of_the_same_code_do_not_differ():
    done = ikp_wb("diff", ZOO / "zoo.cubin", ZOO / "zoo.ncu-rep", "--exit-code")
    assert (done.returncode, done.stdout.splitlines()[1]) == (0, "No difference in the code of 6 functions.")
    assert "only their code is compared" in done.stderr


def test_each_profile_is_laid_over_its_own_side(tmp_path):
    old, new = ROOT / "samples/tutorial/fir.ikp", ROOT / "samples/tutorial/fir_fast.ikp"
    swapped = ikp_wb("diff", ZOO / "zoo.cubin", new, "--new-profile", ZOO / "zoo.ncu-rep")
    assert (swapped.returncode, "another build" in swapped.stderr) == (2, True)
    cubins = tmp_path / "old.cubin", tmp_path / "new.cubin"
    for cubin, recording in zip(cubins, (old, new), strict=True):
        cubin.write_bytes(open_program(recording).entries[0].cubin().data)
    laid = ikp_wb("diff", *cubins, "--old-profile", old, "--new-profile", new).stdout.splitlines()
    assert any(line.startswith("  better  time a launch") for line in laid)
    assert laid[1:] == ikp_wb("diff", old, new).stdout.splitlines()[1:]


def test_two_triton_caches_are_matched_by_settings_whatever_their_folders_are_called(tmp_path):
    small, large = (built(name).read_bytes() for name in ("roomy", "times three"))
    for cache, variants in (
        ("old", {"AAAA": (2, small), "BBBB": (4, small)}),
        ("new", {"AAAA": (4, large), "CCCC": (2, small)}),
    ):
        for folder, (warps, cubin) in variants.items():
            (tmp_path / cache / folder).mkdir(parents=True)
            (tmp_path / cache / folder / "scale.cubin").write_bytes(cubin)
            (tmp_path / cache / folder / "scale.json").write_text(json.dumps({"name": "scale", "num_warps": warps}))
    report = json.loads(ikp_wb("diff", "old", "new", "-k", "scale", "--format", "json", cwd=tmp_path).stdout)
    assert [(f["old"]["display_name"], f["new"]["display_name"], f["status"]) for f in report["functions"]] == [
        ("scale [num_warps=4]", "scale [num_warps=4]", "changed"),
        ("scale [num_warps=2]", "scale [num_warps=2]", "same"),
    ]


@pytest.mark.parametrize(
    "arguments", [("empty", "empty"), ("cubin", "empty"), ("cubin", "cubin", "-k", "none"), ("cubin",)]
)
def test_finding_no_kernels_is_an_error(tmp_path, arguments):
    paths = {"empty": tmp_path, "cubin": built("roomy")}
    done = ikp_wb("diff", *(paths.get(word, word) for word in arguments), "--exit-code")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("ikp-wb: error: ")


def test_markdown_is_a_table_in_which_names_stay_text(tmp_path):
    old = tmp_path / "`<b>|*old*.cubin"
    shutil.copy(built("roomy"), old)
    (tmp_path / "new").write_bytes(built("tight").read_bytes().replace(b"k.cu\0", b"<i>|\0"))
    assert ikp_wb("diff", old, tmp_path / "new", "-o", tmp_path / "out.md").returncode == 0
    page = MarkdownIt("commonmark").enable("table").render((tmp_path / "out.md").read_text())
    assert f"<td>loop at &lt;i&gt;|:{SPILLING_LINE}</td>" in page
    assert "`&lt;b&gt;|*old*.cubin</code>" in page
    assert "<i>" not in page
