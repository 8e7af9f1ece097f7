"""The MCP server, driven by the SDK's own client."""

import os
import re
import shutil
import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

from ikp_wb.mcp.children import Worker, run_verb
from ikp_wb.mcp.messages import Overview, Subject
from ikp_wb.mcp.server import build_server
from ikp_wb.mcp.settings import Settings
from ikp_wb.mcp.sizing import ANSWER_BYTES, answer
from ikp_wb.mcp.targets import Targets
from ikp_wb.workbench.errors import USER_ERRORS
from ikp_wb.workbench.support.parallel import no_progress
from tests.support import CUBINS, RECORDINGS, ROOT

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT), *sys.path]))


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    shutil.copy(RECORDINGS / "zoo/zoo.ncu-rep", folder)
    shutil.copy(CUBINS / "spill.sm_80.cubin", folder / "app.cubin")
    return folder


async def said(client, tool, *, error=False, **arguments):
    result = await client.call_tool(tool, arguments)
    (content,) = result.content
    assert result.is_error == error, content.text
    return content.text


def next_call(text):
    tool, arguments = re.search(r'^Next: (\w+)\(((?:\w+="[^"]*",? ?)+)\)', text, re.MULTILINE).groups()
    return tool, dict(re.findall(r'(\w+)="([^"]*)"', arguments))


async def test_from_an_overview_to_a_finding_to_its_loop_in_12_kb(project):
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "ikp_wb", "mcp", str(project)], env=dict(os.environ)
    )
    async with Client(command) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["overview", "diagnose", "show", "diff"]
        arguments = {"path": "zoo.ncu-rep"}
        answers = [await said(client, "overview", **arguments)]
        for _ in range(2):
            tool, chosen = next_call(answers[-1])
            arguments |= chosen
            answers.append(await said(client, tool, **arguments))
        _, finding, loop = answers
        assert arguments["at"].startswith("loop:0x")
        assert "evidence: " in finding
        assert re.search(r"One trip: \d+ instructions \(the mean of", loop)
        answers.append(await said(client, "diagnose", path="zoo.ncu-rep", kernel=arguments["kernel"]))
        assert finding.split()[0] in answers[-1]
        assert len("".join(answers).encode()) < 12_000

        refusal = await said(client, "show", error=True, path="zoo.ncu-rep", kernel="spill_hot", at="loop:0x10")
        assert re.search(r"no loop at 0x10\s+Next: It has .*loop:0x540", refusal)
        assert "No difference" in await said(client, "diff", old="app.cubin", new="app.cubin")


def opened(project, path, **settings):
    return Targets(Settings((str(project),), **settings), no_progress).open(path)


@pytest.mark.parametrize("path", ["../other/app.cubin", "link.cubin", "folder", "{other}/app.cubin"])
def test_it_reads_only_under_its_folders(project, path):
    other = project.with_name("other")
    other.mkdir()
    shutil.copy(project / "app.cubin", other)
    (project / "folder").mkdir()
    for link in project / "link.cubin", project / "folder/link.cubin":
        link.symlink_to(other / "app.cubin")
    with pytest.raises(USER_ERRORS, match="outside the folders"):
        opened(project, path.format(other=other))


@pytest.mark.parametrize("is_linked", [False, True])
def test_source_is_read_only_under_its_folders_too(project, is_linked):
    shutil.copy(RECORDINGS / "zoo/zoo.cubin", project)
    if is_linked:
        (project / "zoo.cu").symlink_to(RECORDINGS / "zoo/zoo.cu")
    else:
        shutil.copy(RECORDINGS / "zoo/zoo.cu", project)
    program = opened(project, "zoo.cubin").program
    analysis = program.analyze(program.select("chase")[0])
    texts = {analysis.sources.text(*line) for line in analysis.by_line if line[0].endswith("zoo.cu")}
    assert (texts == {None}) == is_linked


def test_source_is_not_compiled_unless_running_is_allowed(project):
    (project / "k.cu").write_text("__global__ void k() {}")
    with pytest.raises(USER_ERRORS, match="compiling is off"):
        opened(project, "k.cu")


