"""The tools that run the user's commands and code. They exist only under --allow-run."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from itertools import count
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from ikp_wb.mcp.children import Finished, Report, run_verb
from ikp_wb.mcp.settings import Settings
from ikp_wb.mcp.sizing import answer, call, clipped, error_text
from ikp_wb.workbench.errors import USER_ERRORS, UsageError

_EXIT_INCORRECT = 1  # `try` ran, and a variant's results differ.
_OUTPUT_LINES = 6
_ERROR_LINES = 24
_OUTPUT_WIDTH = 400

Command = Annotated[
    list[str],
    Field(min_length=1, description='The program and its arguments, such as ["./app", "8"]. No shell runs it.'),
]
Folder = Annotated[str, Field(description="Where to run it.")]
Overwrite = Annotated[bool, Field(description="Replace the output if it exists.")]
Seconds = Annotated[float, Field(gt=0, description="Stop it after this long.")]


def reporter(context: Context) -> Report:
    steps = count(1)
    return lambda text: context.report_progress(next(steps), message=text)


def add_running_tools(server: MCPServer, settings: Settings) -> None:
    runs = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=True)

    async def produce(
        options: list[str], command: list[str], output: str, overwrite: bool, cwd: str, seconds: float, context: Context
    ) -> list[str]:
        """Run a verb that writes `output`, and return the end of what was printed."""
        async with _as_tool_errors():
            path = settings.inside(output)
            if path.exists() and not overwrite:
                raise UsageError(f"{output} exists", "Name another output, or pass overwrite.")
            before = path.stat().st_ctime_ns if path.exists() else None
            arguments = [*options, f"--output={path}", *["--force"] * overwrite, "--", *command]
            done = await run_verb(arguments, str(settings.inside(cwd)), seconds, reporter(context))
        if not path.exists() or path.stat().st_ctime_ns == before:
            raise ToolError(answer([f"Nothing was written. The exit status was {done.status}.", *_printed(done)]))
        return [f"Wrote {output}. The command's exit status was {done.status}.", *_printed(done)]

    @server.tool(annotations=runs, structured_output=False)
    async def record(
        context: Context,
        command: Command,
        output: str = "run.ikp",
        overwrite: Overwrite = False,
        cwd: Folder = ".",
        timeout_seconds: Seconds = 600,
    ) -> str:
        """Runs a CUDA program on this machine's GPU at nearly full speed, and records where its time goes."""
        lines = await produce(["record"], command, output, overwrite, cwd, timeout_seconds, context)
        return answer(lines, f"{call('overview', path=output)} says what is worth fixing.")

    @server.tool(annotations=runs, structured_output=False)
    async def capture(
        context: Context,
        command: Command,
        kernel: Annotated[str, Field(description="The kernel's name, or a regular expression.")],
        launch: Annotated[int | None, Field(ge=1, description="Its Nth launch. By default, a costly one.")] = None,
        output: str = "launch.ikpc",
        overwrite: Overwrite = False,
        cwd: Folder = ".",
        timeout_seconds: Seconds = 600,
    ) -> str:
        """Runs a CUDA program, and saves one launch of a kernel with its memory, so that try can test changes on it."""
        options = ["capture", f"--kernel={kernel}", *([] if launch is None else [f"--launch={launch}"])]
        lines = await produce(options, command, output, overwrite, cwd, timeout_seconds, context)
        return answer(lines, f'edit the kernel; then try(path="{output}", builds=[THE_NEW_SOURCE_OR_BINARY]).')

    @server.tool("try", annotations=runs, structured_output=False)
    async def try_variants(
        context: Context,
        path: Annotated[str, Field(description="A capture. With a binary instead, variants are compiled but not run.")],
        builds: Annotated[tuple[str, ...], Field(description="Changed versions: .cu or PTX files, or binaries.")] = (),
        max_registers: Annotated[tuple[int, ...], Field(description="Register caps to rebuild the kernel with.")] = (),
        compiler_flags: Annotated[tuple[str, ...], Field(description="For the builds that are source.")] = (),
        fixes: Annotated[str | None, Field(description="The id of the finding that the builds mend.")] = None,
        kernel: str | None = None,
        timeout_seconds: Seconds = 600,
    ) -> str:
        """Replays a captured launch with each variant, checks that its results are the same, and times it."""
        async with _as_tool_errors():
            arguments = [
                *("try", str(settings.inside(path)), "--format=text"),
                *(f"--with={settings.inside(build)}" for build in builds),
                *(f"--max-registers={cap}" for cap in max_registers),
                *([f"--kernel={kernel}"] if kernel else []),
                *([f"--fixes={fixes}"] if fixes else []),
                *("--", *compiler_flags),
            ]
            done = await run_verb(arguments, settings.roots[0], timeout_seconds, reporter(context))
        if done.status not in (0, _EXIT_INCORRECT):
            raise ToolError(answer(_printed(done)))
        step = "keep a variant only if it is faster, and not incorrect; then record again to see the whole run."
        return answer(done.output, step, warnings=done.errors, rest="Try fewer variants at a time.")


@asynccontextmanager
async def _as_tool_errors() -> AsyncIterator[None]:
    try:
        yield
    except (*USER_ERRORS, OSError) as error:
        raise ToolError(error_text(error)) from error


def _printed(done: Finished) -> list[str]:
    """ikp-wb's own summary and errors come last on standard error, and matter more than the program's output."""
    return [*_ending("Standard error", done.errors, _ERROR_LINES), *_ending("Output", done.output, _OUTPUT_LINES)]


def _ending(title: str, lines: Sequence[str], most: int) -> list[str]:
    heading = f"{title}, the last {most} lines:" if len(lines) > most else f"{title}:"
    return ["", heading, *(clipped(line, _OUTPUT_WIDTH) for line in lines[-most:])] if lines else []
