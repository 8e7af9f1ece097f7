"""`ikp-wb mcp`."""

from importlib.util import find_spec
from pathlib import Path

import click

from ikp_wb.workbench.errors import MissingExtraError

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True)


@click.command("mcp")
@click.argument("folders", metavar="[FOLDER]...", nargs=-1, type=_FOLDER)
@click.option(
    "--allow-run", is_flag=True, help="Add record, capture and try, which run any command that they are given."
)
@click.option(
    "--max-memory",
    type=click.IntRange(min=1),
    metavar="MB",
    default=2048,
    show_default=True,
    help="Drop the open targets when they take more.",
)
def command(folders: tuple[str, ...], allow_run: bool, max_memory: int) -> None:
    """Serve the analyses to a coding agent, over the Model Context Protocol on standard input and output.

    It reads only under the FOLDERs, or under the current folder if none is named.
    """
    if find_spec("mcp") is None:
        raise MissingExtraError("the MCP server", "mcp")
    from ikp_wb.mcp.server import build_server
    from ikp_wb.mcp.settings import Settings

    build_server(Settings(folders or (str(Path.cwd()),), allow_run, max_memory << 20)).run()