def test_a_target_stays_open_until_it_is_rebuilt(project):
    targets = Targets(Settings((str(project),)), no_progress)
    first = targets.open("app.cubin")
    assert targets.open("./app.cubin") is first
    shutil.copy(CUBINS / "spill.sm_90a.cubin", project / "app.cubin")
    assert {entry.arch for entry in targets.open("app.cubin").program.entries} == {"sm_90a"}


def is_running(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and status.read_text().rpartition(")")[2].split()[0] != "Z"


async def test_a_worker_ends_when_cancelled_or_over_its_memory_and_the_next_question_starts_another(project):
    worker, question, pids = Worker(Settings((str(project),), max_memory_bytes=1)), Overview(Subject("none")), []

    async def report(_text):
        pass

    async with anyio.create_task_group() as group:
        group.start_soon(worker.ask, question, report)
        while worker._running is None:
            await anyio.sleep(0.01)
        pids.append(worker._running[0].pid)
        group.cancel_scope.cancel()
    assert not is_running(pids[0])
    assert "does not exist" in (await worker.ask(question, report)).text
    assert worker._running is None


@pytest.fixture
def stand_in(project, monkeypatch):
    """Put a script in place of the `ikp-wb` command, which would need a GPU."""

    def install(script):
        (project / "ikp_wb").mkdir()
        (project / "ikp_wb/__init__.py").touch()
        (project / "ikp_wb/__main__.py").write_text(script)
        monkeypatch.setenv("PYTHONPATH", str(project))

    return install


async def test_a_command_reaches_the_program_as_a_list_and_no_file_is_replaced_unasked(project, stand_in):
    stand_in("import sys; open(sys.argv[2].partition('=')[2], 'w'); print(sys.argv[3:], file=sys.stderr)")
    progress = []

    async def note(_done, _total, message):
        progress.append(message)

    async with Client(build_server(Settings((str(project),), allow_run=True))) as client:
        assert {"record", "capture", "try"} < {tool.name for tool in (await client.list_tools()).tools}
        result = await client.call_tool("record", {"command": ["./app", "a b; c", "$HOME"]}, progress_callback=note)
        assert "['--', './app', 'a b; c', '$HOME']" in result.content[0].text
        assert next_call(result.content[0].text) == ("overview", {"path": "run.ikp"})
        assert progress == ["Running ikp-wb record"]
        assert "exists" in await said(client, "record", error=True, command=["./app"])
        assert "outside" in await said(client, "record", error=True, command=["./app"], output="../run.ikp")
        assert "outside" in await said(client, "try", error=True, path="app.cubin", builds=["../k.cu"])


async def test_try_is_told_which_finding_a_build_mends(project, stand_in):
    stand_in("import sys; print(*sys.argv[1:], sep='\\n')")
    async with Client(build_server(Settings((str(project),), allow_run=True))) as client:
        call = {"path": "app.cubin", "builds": ["app.cubin"], "compiler_flags": ["-O3"]}
        arguments = (await said(client, "try", fixes="small-grid@k.cu:3", **call)).splitlines()
        assert arguments.index("--fixes=small-grid@k.cu:3") < arguments.index("--") < arguments.index("-O3")
        assert "--fixes" not in await said(client, "try", **call)


async def test_cancelling_a_command_ends_what_it_started(project, stand_in):
    stand_in(
        "import subprocess as s; child = s.Popen(['sleep', '60']); open('pid', 'w').write(str(child.pid)); child.wait()"
    )

    async def report(_text):
        pass

    async with anyio.create_task_group() as group:
        group.start_soon(run_verb, ["record"], str(project), 60, report)
        while not (project / "pid").exists() or not (pid := (project / "pid").read_text()):
            await anyio.sleep(0.01)
        group.cancel_scope.cancel()
    with anyio.fail_after(10):
        while is_running(pid):
            await anyio.sleep(0.01)


def test_a_long_answer_is_cut_with_a_mark_and_keeps_its_next_step():
    text = answer([f"line {number} é" for number in range(2000)], "go on", rest="Ask for less.")
    kept, cut = (
        len(re.findall("^line", text, re.MULTILINE)),
        re.search(r"\[cut: ([\d,]+) more lines. Ask for less.]", text),
    )
    assert len(text.encode()) <= ANSWER_BYTES
    assert kept + int(cut[1].replace(",", "")) == 2000
    assert text.endswith("Next: go on")
