"""`ikp-wb analyze`, run as a user runs it."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.code import compiled
from tests.support import CUBINS, KERNELS, RECORDINGS, ROOT, ikp_wb

ZOO = RECORDINGS / "zoo/zoo.cubin"
REPORT = RECORDINGS / "zoo/zoo.ncu-rep"


def output(*arguments, **options):
    done = ikp_wb("analyze", *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(*arguments):
    done = ikp_wb("analyze", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def zoo():
    report = json.loads(output(ZOO, "--profile", REPORT, "--format", "json", "--full"))
    assert (report["schema"], report["warnings"]) == (1, [])
    return {function["name"]: function for function in report["functions"]}


def test_a_pipe_gets_text_that_opens_with_findings_and_fits_two_screens():
    lines = output(ZOO, "--profile", REPORT).splitlines()
    assert lines[0] == "Findings"
    assert len(lines) <= 100
    assert sum(line.startswith("== ") for line in lines) == 6


def test_full_text_lists_every_instruction(zoo):
    text = output(ZOO, "-k", "chase", "--full")
    assert all(f"{each['offset']:#06x}  {each['text']}" in text for each in zoo["chase"]["instructions"])


def test_json_has_the_figures_that_ptxas_gave(zoo):
    keys = ("kind", "arch", "registers", "stack_bytes", "shared_bytes", "instruction_count")
    assert [zoo["spill_hot"][key] for key in keys] == ["kernel", "sm_90", 32, 192, 0, 353]


def test_every_roll_up_adds_up(zoo):
    for function in zoo.values():
        executed = {each["offset"]: each["metrics"]["executed"] for each in function["instructions"]}
        by_block = {block["start"]: block["totals"]["executed"] for block in function["blocks"]}
        for block in function["blocks"]:
            assert by_block[block["start"]] == sum(executed[at] for at in range(block["start"], block["end"], 16))
        for loop in function["loops"]:
            assert loop["totals"]["executed"] == sum(by_block[start] for start in loop["blocks"])
        by_line = sum(line["totals"]["executed"] for line in function["lines"])
        assert function["totals"]["executed"] == sum(executed.values()) == by_line > 0


def test_what_was_not_measured_is_null_or_empty_and_never_zero():
    (chase,) = json.loads(output(ZOO, "-k", "chase", "--format", "json"))["functions"]
    assert set(chase["totals"].values()) == {None}
    assert "instructions" not in chase
    rows = list(csv.DictReader(io.StringIO(output(ZOO, "-k", "chase", "--format", "csv"))))
    assert {row["executed"] for row in rows} == {""}


def test_csv_covers_every_function_and_holds_no_formula(zoo):
    rows = list(csv.DictReader(io.StringIO(output(ZOO, "--profile", REPORT, "--format", "csv"))))
    expected = [(name, i["offset"], i["metrics"]["executed"]) for name, f in zoo.items() for i in f["instructions"]]
    assert [(row["function"], int(row["offset"]), int(row["executed"])) for row in rows] == expected
    assert any(row["text"].startswith("'@P0") for row in rows)
    assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows for cell in row.values())


def test_graphviz_reads_the_same_edges_from_the_dot_report(zoo):
    dot = output(ZOO, "--profile", REPORT, "-k", "four_way", "--format", "dot", "--region", 'a"\\<b>=zoo.cu:12-20')
    graph = json.loads(subprocess.run(["dot", "-Tjson0"], input=dot, capture_output=True, text=True, check=True).stdout)
    start = {node["_gvid"]: int(node["name"].split("_")[-1], 16) for node in graph["objects"] if "nodes" not in node}
    expected = {(block["start"], after) for block in zoo["four_way"]["blocks"] for after in block["successors"]}
    assert {(start[edge["tail"]], start[edge["head"]]) for edge in graph["edges"]} == expected


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "does not exist"),
        (b"", "is empty"),
        (ZOO.read_bytes()[:9000], "truncated"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "of no kind"),
    ],
    ids=["missing", "empty", "truncated", "foreign"],
)
def test_a_bad_target_gets_one_line(content, reason, tmp_path):
    if content is not None:
        (tmp_path / "app.cubin").write_bytes(content)
    message = refusal(tmp_path / "app.cubin")
    assert "app.cubin" in message
    assert reason in message


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["-k", "spil_hot"], "spill_hot"),
        (["--labels", "total"], "NUMBER:NAME"),
        (["--source-map", "/src"], "OLD=NEW"),
        (["--table", "nothing"], "instructions"),
        (["--format", "tui"], "needs a terminal"),
        (["--format", "perfetto"], "IKP_WB_TIMING"),
        (["-o", ZOO], "would overwrite an input"),
        (["--profile", RECORDINGS / "late_join/late_join.ncu-rep"], "late_join"),
    ],
)
def test_bad_usage_gets_one_line_that_helps(arguments, said):
    assert said in refusal(ZOO, *arguments)


def test_without_line_info_everything_else_works_and_one_hint_says_how(tmp_path):
    done = ikp_wb("analyze", compiled(KERNELS / "spill.cu", tmp_path / "k.cubin", "-maxrregcount=32"))
    (hint,) = done.stderr.splitlines()
    assert "-lineinfo" in hint
    assert "Triton" in hint
    assert "spill-in-loop" in done.stdout


def test_without_the_source_one_hint_names_the_option_that_finds_it(tmp_path):
    moved = shutil.copy(ZOO, tmp_path)
    (hint,) = ikp_wb("analyze", moved).stderr.splitlines()
    assert "--source-map /src=" in hint
    assert ikp_wb("analyze", moved, "--source-map", f"/src={ZOO.parent}").stderr == ""


def test_a_changed_source_is_flagged(tmp_path):
    (tmp_path / "zoo.cu").write_text("// new\n" + (ZOO.parent / "zoo.cu").read_text())
    (warning,) = json.loads(output(shutil.copy(ZOO, tmp_path), "--format", "json"))["warnings"]
    assert "zoo.cu has changed since the build" in warning


def test_the_output_file_chooses_the_format_and_survives_a_failure(tmp_path):
    output(ZOO, "-k", "chase", "-o", tmp_path / "out.json")
    written = (tmp_path / "out.json").read_text()
    assert json.loads(written)["functions"][0]["name"] == "chase"
    refusal(ZOO, "--nvdisasm", "false", "-o", tmp_path / "out.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == [written]


def test_a_closed_pipe_is_silent():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "ikp_wb", "analyze", ZOO, "--full"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, cwd=ROOT, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(("arguments", "also"), [(["--help"], {"ikp_wb.disasm.elf.cubin"}), (["analyze", ZOO], set())])
def test_heavy_imports_wait_for_their_use(arguments, also):
    imported = ikp_wb(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.split("|")[-1].strip() for line in imported.splitlines()}
    assert "click" in loaded
    assert loaded.isdisjoint({"pandas", "networkx", "textual", "rich", "cupti", "elftools", *also})


def test_one_source_built_for_two_gpus_gets_a_census_of_each(tmp_path):
    for arch in ("sm_80", "sm_120"):
        shutil.copy(CUBINS / f"late_reconv.{arch}.cubin", tmp_path)
    report = json.loads(output(tmp_path, "--format", "json"))
    for arch, census in report["census"].items():
        assert census["branches"] == sum(len(each["branches"]) for each in report["functions"] if each["arch"] == arch)
    assert report["census"]["sm_80"]["reconvergent_regions"] == 0 < report["census"]["sm_120"]["reconvergent_regions"]
    assert "Census by architecture" in output(tmp_path)


def test_very_many_functions_are_ranked_unless_all_are_asked_for(tmp_path):
    kernels = "".join(f'extern "C" __global__ void k{number}(int* p) {{ *p = {number}; }}\n' for number in range(60))
    (tmp_path / "k.cu").write_text(kernels)
    cubin = compiled(tmp_path / "k.cu", tmp_path / "k.cubin")
    assert output(cubin).startswith("60 functions")
    assert sum(line.startswith("== k") for line in output(cubin, "--full").splitlines()) == 60
