"""Names that stay the same from one build to the next."""

import re

from ikp_wb.disasm.names.demangler import without_static_prefix
from ikp_wb.disasm.names.display import demangle, qualified_name

# nvcc names what has internal linkage after a hash of the file's path.
_PATH_HASH = re.compile(r"(_GLOBAL__N__|_INTERNAL_)[0-9a-f]{8}(_\d+_\w+?_)(?:[0-9a-f]{8})?")
_INTERNAL_SCOPE = re.compile(r"\b_INTERNAL_\w+::")
# CUB and Thrust put their version and the build's architectures into an inline namespace.
_VERSIONED_SCOPE = re.compile(r"\b(?:CUB|THRUST|_V)_\d{6}\w*::")
_SHARED_VARIABLE = re.compile(r"\$__(.+)__\d+")  # Under -rdc, ptxas numbers them through the whole file.
_HELPER_NUMBER = re.compile(r"^\$?__internal_\d+_\$")


def stable_name(symbol: str) -> str:
    """Return the symbol's declaration, without what depends on where, or with which toolkit, it was built."""
    if shared := _SHARED_VARIABLE.fullmatch(symbol):
        symbol = shared[1]
    text = _VERSIONED_SCOPE.sub("", _INTERNAL_SCOPE.sub("", demangle(without_static_prefix(symbol))))
    return _PATH_HASH.sub(r"\1\2", text)


def routine_name(symbol: str, function: str) -> str:
    """Return the stable name of something that `function` calls. ptxas names a local copy after its caller."""
    return stable_name(_HELPER_NUMBER.sub("", symbol.removeprefix(f"${function}$")))


def short_routine_name(symbol: str, function: str) -> str:
    """Return that name without its parameters."""
    return qualified_name(routine_name(symbol, function))
