"""Finding a function by its name as another tool prints it.

The same lambda is `'lambda0'(float)` to LLVM, `{lambda(float)#2}` to c++filt and torch.profiler, and
`[lambda(float) (instance 2)]` to Nsight. They also differ in casts, spaces, where `const` goes, and how they write the
parameters. So names are compared as the words that all of them agree on.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ikp_wb.disasm.names.demangler import demangle_all
from ikp_wb.disasm.names.signature import ABI_TAG, Signature, split, split_list

_ANONYMOUS = re.compile(r"(?:\(anonymous namespace\)|<unnamed>|\bunnamed>|\b_GLOBAL__N_\w*|\b_INTERNAL_\w+)::")
_IDENTIFIER = re.compile(r"([A-Za-z_$][\w$]*)\s*(?:[<(]|$)")
# Nsight Compute takes `const::[` for a namespace, and leaves a space before the lambda.
_LAMBDA_STARTS = re.compile(r"'lambda(\d*)'\(|[{\[ ]lambda\(")
_LAMBDA_ENDS = re.compile(r"#(\d+)\}| \(instance (\d+)\)\]")
_TOKEN = re.compile(rf"{_LAMBDA_STARTS.pattern}|{_LAMBDA_ENDS.pattern}|-?\d+(?=[uUlL]*\b)|\w+|::|[<>(),*&]")
_IGNORED = frozenset({"const", "void", "u", "l", "ul", "ll", "ull", "U", "L", "UL", "LL", "ULL", "&"})
_FLAGS = {"true": "1", "false": "0"}
_NAMESPACE = re.compile(r"\b\w+::")
_CUT = ("...", "…")


def symbols_named(name: str, symbols: Iterable[str], *, any_parameters: bool = False) -> list[str]:
    """Return the symbols that a demangled name means, by the most exact reading that any of them fits.

    Its parameters choose among overloads. If they fit none, only `any_parameters` lets those of its name stand.
    """
    if name.count("(") != name.count(")"):
        return []
    wanted = split(_plain(name.strip()))
    signatures = {symbol: split(text) for symbol, text in namesakes(name, symbols).items()}
    readings = [_words, _words_without_scopes] if wanted.arguments or "::" in wanted.base else [_words]
    for reading in readings:
        words = reading(wanted.qualified)
        if found := {symbol: each for symbol, each in signatures.items() if reading(each.qualified) == words}:
            same = [symbol for symbol, each in found.items() if _parameters(each) == _parameters(wanted)]
            if not same and wanted.arguments:  # Nsight writes a template's parameters as `T1`: only their number tells.
                same = [symbol for symbol, each in found.items() if _arity(each) == _arity(wanted)]
            if same and wanted.parameters:
                return same
            return list(found) if any_parameters or not wanted.parameters or wanted.arguments else []
    return []


def symbols_begun(start: str, symbols: Iterable[str]) -> list[str]:
    """Return the symbols whose name begins as one that a table has cut short with `...`."""
    if not start.endswith(_CUT):
        return []
    start = _plain(start.rstrip(".…"))
    wanted = "".join(_words(start))
    likely = namesakes(start, symbols) if "<" in start or "(" in start else demangle_all(symbols)
    return [symbol for symbol, text in likely.items() if wanted and "".join(_words(_plain(text))).startswith(wanted)]


def namesakes(name: str, symbols: Iterable[str]) -> dict[str, str]:
    """Demangle the symbols that have this name's identifier, whatever their scope and template arguments."""
    identifier = _identifier(name)
    # Few symbols spell it, so few need demangling.
    likely = demangle_all(symbol for symbol in symbols if identifier and identifier in symbol)
    return {symbol: text for symbol, text in likely.items() if _identifier(text) == identifier}


def _plain(name: str) -> str:
    return ABI_TAG.sub("", _ANONYMOUS.sub("", name))


def _identifier(name: str) -> str:
    match = _IDENTIFIER.search(_plain(name))
    return match[1] if match else ""


def _parameters(signature: Signature) -> tuple[str, ...]:
    return _words_without_scopes(signature.parameters[1:].rpartition(")")[0])


def _arity(signature: Signature) -> int:
    return len(split_list(signature.parameters[1:].rpartition(")")[0]))


def _words(name: str) -> tuple[str, ...]:
    """Return a name's words and brackets, without casts, and without the type of a function that holds a lambda."""
    words: list[str] = []
    arguments = [_Argument(0, 0)]  # One for each open `<`.
    open_lambdas: list[str] = []  # LLVM numbers a lambda before its parameters, and the others after them.
    skipping = 0  # The depth of parentheses that are not a lambda's.
    for token in _TOKEN.finditer(name):
        word, (llvm_number, gnu_number, nsight_number) = token[0], token.groups()
        if skipping or word == "(":
            if not skipping:
                arguments[-1].drop_return_type(words)
            skipping += word.endswith("(") - (word == ")")
        elif word.endswith("("):
            words.append("lambda(")
            open_lambdas.append("" if llvm_number is None else f"#{int(llvm_number or -1) + 2}")
        elif word == ")":
            words += filter(None, [")", open_lambdas.pop() if open_lambdas else ""])
        elif number := gnu_number or nsight_number:
            words.append(f"#{number}")
        elif word == ",":
            arguments[-1] = _Argument(len(words), len(words))
        elif word not in _IGNORED:
            if word.isidentifier() and words[-1:] != ["::"]:
                arguments[-1].name_start = len(words)
            words.append(_FLAGS.get(word, word))
            if word == "<":
                arguments.append(_Argument(len(words), len(words)))
            elif word == ">" and len(arguments) > 1:
                arguments.pop()
    return tuple(words)


@dataclass(slots=True)
class _Argument:
    """Where a template argument starts among the words, and where the last name in it does."""

    start: int
    name_start: int

    def drop_return_type(self, words: list[str]) -> None:
        del words[self.start : self.name_start]
        self.name_start = self.start = len(words)


def _words_without_scopes(name: str) -> tuple[str, ...]:
    """Nsight Compute leaves out some namespaces, unless told not to."""
    words = _words(_NAMESPACE.sub("", name))
    return tuple(word for word in words if word != "::")
