"""The source lines that PTX's `.loc` directives give its statements."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Sequence

from ikp_wb.disasm.elf.source_paths import source_path

_FILE = re.compile(r'\s*\.file\s+(\d+)\s+"((?:[^"\\]|\\.)*)"')
_LOC = re.compile(r"\s*\.loc\s+(\d+)\s+(\d+)\s+(\d+)(?:.*\binlined_at\s+(\d+)\s+(\d+)\s+(\d+))?")

# Triton 3.6 names the calls only in a comment: `// standard.py:293:36 @[ norm.py:75:27 ]`.
_CALL_IN_COMMENT = re.compile(r" @\[ ([^:]+):(\d{1,9}):(\d+)")

_Position = tuple[str, ...]  # The file's number or its base name, the line and the column, as written.


def locations(ptx: Sequence[str], wanted: Collection[int]) -> dict[int, tuple[tuple[str, int], ...]]:
    """Return the file and line of each wanted PTX line, and of the calls that it was inlined at, innermost first."""
    files: dict[str, str] = {}
    chains: dict[_Position, tuple[_Position, ...]] = {}
    current: tuple[_Position, ...] = ()
    found = {}
    for number, text in enumerate(ptx, start=1):
        if loc := _LOC.match(text):
            position, call = loc.groups()[:3], loc.groups()[3:]
            calls = chains.get(call, (call,)) if call[0] else _CALL_IN_COMMENT.findall(text)
            current = chains[position] = (position, *calls)
        elif file := _FILE.match(text):
            files[file[1]] = source_path(b"", file[2].encode(errors="replace"))
        elif number in wanted and current:
            found[number] = current
    # A call in a comment is left out if no file, or more than one, has its name.
    namesakes = Counter(map(posixpath.basename, files.values()))
    paths = {name: path for path in files.values() if namesakes[name := posixpath.basename(path)] == 1} | files
    return {
        number: tuple((paths[file], int(line)) for file, line, _ in chain if file in paths)
        for number, chain in found.items()
        if all(file in files for file, _, _ in chain if file.isdigit())
    }
