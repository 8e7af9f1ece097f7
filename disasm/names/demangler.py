"""LLVM's demangler, kept away from symbols that would exhaust it.

A mangled name can refer back to its own parts, so 400 characters can spell terabytes. Symbols with enough such
references are first tried in a process that has little memory to lose.
"""

import re
import subprocess
import sys
from collections.abc import Iterable
from functools import cache

from ikp_wb.disasm import limits

# ptxas names a local subroutine `$kernel$symbol` and a specialised copy `symbol$1`.
_MANGLED = re.compile(r"(?:\$[^$]*+\$)?(_Z[^$]*+(?:\$(?!\d+$)[^$]*+)*+)(?:\$(\d+))?")
# Under -rdc, nvcc puts the file's id, which can hold another symbol, before a static one. The number is its length.
_STATIC_PREFIX = re.compile(r"(?<![^$])__nv_static_(\d{1,4})_")
_BACK_REFERENCE = re.compile(r"[ST][0-9A-Z]*_|Dp")
_HARMLESS_REFERENCES = 12
_HARMLESS_LENGTH = 1024
_MAX_TRIALS = 4

# Prints a byte after each symbol that it survives.
_TRIAL = """
import resource, sys
sys.path[:] = sys.argv[2:]
import pycxxfilt
for limit, value in (resource.RLIMIT_DATA, 256 << 20), (resource.RLIMIT_CPU, 5), (resource.RLIMIT_CORE, 0):
    resource.setrlimit(limit, (value, value))
for symbol in sys.stdin.read().split():
    try:
        fits = len(pycxxfilt.demangle(symbol)) <= int(sys.argv[1])
    except ValueError:
        fits = False
    sys.stdout.buffer.raw.write(b"y" if fits else b"n")
"""
_passed_trial: dict[str, bool] = {}


def demangle(name: str) -> str:
    """Return the C++ declaration that a symbol stands for, or the symbol itself if it is not one."""
    return demangle_all([name])[name]


def demangle_all(names: Iterable[str]) -> dict[str, str]:
    """Demangle many symbols, faster than one by one."""
    texts = {name: name for name in names}
    matches = {
        name: match for name in texts if _is_plain(name) and (match := _MANGLED.fullmatch(without_static_prefix(name)))
    }
    _run_trial([match[1] for match in matches.values() if match[1] not in _passed_trial and _needs_trial(match[1])])
    for name, match in matches.items():
        symbol, clone = match.groups()
        if _passed_trial.get(symbol, True) and (text := _demangled(symbol)):
            texts[name] = f"{text} [clone {clone}]" if clone else text
    return texts


def without_static_prefix(symbol: str) -> str:
    while "__nv_static_" in symbol and (prefix := _STATIC_PREFIX.search(symbol)):
        if not (rest := symbol[prefix.end() + int(prefix[1]) + 1 :]):
            break
        symbol = symbol[: prefix.start()] + rest
    return symbol


def _is_plain(name: str) -> bool:
    return len(name) <= limits.MAX_NAME_LENGTH and name.isprintable() and " " not in name


def _needs_trial(name: str) -> bool:
    return len(name) > _HARMLESS_LENGTH or len(_BACK_REFERENCE.findall(name)) > _HARMLESS_REFERENCES


@cache
def _demangled(symbol: str) -> str | None:
    import pycxxfilt

    try:
        return str(pycxxfilt.demangle(symbol))
    except ValueError:
        return None


def _run_trial(names: list[str]) -> None:
    _passed_trial.update(dict.fromkeys(names, False))
    for _ in range(_MAX_TRIALS):
        if not names:
            return
        command = [sys.executable, "-ISXutf8", "-c", _TRIAL, str(limits.MAX_DEMANGLED_LENGTH), *sys.path]
        verdicts = subprocess.run(command, input="\n".join(names).encode(), capture_output=True, check=False).stdout
        _passed_trial.update(zip(names, (verdict == ord("y") for verdict in verdicts), strict=False))
        names = names[len(verdicts) + 1 :]
